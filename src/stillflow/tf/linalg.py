"""`tf.linalg`."""

from stillflow.lib.nn.moments import l2_normalize
from stillflow.ops.contractions import einsum, tensordot
from stillflow.ops.decompositions import qr
from stillflow.ops.diagonals import (
    adjoint,
    diag as tensor_diag,
    diag_part as tensor_diag_part,
    eye,
    matrix_band_part as band_part,
    matrix_diag as diag,
    matrix_diag_part as diag_part,
    matrix_set_diag as set_diag,
    matrix_transpose,
    matrix_transpose as transpose,
    trace,
)
from stillflow.ops.linear_systems import matrix_triangular_solve as triangular_solve
from stillflow.ops.matmul import matmul, matvec
from stillflow.ops.norms import norm, normalize
