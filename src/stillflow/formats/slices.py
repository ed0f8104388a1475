"""Parts of a stored tensor: how they are written down, and the reader that both checkpoint formats build on."""

from __future__ import annotations

import contextlib
import math
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stillflow import proto
from stillflow.base import dtypes, settings
from stillflow.base.dtypes import DType
from stillflow.base.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from stillflow.formats.encoding import damaged

_LARGE = 1 << 16
Shape: TypeAlias = tuple[int, ...]
Extents: TypeAlias = tuple[tuple[int, int], ...]
"""A start and a length for each axis. A length of -1 is the whole axis."""


class Part(NamedTuple):
    full_shape: Shape
    extents: Extents

    @property
    def box(self) -> Extents:
        """The extents with every length spelled out."""
        return tuple((0, size) if n < 0 else (start, n) for (start, n), size in zip(self.extents, self.full_shape))

    @property
    def shape(self) -> Shape:
        return tuple(length for _, length in self.box)

    def checked(self) -> Part:
        if len(self.extents) != len(self.full_shape) or any(
            start < 0 or start + length > size for (start, length), size in zip(self.box, self.full_shape)
        ):
            raise ValueError(f"The slice {list(self.extents)} does not lie within the shape {list(self.full_shape)}")
        return self


def whole(shape: Shape) -> Part:
    return Part(shape, ((0, -1),) * len(shape))


def parse_spec(spec: str) -> Part | None:
    """`"5 2 0,3:-"` is the first three rows of a 5 by 2 tensor. An empty spec is all of any tensor."""
    if not spec:
        return None
    if not re.fullmatch(r"(\d+ )+(-|\d+,\d+)(:(-|\d+,\d+))*", spec):
        raise ValueError(f"{spec!r} is not a shape and a slice, such as '5 2 0,3:-'")
    *sizes, extents = spec.split(" ")
    pairs = [("0,-1" if extent == "-" else extent).split(",") for extent in extents.split(":")]
    return Part(tuple(map(int, sizes)), tuple((int(start), int(length)) for start, length in pairs)).checked()


def extents_message(extents: Extents) -> Any:
    return proto.TensorSliceProto(extent=[{"start": start, "length": n} if n >= 0 else {} for start, n in extents])


def stored_part(shape: Shape, message: Any) -> Part:
    return Part(shape, tuple((x.start, x.length if x.HasField("length") else -1) for x in message.extent)).checked()


def shape_message(shape: Shape) -> dict[str, Any]:
    return {"dim": [{"size": size} for size in shape]}


def stored_shape(message: Any) -> Shape:
    shape = tuple(dim.size for dim in message.dim)
    if message.unknown_rank or len(shape) > 64 or min(shape, default=0) < 0 or math.prod(filter(None, shape)) >> 58:
        raise ValueError(f"a tensor has the impossible shape {list(shape[:64])}")
    return shape


def _ordered(number: int) -> bytes:
    """A signed number whose bytes sort as it does: as many leading ones as it has bytes, inverted if it is negative."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    return (number % (1 << 8 * size) ^ ((1 << size) - 1) << 7 * size).to_bytes(size, "big")


def key_of(name: str, extents: Extents) -> bytes:
    """The table key under which a part's data is found."""
    escaped = re.sub(rb"[\x00\xff]", lambda x: x[0] + bytes([x[0][0] ^ 0xFF]), name.encode(errors="surrogateescape"))
    rank = bytes([1, len(extents)]) if extents else b"\0"
    return b"\0" + escaped + b"\0\1" + rank + b"".join(_ordered(n) for extent in extents for n in extent)


class Item(NamedTuple):
    """A tensor to be saved, or a part of one."""

    name: str
    value: np.ndarray
    dtype: DType
    part: Part | None = None

    def placed(self) -> Part:
        part = self.part or whole(self.value.shape)
        if not self.dtype.is_numpy_compatible:
            raise UnimplementedError.of(f"{self.name} cannot be saved: it is of type {self.dtype.name}.")
        if part.shape != self.value.shape:
            raise InvalidArgumentError.of(
                f"{self.name} has shape {list(self.value.shape)}, but its slice has shape {list(part.shape)}."
            )
        return part


