"""The nesting of a dataset's elements: tuples and dictionaries. A list is a leaf, because it becomes a tensor."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stillflow.base import nest
from stillflow.graph.composites import SparseTensorValue


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, tuple | Mapping) and not isinstance(seq, SparseTensorValue)


def _children(branch: Any) -> Sequence[Any]:
    return [branch[key] for key in sorted(branch)] if isinstance(branch, Mapping) else branch


def flatten(nested: Any) -> list[Any]:
    return [leaf for child in _children(nested) for leaf in flatten(child)] if is_sequence(nested) else [nested]


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    if len(flat_sequence) != len(flatten(structure)):
        raise ValueError(f"The structure has {len(flatten(structure))} leaves, not {len(flat_sequence)}.")
    leaves = iter(flat_sequence)

    def packed(part: Any) -> Any:
        return nest.sequence_like(part, [packed(x) for x in _children(part)]) if is_sequence(part) else next(leaves)

    return packed(structure)


def flatten_up_to(shallow_tree: Any, input_tree: Any) -> list[Any]:
    """What `input_tree` has in the place of each leaf of `shallow_tree`."""
    if not is_sequence(shallow_tree):
        return [input_tree]
    if not is_sequence(input_tree) or isinstance(input_tree, Mapping) != isinstance(shallow_tree, Mapping):
        raise TypeError(f"Expected a {type(shallow_tree).__name__}, not a {type(input_tree).__name__}.")
    if len(input_tree) != len(shallow_tree):
        raise ValueError(f"Expected a structure of {len(shallow_tree)} parts, not of {len(input_tree)}.")
    if isinstance(shallow_tree, Mapping) and set(shallow_tree) != set(input_tree):
        raise ValueError(f"Expected the keys {sorted(shallow_tree)}, not {sorted(input_tree)}.")
    return [x for pair in zip(_children(shallow_tree), _children(input_tree)) for x in flatten_up_to(*pair)]


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any) -> Any:
    columns = [flatten_up_to(shallow_tree, tree) for tree in inputs]
    return pack_sequence_as(shallow_tree, [func(*row) for row in zip(*columns)])


def map_structure(func: Callable[..., Any], *structure: Any, **check_types: bool) -> Any:
    for other in structure[1:]:
        assert_same_structure(structure[0], other)
    return map_structure_up_to(structure[0], func, *structure)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    if is_sequence(nest1) != is_sequence(nest2):
        raise ValueError(f"The two structures are not nested alike: {nest1} and {nest2}")
    if is_sequence(nest1):
        flatten_up_to(dict.fromkeys(nest1) if isinstance(nest1, Mapping) else (None,) * len(nest1), nest2)
        for pair in zip(_children(nest1), _children(nest2)):
            assert_same_structure(*pair)
