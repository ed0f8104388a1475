"""Methods that built-in types had, or had with another meaning, and the special methods of old classes."""

from __future__ import annotations

import codecs
import collections.abc
import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

from stillflow.launch.python2 import operators
from stillflow.launch.python2.text import Bytes, as_bytes, as_text, text_if_possible

Getter = Callable[[Any], Any]


def _iterating(name: str) -> Getter:
    # Over a copy: in Python 2 a loop could replace the values of the keys that it met, in any kind of mapping.
    return lambda mapping: functools.partial(lambda view: iter(list(view())), getattr(mapping, name))


def _array_function(name: str) -> Getter:
    return lambda array: functools.partial(getattr(sys.modules["numpy"], name), array.__array__())


def _item_setter(array: Any) -> Callable[..., None]:
    def itemset(*arguments: Any) -> None:
        *index, value = arguments
        is_flat = len(index) <= 1 and not isinstance((index or [0])[0], tuple)
        (array.flat if is_flat else array)[(index or [0])[0] if len(index) <= 1 else tuple(index)] = value

    return itemset


_LOST: dict[str, Getter] = {
    **{f"iter{name}": _iterating(name) for name in ("items", "keys", "values")},
    **{f"view{name}": operator.attrgetter(name) for name in ("items", "keys", "values")},
    **{f"func_{name}": operator.attrgetter(f"__{name}__") for name in ("name", "code", "defaults", "globals", "doc")},
    "func_closure": operator.attrgetter("__closure__"),
    "im_func": lambda method: getattr(method, "__func__", method),
    "im_self": operator.attrgetter("__self__"),
    "im_class": lambda method: type(method.__self__),
    "has_key": operator.attrgetter("__contains__"),
    "next": operator.attrgetter("__next__"),
    "xreadlines": operator.attrgetter("__iter__"),
    "message": lambda error: error.args[0] if len(error.args) == 1 else "",
    "tostring": operator.attrgetter("tobytes"),
    "ptp": _array_function("ptp"),
    "itemset": _item_setter,
    "newbyteorder": lambda array: lambda order="S": array.view(array.dtype.newbyteorder(order)),
    "getchildren": lambda element: lambda: list(element),
    "getiterator": operator.attrgetter("iter"),
}


def member(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError as error:
        try:
            return _LOST[name](owner)
        except AttributeError:
            raise error from None


def listed(view: Any) -> Any:
    return (
        list(view)
        if isinstance(view, collections.abc.KeysView | collections.abc.ValuesView | collections.abc.ItemsView)
        else view
    )


def _is_byte_codec(encoding: str) -> bool:
    return not getattr(codecs.lookup(encoding), "_is_text_encoding", True) and "rot" not in encoding


def _encode(text: Any, encoding: str = "utf-8", errors: str = "strict") -> Any:
    if encoding.replace("-", "_") == "string_escape":
        return codecs.escape_encode(as_bytes(text))[0].decode()  # type: ignore[attr-defined]
    if _is_byte_codec(encoding):
        return text_if_possible(codecs.encode(as_bytes(text), encoding))  # type: ignore[arg-type]
    return Bytes(as_text(text).encode(encoding, "surrogateescape" if errors == "strict" else errors))


def _decode(text: Any, encoding: str = "utf-8", errors: str = "strict") -> Any:
    if encoding.replace("-", "_") == "string_escape":
        return text_if_possible(codecs.escape_decode(as_bytes(text))[0])  # type: ignore[attr-defined]
    if _is_byte_codec(encoding):
        return Bytes(codecs.decode(as_bytes(text), encoding))  # type: ignore[arg-type]
    return bytes.decode(as_bytes(text), encoding, errors)


def _join(separator: Any, parts: Any) -> Any:
    parts = list(parts)
    if isinstance(separator, str) and not any(isinstance(part, bytes) for part in parts):
        return separator.join(parts)
    return text_if_possible(as_bytes(separator).join(map(as_bytes, parts)))


def _translate(text: Any, table: Any, deleted: Any = "") -> Any:
    if isinstance(table, collections.abc.Mapping):
        return as_text(text).translate(table)
    return text_if_possible(bytes.translate(as_bytes(text), as_bytes(table), as_bytes(deleted)))


def _sort(items: list[Any], *arguments: Any, **options: Any) -> None:
    items[:] = operators.sort(items, *arguments, **options)


def _write(write: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return write(*arguments, **options)
    except TypeError:
        if len(arguments) != 1 or not isinstance(arguments[0], str | bytes):
            raise
    return write(as_bytes(arguments[0]) if isinstance(arguments[0], str) else as_text(arguments[0]), **options)


_OF_STRINGS: dict[str, Callable[..., Any]] = {
    "encode": _encode,
    "decode": _decode,
    "join": _join,
    "translate": _translate,
}


def method(owner: Any, name: str) -> Any:
    if name in _OF_STRINGS and isinstance(owner, str | bytes):
        return functools.partial(_OF_STRINGS[name], owner)
    if name == "sort" and getattr(type(owner), "sort", None) is list.sort:
        return functools.partial(_sort, owner)
    return functools.partial(_write, owner.write) if name == "write" else getattr(owner, name)


_RENAMED = {"next": "__next__", "__nonzero__": "__bool__", "__div__": "__truediv__", "__rdiv__": "__rtruediv__"}


def _by_cmp(compare: Callable[[int, int], bool]) -> Callable[[Any, Any], Any]:
    return lambda self, other: compare(self.__cmp__(other), 0)


def old_class(cls: Any) -> Any:
    """Give a class today's names for the special methods that it defines."""
    own = vars(cls) if isinstance(cls, type) else {}
    for old, new in _RENAMED.items():
        if callable(own.get(old)) and new not in own:
            setattr(cls, new, own[old])
    if "__cmp__" in own:
        for name in ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__"):
            if name not in own:
                setattr(cls, name, _by_cmp(getattr(operator, name)))
    if "__eq__" in own and own.get("__hash__", "") is None:
        cls.__hash__ = super(cls, cls).__hash__
    return cls
