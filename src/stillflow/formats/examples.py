"""The features of Example messages as arrays. A column is one feature of each example, or None where it has none."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stillflow.base import dtypes
from stillflow.base.dtypes import DType

LISTS = {dtypes.float32: "float_list", dtypes.int64: "int64_list", dtypes.string: "bytes_list"}
_FEW = 8  # up to so many integers are quicker taken one by one


def parse_all(kind: Any, serialized: Iterable[bytes]) -> list[Any]:
    from google.protobuf.message import DecodeError

    messages: list[Any] = []
    try:
        for item in serialized:
            messages.append(kind.FromString(item))
    except DecodeError:
        raise ValueError(f"Could not parse input {len(messages)} as a {kind.__name__}: {item[:40]!r}") from None
    return messages


def _floats(lists: Sequence[Any], counts: Sequence[int]) -> np.ndarray:
    """A packed list of floats ends with their bytes."""
    pieces = []
    for holder, count in zip(lists, counts):
        holder.DiscardUnknownFields()
        pieces.append(memoryview(holder.SerializeToString())[-4 * count :])
    return np.frombuffer(b"".join(pieces), "<f4")


class BadFeature(ValueError):
    """`index` is the example's place in its batch."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def values_of(column: Sequence[Any], key: str, dtype: DType) -> tuple[np.ndarray, list[int]]:
    """All the values in a row, and how many each example has: -1 if it lacks the feature."""
    field, counts, holders, lists = LISTS[dtype], [], [], []
    for feature in column:
        if feature is None:
            counts.append(-1)
        elif count := len(values := (holder := getattr(feature, field)).value):
            counts.append(count)
            holders.append(holder)
            lists.append(values)
        elif (kind := feature.WhichOneof("kind")) in (None, field):
            counts.append(0 if kind else -1)
        else:
            raise BadFeature(
                len(counts), f"Key: {key}, Index: {len(counts)}. Data types don't match: it has a {kind}, not a {field}"
            )
    if dtype is dtypes.float32:
        return _floats(holders, [count for count in counts if count > 0]), counts
    if dtype is dtypes.int64 and lists and len(lists[0]) > _FEW:
        return np.concatenate([np.asarray(values, np.int64) for values in lists]), counts
    items: list[Any] = []
    for values in lists:
        items += values[:]
    return np.array(items, dtype.numpy), counts


def _kind(dtype: DType) -> str:
    return "float" if dtype is dtypes.float32 else dtype.name


def fixed(column: Sequence[Any], key: str, dtype: DType, shape: tuple[int, ...], default: Any = None) -> np.ndarray:
    """[examples, *shape]. An example that lacks the feature gets `default`, unless that is None or empty."""
    (values, counts), size = values_of(column, key, dtype), math.prod(shape)
    if counts.count(size) == len(counts):
        return values.reshape(len(counts), *shape)
    for index, count in enumerate(counts):
        if count < 0 and (default is None or not default.size):
            raise BadFeature(
                index, f"Feature: {key} (data type: {_kind(dtype)}) is required but could not be found. Index: {index}"
            )
        if count not in (-1, size):
            problem = f"Number of {_kind(dtype)} values != expected: it has {count}, but its shape is {list(shape)}"
            raise BadFeature(index, f"Key: {key}, Index: {index}.  {problem}")
    present, result = np.array(counts) >= 0, np.empty((len(counts), *shape), dtype.numpy)
    result[...] = default
    result[present] = values.reshape(present.sum(), *shape)
    return result


def single(feature: Any, dtype: DType, shape: tuple[int, ...]) -> np.ndarray | None:
    """The quick way for one example. It gives None where `fixed` has a default to fill in or an error to raise."""
    if feature is None:
        return None
    holder = getattr(feature, LISTS[dtype])
    values = holder.value
    if not values or len(values) != math.prod(shape):
        return None
    if dtype is dtypes.float32:
        return _floats([holder], [len(values)]).reshape(shape)
    if not shape:
        return np.array(values[0], dtype.numpy)
    return np.array(values if dtype is dtypes.int64 else values[:], dtype.numpy).reshape(shape)


def filled(values: np.ndarray, lengths: Sequence[int], shape: tuple[int, ...], padding: Any) -> np.ndarray:
    """[examples, longest, *shape], from the rows of all examples one after another."""
    result = np.empty((len(lengths), max(lengths, default=0), *shape), values.dtype)
    result[...] = padding
    result[np.arange(result.shape[1]) < np.array(lengths, int)[:, None]] = values.reshape(sum(lengths), *shape)
    return result


def padded(column: Sequence[Any], key: str, dtype: DType, shape: tuple[int, ...], padding: np.ndarray) -> np.ndarray:
    """For a feature that holds any number of blocks of `shape`."""
    (values, counts), size = values_of(column, key, dtype), math.prod(shape)
    if padding.size != 1:
        raise ValueError(f"The padding of {key} must be one value, not of shape {list(padding.shape)}")
    for index, count in enumerate(counts):
        if count > 0 and (not size or count % size):
            raise BadFeature(
                index, f"Key: {key}, Index: {index}. Its {count} values are not a multiple of {list(shape)}"
            )
    return filled(values, [max(count, 0) // max(size, 1) for count in counts], shape, padding.reshape(()))


def coordinates(lengths: Sequence[int]) -> np.ndarray:
    """The row and the column of each item of rows with these lengths."""
    sizes = np.maximum(np.array(lengths, np.int64), 0)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return np.stack([rows, np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[rows]], 1)


def sparse(column: Sequence[Any], key: str, dtype: DType) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The indices, values and shape of a sparse [examples, longest]."""
    values, counts = values_of(column, key, dtype)
    return coordinates(counts), values, [len(counts), max([0, *counts])]
