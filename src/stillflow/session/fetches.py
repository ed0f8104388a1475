"""The nested structures that `Session.run` fetches, and the values that come back in them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MappingView
from typing import Any

import numpy as np

from stillflow.base import nest
from stillflow.base.errors import InaccessibleTensorError
from stillflow.graph.composites import IndexedSlices, IndexedSlicesValue, SparseTensor, SparseTensorValue
from stillflow.graph.graph import Graph
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def _slices_value(parts: list[Any]) -> IndexedSlicesValue:
    values, indices, *dense_shape = map(np.asarray, parts)
    return IndexedSlicesValue(values, indices, dense_shape[0] if dense_shape else None)


EXPANSIONS: dict[type, tuple[Callable[..., Any], Callable[..., Any] | None]] = {
    SparseTensor: (
        lambda x: (x._components(), lambda parts: SparseTensorValue(*parts)),
        lambda x, value: list(zip(x._components(), value)),
    ),
    IndexedSlices: (lambda x: (x._components(), _slices_value), lambda x, value: list(zip(x._components(), value))),
}
"""For each type that stands for several tensors, how it is fetched and how it is fed."""


def register_session_run_conversion_functions(
    tensor_type: type, fetch_function: Any, feed_function: Any = None, feed_function_for_partial_run: Any = None
) -> None:
    """Let `Session.run` take a new type. Partial runs use `feed_function` too."""
    if any(issubclass(known, tensor_type) for known in EXPANSIONS):
        raise ValueError(f"{tensor_type} has already been registered.")
    EXPANSIONS[tensor_type] = fetch_function, feed_function


def expansion_of(value: Any) -> Any:
    return next((functions for kind, functions in EXPANSIONS.items() if isinstance(value, kind)), None)


def flatten(fetch: Any, leaves: list[Any]) -> Callable[[Iterator[Any]], Any]:
    """Append the structure's leaves, and return what builds the same structure from their values."""
    if type(fetch) in (Tensor, Operation, str):
        leaves.append(fetch)
        return next
    if isinstance(fetch, list | tuple | MappingView) or hasattr(fetch, "__attrs_attrs__"):
        builders = [flatten(item, leaves) for item in nest.children(fetch)]
        if type(fetch) is list:
            return lambda values: [build(values) for build in builders]
        return lambda values: nest.sequence_like(fetch, [build(values) for build in builders])
    if isinstance(fetch, Mapping):
        by_key = {key: flatten(item, leaves) for key, item in fetch.items()}

        def build_mapping(values: Iterator[Any]) -> Any:
            result = type(fetch)(fetch.default_factory) if hasattr(fetch, "default_factory") else type(fetch)()  # type: ignore[call-arg]
            result.update({key: build(values) for key, build in by_key.items()})  # type: ignore[attr-defined]
            return result

        return build_mapping
    if functions := expansion_of(fetch):
        parts, combine = functions[0](fetch)
        leaves += parts
        return lambda values: combine([next(values) for _ in parts])
    if not isinstance(fetch, bytes) and not hasattr(fetch, "_as_graph_element"):
        raise TypeError(
            f"Fetch argument {fetch!r} has invalid type {type(fetch)}: it must be a tensor, an operation or a name. "
            + ("A gradient that is None, or a function with no `return`, is a usual cause." if fetch is None else "")
        )
    leaves.append(fetch)
    return next


def element(graph: Graph, leaf: Any) -> Tensor | Operation:
    try:
        found = graph.as_graph_element(leaf)
    except (ValueError, KeyError) as error:
        raise ValueError(f"Fetch argument {leaf!r} cannot be interpreted as a Tensor. ({error.args[0]})") from None
    if not graph.is_fetchable(found):
        raise InaccessibleTensorError(
            f"{found.name!r} has been marked as not fetchable, as is all that lies inside a cond or a loop."
        )
    return found


class FetchHandler:
    """Tells the tensors in a structure of fetches from the nodes."""

    def __init__(self, graph: Graph, fetches: Any, feeds: Any) -> None:
        leaves: list[Any] = []
        flatten(fetches, leaves)
        self._elements = [x for x in dict.fromkeys(element(graph, leaf) for leaf in leaves) if x not in feeds]

    def fetches(self) -> list[Tensor]:
        return [x for x in self._elements if isinstance(x, Tensor)]

    def targets(self) -> list[Operation]:
        return [x for x in self._elements if isinstance(x, Operation)]


def handed_over(value: Any, given: set[int]) -> Any:
    """A value that the user may keep and change. `given` holds the arrays that this run has handed over."""
    if type(value) is not np.ndarray:
        return value
    if not value.ndim:
        return value[()]
    flags = value.flags
    if flags.owndata and flags.writeable and flags.c_contiguous and id(value) not in given:
        given.add(id(value))
        return value
    return value.copy()
