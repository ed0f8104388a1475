"""Matrices."""

from stillflow.ops.contractions import einsum, tensordot
from stillflow.ops.decompositions import qr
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
from stillflow.ops.linear_systems import matrix_triangular_solve
from stillflow.ops.norms import norm
