"""Matrix factorisations."""

from __future__ import annotations

from typing import Any

from stillflow.graph.authoring import *
from stillflow.ops.diagonals import adjoint
from stillflow.ops.matmul import matmul
from stillflow.ops.matrices import (
    MATRIX_TYPES,
    MatrixOp,
    divided_on_the_right,
    inner,
    lower_triangle,
    outer,
    split_dims,
)
from stillflow.ops.reductions import widened


@op("input: T -> q: T, r: T", T=MATRIX_TYPES)
class Qr(MatrixOp):
    products = 2
    full_matrices: bool = False

    def infer(self, input: Partial) -> list[Dims]:
        batch, rows, columns = split_dims(input)
        middle = rows if self.full_matrices else known(min, rows, columns)
        return [joined(batch, (rows, middle)), joined(batch, (middle, columns))]

    def kernel(self, xp: Backend, input: Array) -> list[Array]:
        return list(xp.linalg.qr(widened(input), "complete" if self.full_matrices else "reduced"))

    def gradient(self, op: Operation, dq: Tensor, dr: Tensor) -> Tensor:
        q, r = op.outputs
        if self.T.is_complex or not fully_known(r._dims and r._dims[-2:]) or r._dims[-2] != r._dims[-1]:
            raise NotImplementedError(f"The gradient of Qr needs a real r that is known to be square, not {r!r}")
        coupling = outer(r, dr) - inner(dq, q)
        strict = lower_triangle(coupling) - raw.MatrixBandPart(coupling, 0, 0)
        return divided_on_the_right(dq + matmul(q, lower_triangle(coupling) + adjoint(strict)), r, lower=False)


def qr(input: TensorLike, full_matrices: bool = False, name: str | None = None) -> Any:
    """`q` with orthonormal columns and upper triangular `r`, whose product is `input`."""
    return raw.Qr(input, full_matrices=full_matrices, name=name)
