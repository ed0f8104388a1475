"""Matrices."""

from stillflow.lib.linalg.solvers import matrix_solve_ls
from stillflow.ops.contractions import einsum, tensordot
from stillflow.ops.decompositions import cholesky, qr, self_adjoint_eig, self_adjoint_eigvals, svd
from stillflow.ops.diagonals import (
    diag,
    diag_part,
    eye,
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
    matrix_transpose,
    trace,
)
from stillflow.ops.fourier import fft, fft2d, fft3d, ifft, ifft2d, ifft3d
from stillflow.ops.linear_systems import (
    cholesky_solve,
    matrix_determinant,
    matrix_inverse,
    matrix_solve,
    matrix_triangular_solve,
)
from stillflow.ops.matrix_functions import cross, matrix_square_root
from stillflow.ops.norms import norm
