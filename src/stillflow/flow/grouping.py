"""Nodes whose only job is to wait for others."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stillflow.base import nest
from stillflow.graph.building import raw
from stillflow.graph.composites import IndexedSlices, convert_to_tensor_or_indexed_slices
from stillflow.graph.conversion import convert, is_tensor
from stillflow.graph.defaults import colocate_with, control_dependencies, device, graph_of, name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import TensorLike
from stillflow.ops.control import keeping_ref


def _waiting_for(inputs: Iterable[Any], on_device: str, name: str | None) -> Operation:
    with control_dependencies(inputs), device(on_device):
        return raw.NoOp(name=name)


def group(*inputs: Any, name: str | None = None, **unknown: Any) -> Operation:
    """An op that finishes when all of `inputs` have."""
    if unknown:
        raise ValueError(f"Unknown keyword arguments: {', '.join(unknown)}")
    items = nest.flatten(inputs, expand_composites=True)
    if graph_of(items).is_eager:
        return raw.NoOp()
    with name_scope(name, "group_deps", items) as scope:
        by_device: dict[str, list[Any]] = {}
        for item in items:
            if not hasattr(item, "device"):
                raise TypeError(f"tf.group takes tensors and operations, not {item!r}")
            by_device.setdefault(item.device, []).append(item)
        if len(by_device) > 1:
            return _waiting_for([_waiting_for(by_device[key], key, None) for key in sorted(by_device)], "", scope)
        return _waiting_for(items, next(iter(by_device), ""), scope)


def with_dependencies(dependencies: Iterable[Any], output_tensor: TensorLike, name: str | None = None) -> Any:
    """`output_tensor`, once `dependencies` have run."""
    if graph_of([output_tensor]).is_eager:
        return output_tensor
    dependencies = list(dependencies)
    with name_scope(name, "control_dependency", [*dependencies, output_tensor]) as scope:
        value = convert_to_tensor_or_indexed_slices(output_tensor)
        with colocate_with(value), control_dependencies(dependencies):
            if isinstance(value, IndexedSlices):
                return IndexedSlices(raw.Identity(value.values, name=scope), value.indices, value.dense_shape)
            return keeping_ref("Identity", value, name=scope)


def synchronized(tensors: Iterable[Any], name: str | None = None, control_inputs: Any = None) -> list[Any]:
    """The same tensors, none of which is ready until all of them are: `tf.tuple`."""
    tensors = list(tensors)
    if graph_of(tensors).is_eager:
        return tensors
    with name_scope(name, "tuple", tensors):
        items = [x if x is None or isinstance(x, Operation) or is_tensor(x) else convert(x) for x in tensors]
        waits = {x if isinstance(x, Operation) else x.op for x in [*items, *(control_inputs or ())] if x is not None}
        if not waits:
            raise ValueError(f"Must have at least one Tensor: {tensors}")
        gate = group(*sorted(waits, key=lambda node: node._id))

        def gated(item: Any) -> Any:
            if not isinstance(item, Operation):
                return with_dependencies([gate], item)
            with control_dependencies([gate]):
                return group(item)

        return [None if item is None else gated(item) for item in items]
