"""Joining strings element by element."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from stillflow.graph.authoring import *


@op("inputs: N*string -> output: string")
class StringJoin(Op):
    differentiable = False
    separator: bytes = b""

    def infer(self, inputs: list[Partial]) -> Dims:
        others = [x.dims for x in inputs if x.dims != ()]
        return merge(None, *others) if others else ()

    def kernel(self, xp: Backend, inputs: list[Array]) -> Array:
        columns = np.broadcast_arrays(*inputs)
        result = np.empty(columns[0].size, object)
        result[:] = [self.separator.join(row) for row in zip(*[column.flat for column in columns])]
        return result.reshape(columns[0].shape)


def string_join(inputs: Sequence[TensorLike], separator: str = "", name: str | None = None) -> Tensor:
    """Join tensors of one shape, or scalars, element by element."""
    return raw.StringJoin(inputs, separator=separator, name=name)