@dataclass
class Stored:
    """One tensor in a checkpoint. `pieces` gives, for each stored box, what the format needs to read it."""

    dtype: DType
    shape: Shape
    pieces: dict[Extents, Any] = field(default_factory=dict)


def _overlap(a: Extents, b: Extents) -> Extents:
    return tuple((max(x, y), max(0, min(x + m, y + n) - max(x, y))) for (x, m), (y, n) in zip(a, b))


def _volume(box: Extents) -> int:
    return math.prod(length for _, length in box)


def _index(box: Extents, within: Extents) -> tuple[slice, ...]:
    return tuple(slice(start - origin, start - origin + n) for (start, n), (origin, _) in zip(box, within))


def any_overlap(boxes: Sequence[Extents]) -> bool:
    if len(boxes) < 2:
        return False
    table = np.array(sorted(boxes), np.int64)
    starts, ends = table[..., 0], table.sum(-1)
    for i, stop in enumerate(np.searchsorted(starts[:, 0], ends[:, 0])):
        later = slice(i + 1, stop)
        if (np.minimum(ends[i], ends[later]) > np.maximum(starts[i], starts[later])).all(1).any():
            return True
    return False


class Reader:
    """The tensors of one checkpoint. Its files stay open, so a later save under the same name does not disturb it."""

    version: int
    _shares_reads = False  # whether several threads may read at once

    def __init__(self, path: str) -> None:
        self.path = path
        self.tensors: dict[str, Stored] = {}
        self._files: list[Any] = []
        self._lock = threading.Lock()

    def close(self) -> None:
        for file in self._files:
            file.close()

    __del__ = close

    def _read_piece(self, name: str, dtype: DType, shape: Shape, piece: Any) -> np.ndarray:
        raise NotImplementedError

    def _capacity(self, name: str, dtype: DType, pieces: Sequence[Any]) -> int:
        """The most elements that the files of these pieces could hold."""
        raise NotImplementedError

    def read(self, name: str, part: Part | None = None) -> np.ndarray:
        """A new array with the tensor, or with a part of it however it was cut when it was saved."""
        stored = self.tensors.get(name)
        if stored is None:
            raise NotFoundError.of(f"Key {name} not found in checkpoint {self.path}")
        if not stored.dtype.is_numpy_compatible:
            raise UnimplementedError.of(f"{name} in {self.path} is of type {stored.dtype.name}, which cannot be read.")
        part = part or whole(stored.shape)
        with contextlib.nullcontext() if self._shares_reads else self._lock:
            if part.box in stored.pieces:
                return self._read_piece(name, stored.dtype, part.shape, stored.pieces[part.box])
            return self._assemble(name, stored, part)

    def read_all(self, names: Sequence[str], parts: Sequence[Part | None]) -> list[np.ndarray]:
        """Large tensors are read by several threads."""
        sizes = [math.prod(part.shape if part else self.tensors[name].shape) for name, part in zip(names, parts)]
        large = [place for place, size in enumerate(sizes) if size >= _LARGE and self._shares_reads]
        with ThreadPoolExecutor(min(settings.cores(), 8)) as pool:
            try:
                begun = {place: pool.submit(self.read, names[place], parts[place]) for place in large}
                rows = enumerate(zip(names, parts))
                return [begun[place].result() if place in begun else self.read(*row) for place, row in rows]
            finally:
                pool.shutdown(cancel_futures=True)

    def _assemble(self, name: str, stored: Stored, part: Part) -> np.ndarray:
        wanted = part.box
        shared = {box: common for box in stored.pieces if _volume(common := _overlap(box, wanted))}
        if sum(map(_volume, shared.values())) < _volume(wanted):
            raise InvalidArgumentError.of(f"{self.path} holds only some slices of {name}, and not all that is wanted.")
        capacity = self._capacity(name, stored.dtype, [stored.pieces[box] for box in shared])
        if sum(map(_volume, shared)) > capacity or any_overlap(list(shared)):
            raise damaged(self.path, f"the slices of {name} overlap, or claim more data than there is")
        result = np.empty(part.shape, stored.dtype.numpy)
        for box, common in shared.items():
            piece = self._read_piece(name, stored.dtype, tuple(n for _, n in box), stored.pieces[box])
            result[_index(common, wanted)] = piece[_index(common, box)]
        return result


def stored_dtype(number: int) -> DType:
    return dtypes.as_dtype(number).base_dtype
