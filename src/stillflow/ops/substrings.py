"""Parts of strings."""

from __future__ import annotations

from typing import Literal

import numpy as np

from stillflow.graph.authoring import *


@op("input: string, pos: T, len: T -> output: string", T=INDICES)
class Substr(Op):
    differentiable = False
    unit: Literal["BYTE", "UTF8_CHAR"] = "BYTE"

    def infer(self, input: Partial, pos: Partial, length: Partial) -> Dims:
        return broadcast(input.dims, merge(pos.dims, length.dims))

    def part(self, data: bytes, start: int, length: int) -> bytes:
        text = data if self.unit == "BYTE" else data.decode("utf-8", "surrogateescape")
        if not -len(text) <= start <= len(text):
            raise ValueError(f"pos {start} is out of range for the string {data[:100]!r}")
        found = text[start:][: None if length < 0 else length]
        return found if isinstance(found, bytes) else found.encode("utf-8", "surrogateescape")

    def kernel(self, xp: Backend, input: Array, pos: Array, length: Array) -> Array:
        return np.frompyfunc(self.part, 3, 1)(input, pos, length)
