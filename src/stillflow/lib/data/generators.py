"""Python generators as the functions that a GeneratorDataset calls."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stillflow.base import dtypes, literals
from stillflow.lib.data import specs, structures
from stillflow.ops.py_func import py_func


class Generators:
    """The generators that are being read, each under a number. A dataset makes a new one each time that it starts."""

    def __init__(self, generator: Callable[..., Any], spec: Any) -> None:
        self._generator, self._spec, self._leaves = generator, spec, structures.flatten(spec)
        self._numbers, self._open = itertools.count(), dict[int, Iterator[Any]]()

    def _start(self, *args: Any) -> np.int64:
        number = next(self._numbers)
        self._open[number] = iter(self._generator(*args))
        return np.int64(number)

    def _advance(self, number: int) -> list[np.ndarray]:
        element = next(self._open[int(number)])
        try:
            values = structures.flatten_up_to(self._spec, element)
        except (TypeError, ValueError) as error:
            raise TypeError(f"The generator yielded {element!r:.200}, unlike output_types. {error}") from None
        return [_converted(value, leaf) for value, leaf in zip(values, self._leaves)]

    def _finish(self, number: int) -> int:
        self._open.pop(int(number), None)
        return number

    def start(self, args: Any) -> Any:
        return py_func(self._start, args, dtypes.int64)

    def advance(self, number: Any) -> Any:
        tensors = py_func(self._advance, [number], [leaf.dtype for leaf in self._leaves])
        return specs.from_tensors(self._spec, tensors)

    def finish(self, number: Any) -> Any:
        return py_func(self._finish, [number], dtypes.int64)


def _converted(value: Any, spec: specs.TensorSpec) -> np.ndarray:
    try:
        is_text = spec.dtype is dtypes.string
        array = literals.string_array(value) if is_text else np.asarray(value, spec.dtype.numpy)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"The generator yielded {value!r:.200}, which is not {spec.dtype.name}: {error}") from None
    if array.shape != spec.shape._sizes and not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"The generator yielded an element of shape {array.shape}, where {spec.shape} is expected.")
    return array
