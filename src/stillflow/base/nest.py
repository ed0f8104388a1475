"""Nested lists, tuples, named tuples and dicts, as trees whose leaves are everything else.

Dicts are walked in the order of their sorted keys. With `expand_composites`, a SparseTensor or IndexedSlices counts
as a branch whose leaves are its tensors.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any


class Composite:
    """A value made of several tensors."""

    def _components(self) -> list[Any]:
        raise NotImplementedError

    def _from_components(self, components: list[Any]) -> Any:
        """A value like this one, made of the given tensors."""
        raise NotImplementedError


_is_branch: dict[type, bool] = {}


def is_sequence(o: Any) -> bool:
    kind = type(o)
    if kind not in _is_branch:
        container = issubclass(kind, Sequence | Mapping | MappingView) or hasattr(kind, "__attrs_attrs__")
        _is_branch[kind] = container and not issubclass(kind, str | bytes | bytearray)
    return _is_branch[kind]


is_nested = is_sequence


def is_sequence_or_composite(seq: Any) -> bool:
    return is_sequence(seq) or isinstance(seq, Composite)


def is_namedtuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def _sorted_keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError("nest only supports dicts with sortable keys.") from None


def _items(branch: Any) -> list[tuple[Any, Any]]:
    if isinstance(branch, Mapping):
        return [(key, branch[key]) for key in _sorted_keys(branch)]
    if is_namedtuple(branch):
        return list(zip(branch._fields, branch))
    if hasattr(branch, "__attrs_attrs__"):
        return [(field.name, getattr(branch, field.name)) for field in branch.__attrs_attrs__]
    return list(enumerate(branch._components() if isinstance(branch, Composite) else branch))


def children(branch: Any) -> Sequence[Any]:
    return branch if isinstance(branch, list | tuple) else [child for _, child in _items(branch)]


def sequence_like(instance: Any, args: Sequence[Any]) -> Any:
    """A container of the same kind as `instance`, holding `args`."""
    if isinstance(instance, Mapping):
        by_key = dict(zip(_sorted_keys(instance), args))
        pairs = [(key, by_key[key]) for key in instance]
        kind: Any = type(instance)
        return kind(instance.default_factory, pairs) if isinstance(instance, defaultdict) else kind(pairs)
    if is_namedtuple(instance) or hasattr(instance, "__attrs_attrs__"):
        return type(instance)(*args)
    if isinstance(instance, Composite):
        return instance._from_components(list(args))
    return list(args) if isinstance(instance, range | MappingView) else type(instance)(args)


def _branch_test(expand_composites: bool) -> Callable[[Any], bool]:
    return is_sequence_or_composite if expand_composites else is_sequence


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    is_branch = _branch_test(expand_composites)
    if not is_branch(structure):
        return [structure]
    leaves = []
    for child in children(structure):
        leaves += flatten(child, expand_composites) if is_branch(child) else [child]
    return leaves


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Any:
    if not is_sequence(flat_sequence):
        raise TypeError("flat_sequence must be a sequence")
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(
            f"Could not pack sequence. Structure had {count} elements, but flat_sequence had "
            f"{len(flat_sequence)} elements. Structure: {structure}, flat_sequence: {flat_sequence}."
        )
    is_branch, leaves = _branch_test(expand_composites), iter(flat_sequence)

    def pack(node: Any) -> Any:
        return sequence_like(node, [pack(child) for child in children(node)]) if is_branch(node) else next(leaves)

    return pack(structure)


def _same_kind(a: Any, b: Any) -> bool:
    if is_namedtuple(a) and is_namedtuple(b):
        return type(a).__name__ == type(b).__name__ and a._fields == b._fields
    if isinstance(a, tuple) and isinstance(b, tuple):
        return is_namedtuple(a) == is_namedtuple(b)
    return type(a) is type(b) or any(isinstance(a, kind) and isinstance(b, kind) for kind in (Mapping, list))


def _check_level(a: Any, b: Any, check_types: bool) -> None:
    if check_types and not _same_kind(a, b):
        raise TypeError(f"The two structures don't have the same sequence type: {type(a)} and {type(b)}.")
    if len(children(a)) != len(children(b)):
        raise ValueError(f"The two structures don't have the same sequence length: {a} and {b}.")
    if check_types and isinstance(a, Mapping) and set(a) != set(b):
        raise ValueError(f"The two dictionaries don't have the same set of keys: {list(a)} and {list(b)}.")


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    is_branch = _branch_test(expand_composites)
    if is_branch(nest1) != is_branch(nest2):
        raise ValueError(f"The two structures don't have the same nested structure: {nest1} and {nest2}.")
    if is_branch(nest1):
        try:
            _check_level(nest1, nest2, check_types)
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"The two structures don't have the same nested structure. Each level needs the same number of "
                f"elements, of the same kind. {error}"
            ) from None
        for a, b in zip(children(nest1), children(nest2)):
            assert_same_structure(a, b, check_types, expand_composites)


def assert_shallow_structure(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    is_branch = _branch_test(expand_composites)
    if is_branch(shallow_tree):
        if not is_branch(input_tree):
            raise TypeError(f"Where the shallow structure is a sequence the input must be too, not {type(input_tree)}.")
        _check_level(shallow_tree, input_tree, check_types)
        for a, b in zip(children(shallow_tree), children(input_tree)):
            assert_shallow_structure(a, b, check_types, expand_composites)


def _walk(shallow: Any, tree: Any, expand: bool, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if _branch_test(expand)(shallow):
        for (key, guide), child in zip(_items(shallow), children(tree)):
            yield from _walk(guide, child, expand, path + (key,))
    else:
        yield path, tree


def flatten_with_tuple_paths(structure: Any, expand_composites: bool = False) -> list[tuple[tuple[Any, ...], Any]]:
    return list(_walk(structure, structure, expand_composites))


def yield_flat_paths(nest: Any, expand_composites: bool = False) -> Iterator[tuple[Any, ...]]:
    return (path for path, _ in flatten_with_tuple_paths(nest, expand_composites))


def flatten_with_joined_string_paths(
    structure: Any, separator: str = "/", expand_composites: bool = False
) -> list[tuple[str, Any]]:
    pairs = flatten_with_tuple_paths(structure, expand_composites)
    return [(separator.join(map(str, path)), leaf) for path, leaf in pairs]


def flatten_up_to(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> list[Any]:
    assert_shallow_structure(shallow_tree, input_tree, check_types, expand_composites)
    return [leaf for _, leaf in _walk(shallow_tree, input_tree, expand_composites)]


def map_structure_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    if not inputs:
        raise ValueError("Cannot map over no sequences")
    columns = [flatten_up_to(shallow_tree, tree, check_types, expand_composites) for tree in inputs]
    return pack_sequence_as(shallow_tree, [func(*row) for row in zip(*columns)], expand_composites)


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: bool) -> Any:
    if not callable(func):
        raise TypeError(f"func must be callable, got: {func}")
    if not structure:
        raise ValueError("Must provide at least one structure")
    if kwargs.keys() - {"check_types", "expand_composites"}:
        raise ValueError(f"Only check_types and expand_composites may be given by keyword, not {list(kwargs)}")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, **kwargs)
    expand = kwargs.get("expand_composites", False)
    rows = zip(*[flatten(tree, expand) for tree in structure])
    return pack_sequence_as(structure[0], [func(*row) for row in rows], expand)


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, **kwargs: bool) -> Any:
    paths = yield_flat_paths(structure[0], kwargs.get("expand_composites", False))
    return map_structure(lambda *leaves: func(next(paths), *leaves), *structure, **kwargs)


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, **kwargs: bool) -> Any:
    return map_structure_with_tuple_paths(lambda path, *xs: func("/".join(map(str, path)), *xs), *structure, **kwargs)


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """A dict whose keys and values were nested alike, with one entry per leaf."""
    flat = {}
    for key, value in dictionary.items():
        for leaf, item in zip(flatten(key), flatten_up_to(key, value, check_types=False)):
            if leaf in flat:
                raise ValueError(f"Could not flatten dictionary: key {leaf} is not unique.")
            flat[leaf] = item
    return flat
