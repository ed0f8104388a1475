"""h5py 2's strings, and its default mode for files."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from types import FrameType
from typing import Any

import h5py
import numpy as np

from stillflow.base.text import Decodable
from stillflow.launch import ownership
from stillflow.launch.python2.text import as_text
from stillflow.launch.restored import classes


class _Empty(np.ndarray):
    """An array with no elements was false until NumPy 2.2, and Keras 2.2 tests its lists of names so."""

    def __bool__(self) -> bool:
        return False

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


def _old_string(value: Any, is_utf8: bool) -> Any:
    """Variable-length strings as h5py 2 gave them: text, unless they were stored as bytes."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return np.frompyfunc(lambda item: _old_string(item, is_utf8), 1, 1)(value)
    return Decodable(as_text(value)) if type(value) is str or (type(value) is bytes and is_utf8) else value


def _with_old_strings(read: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(read)
    def reading(self: Any, *arguments: Any, **options: Any) -> Any:
        value = read(self, *arguments, **options)
        if not ownership.runs_old_code(_outside_h5py()):
            return value
        if isinstance(self, h5py.AttributeManager) and isinstance(value, np.ndarray) and not value.size:
            return value.view(_Empty)
        kind = h5py.check_string_dtype(self.dtype) if isinstance(self, h5py.Dataset) else None
        return _old_string(value, is_utf8=kind is not None and kind.encoding == "utf-8")

    return reading


def _with_fixed_lengths(create: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(create)
    def creating(self: Any, name: Any, data: Any, shape: Any = None, dtype: Any = None, **options: Any) -> Any:
        """h5py 2 stored a list of bytes as strings of one length, and Keras reads back no other kind."""
        is_bytes = isinstance(data, list | tuple) and data and all(isinstance(item, bytes) for item in data)
        if is_bytes and dtype is None and ownership.runs_old_code(_outside_h5py()):
            data = np.array(data, bytes)
        return create(self, name, data, shape, dtype, **options)

    return creating


def _outside_h5py() -> FrameType:
    frame = ownership.caller()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("h5py.", "collections.abc")):
        frame = frame.f_back
    return frame


@functools.cache
def prepare() -> None:
    classes.give("h5py.Dataset", value=lambda dataset: dataset[()])
    for cls in (h5py.Dataset, h5py.AttributeManager):
        cls.__getitem__ = _with_old_strings(cls.__getitem__)
    h5py.AttributeManager.create = _with_fixed_lengths(h5py.AttributeManager.create)


class _AnyFile(type(h5py.File)):  # type: ignore[misc]
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, h5py.File)


class File(h5py.File, metaclass=_AnyFile):
    def __init__(self, name: Any, mode: str | None = None, *arguments: Any, **options: Any) -> None:
        """With no mode, a file was opened for writing if it could be, and made if need be."""
        if mode is None:
            is_path = isinstance(name, str | bytes | os.PathLike)
            mode = "a" if is_path and (os.access(name, os.W_OK) or not os.path.exists(name)) else "r"
        super().__init__(name, mode, *arguments, **options)
