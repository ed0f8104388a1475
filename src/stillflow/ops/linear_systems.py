"""Solving linear systems, and the inverses and determinants that go with that."""

from __future__ import annotations

import math

import numpy as np

from stillflow.graph.authoring import *
from stillflow.ops.matrices import MATRIX_TYPES, MatrixOp, outer, split_dims, square_dims
from stillflow.ops.reductions import widened

_SYSTEM = "matrix: T, rhs: T -> output: T"


def _substitute(triangle: np.ndarray, rhs: np.ndarray, lower: bool) -> np.ndarray:
    """Solve triangular systems, with a Python loop over the batch or over the rows, whichever is shorter."""
    from scipy.linalg import solve_triangular

    result, size = np.empty(rhs.shape, rhs.dtype), triangle.shape[-1]
    if math.prod(rhs.shape[:-2]) <= size:
        for place in np.ndindex(rhs.shape[:-2]):
            result[place] = solve_triangular(triangle[place], rhs[place], lower=lower, check_finite=False)
        return result
    for i in range(size) if lower else reversed(range(size)):
        row, done = slice(i, i + 1), slice(i) if lower else slice(i + 1, size)
        rest = rhs[..., row, :] - triangle[..., row, done] @ result[..., done, :]
        result[..., row, :] = rest / triangle[..., row, row]
    return result


def _check_pivots(xp: Backend, factor: Array) -> None:
    """TF: only a pivot that is exactly zero is refused, and NaN in the first one."""
    pivots = xp.diagonal(factor, 0, -2, -1)
    xp.check((pivots != 0).all() & ~xp.isnan(pivots[..., :1]).any(), lambda: "Input matrix is not invertible.")


class _System(MatrixOp):
    def infer(self, matrix: Partial, rhs: Partial) -> Dims:
        (batch, size), (other, rows, columns) = square_dims(matrix), split_dims(rhs)
        return joined(merge(batch, other), (same_size(size, rows), columns))


@op(_SYSTEM, T=MATRIX_TYPES)
class MatrixTriangularSolve(_System):
    lower: bool = True
    adjoint: bool = False

    def kernel(self, xp: Backend, matrix: Array, rhs: Array) -> Array:
        if not rhs.size:
            return rhs
        _check_pivots(xp, matrix)
        matrix, lower = (
            widened(xp.conj(matrix).swapaxes(-1, -2) if self.adjoint else matrix),
            self.lower != self.adjoint,
        )
        if xp.traced:
            return xp.lax.linalg.triangular_solve(matrix, widened(rhs), left_side=True, lower=lower)
        return _substitute(matrix, widened(rhs), lower)

    def flops(self, output: Array, matrix: Array, *others: Array) -> float:
        return 2 * output.size * matrix.shape[-1]

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        db = raw.MatrixTriangularSolve(op.inputs[0], dy, lower=self.lower, adjoint=not self.adjoint)
        da = -outer(op.outputs[0], db) if self.adjoint else -outer(db, op.outputs[0])
        return [raw.MatrixBandPart(da, *((-1, 0) if self.lower else (0, -1))), db]


def matrix_triangular_solve(
    matrix: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """Solve `matrix @ x = rhs`, reading only one triangle of `matrix`."""
    return raw.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)
