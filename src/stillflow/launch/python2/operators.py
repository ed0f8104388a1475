"""Division and ordering, as Python 2 did them."""

from __future__ import annotations

import functools
import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any


def is_integral(value: Any) -> bool:
    if isinstance(value, int):
        return True
    numpy = sys.modules.get("numpy")
    if numpy is None or isinstance(value, float):
        return False
    if isinstance(value, list | tuple):
        return all(map(is_integral, value))
    return isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.kind in "iub"


def _by_old_methods(left: Any, right: Any) -> Any:
    for owner, name, other in ((left, "__div__", right), (right, "__rdiv__", left)):
        method = getattr(type(owner), name, None)
        if method is not None and (result := method(owner, other)) is not NotImplemented:
            return result
    return NotImplemented


def divide(left: Any, right: Any) -> Any:
    if is_integral(left) and is_integral(right):
        return left // right
    result = _by_old_methods(left, right)
    return left / right if result is NotImplemented else result


def divide_in_place(left: Any, right: Any) -> Any:
    if is_integral(left) and is_integral(right):
        return operator.ifloordiv(left, right)
    if hasattr(type(left), "__idiv__"):
        return left.__idiv__(right)
    return operator.itruediv(left, right) if hasattr(type(left), "__itruediv__") else divide(left, right)


def divide_attribute(owner: Any, name: str, right: Any) -> None:
    setattr(owner, name, divide_in_place(getattr(owner, name), right))


def divide_item(owner: Any, index: Any, right: Any) -> None:
    owner[index] = divide_in_place(owner[index], right)


def whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


class _Key:
    """`key[1:, 2]` is the index itself."""

    def __getitem__(self, index: Any) -> Any:
        return index


key = _Key()
_PLAIN = (type(None), numbers.Real, str, bytes, list, tuple, dict)


def _rank(value: Any) -> tuple[int, str]:
    """Values of different types were ordered: None, then numbers, then the rest by the name of the type."""
    if value is None or isinstance(value, numbers.Real):
        return int(value is not None), ""
    return 2, "str" if isinstance(value, bytes) else type(value).__name__


def _across_types(left: Any, right: Any) -> int | None:
    if not ((isinstance(left, _PLAIN) and isinstance(right, _PLAIN)) or left is None or right is None):
        return None
    if _rank(left) != _rank(right):
        return -1 if _rank(left) < _rank(right) else 1
    if isinstance(left, dict):
        return cmp(len(left), len(right)) or cmp(sort(left.items()), sort(right.items()))
    if isinstance(left, list | tuple):
        return next(filter(None, map(cmp, left, right)), 0) or cmp(len(left), len(right))
    return 0 if left is None else None


def _ordering(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def ordered(left: Any, right: Any) -> Any:
        try:
            return compare(left, right)
        except TypeError:
            order = _across_types(left, right)
            if order is None:
                raise
            return compare(order, 0)

    return ordered


less, less_equal, greater, greater_equal = map(_ordering, (operator.lt, operator.le, operator.gt, operator.ge))


def cmp(left: Any, right: Any) -> int:
    return 0 if left == right else -1 if less(left, right) else 1


def any_type_key(key: Callable[[Any], Any] | None, compare: Callable[[Any, Any], int] = cmp) -> Callable[[Any], Any]:
    wrap = functools.cmp_to_key(compare)
    return wrap if key is None else lambda item: wrap(key(item))


def sort(items: Any, cmp: Any = None, key: Any = None, reverse: bool = False) -> list[Any]:
    items = list(items)
    if cmp is not None:
        return sorted(items, key=any_type_key(key, cmp), reverse=reverse)
    try:
        return sorted(items, key=key, reverse=reverse)
    except TypeError:
        return sorted(items, key=any_type_key(key), reverse=reverse)


def index_of_slices(index: Any) -> Any:
    return tuple(index) if type(index) is list and any(type(item) is slice for item in index) else index
