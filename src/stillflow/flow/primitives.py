"""The ops beneath conds and loops, for graphs that are wired by hand. They keep references, and take sparse values."""

from __future__ import annotations

from typing import Any

from stillflow.base import nest
from stillflow.flow.conds import switch
from stillflow.graph.building import raw
from stillflow.graph.conversion import convert
from stillflow.graph.tensor import Tensor
from stillflow.ops.control import keeping_ref


def _each(op_type: str, data: Any, use_ref: bool = True, **attrs: Any) -> Any:
    if isinstance(data, nest.Composite):
        return data._from_components([_each(op_type, part, **attrs) for part in data._components()])
    data = convert(data, as_ref=use_ref)
    return keeping_ref(op_type, data, **attrs) if use_ref else getattr(raw, op_type)(data, **attrs)


def identity(data: Any, name: str | None = None) -> Any:
    return _each("Identity", data, name=name)


def enter(
    data: Any,
    frame_name: str,
    is_constant: bool = False,
    parallel_iterations: int = 10,
    use_ref: bool = True,
    use_input_shape: bool = True,
    name: str | None = None,
) -> Any:
    """`data` inside the loop of this name: in its first iteration, or with `is_constant` in all."""
    attrs = {"frame_name": frame_name, "is_constant": is_constant, "parallel_iterations": parallel_iterations}
    result = _each("Enter", data, use_ref, name=name, **attrs)
    for tensor in nest.flatten(result, expand_composites=True) if use_input_shape else ():
        tensor.set_shape(tensor.op.inputs[0].shape)
    return result


def exit(data: Any, name: str | None = None) -> Any:
    """`data` outside the loop in which it lives."""
    return _each("Exit", data, name=name)


def next_iteration(data: Any, name: str | None = None) -> Any:
    return _each("NextIteration", data, name=name)


def switch_keeping_ref(data: Any, pred: Any, name: str = "Switch") -> Any:
    if isinstance(data, Tensor) and data.dtype._is_ref_dtype:
        return raw.RefSwitch(data, pred, name=name)
    return switch(data, pred, name=name)
