"""Python 2's `str` was both text and bytes. Here text is `str`, and bytes are a kind that mixes with it.

Text stands for its UTF-8 bytes. A byte that is not part of a character is a lone surrogate, so nothing is lost.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any


def as_bytes(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(as_bytes, value))
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


def as_text(value: Any) -> Any:
    return bytes.decode(value, "utf-8", "surrogateescape") if isinstance(value, bytes) else value


def all_as_bytes(values: Iterable[Any]) -> list[Any]:
    return [as_bytes(value) for value in values]


def text_if_possible(data: bytes) -> Any:
    try:
        return Bytes(data) if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return Bytes(data)


def _wrapped(result: Any) -> Any:
    if type(result) in (list, tuple):
        return type(result)(map(Bytes, result))
    return Bytes(result) if type(result) is bytes else result


def _mixing(method: Callable[..., Any]) -> Any:
    return lambda self, *arguments: _wrapped(method(self, *map(as_bytes, arguments)))


class Bytes(bytes):
    """Bytes that equal, join and print as the text that they encode, and whose items are strings of length one."""

    __slots__ = ()

    def __hash__(self) -> int:
        return bytes.__hash__(self) if self.isascii() else hash(as_text(self))

    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return bytes.__repr__(self)[1:]

    def __format__(self, specification: str) -> str:
        return format(as_text(self), specification)

    def __getitem__(self, index: Any) -> Any:
        item = bytes.__getitem__(self, index)
        return _SINGLES[item] if isinstance(item, int) else Bytes(item)

    def __iter__(self) -> Iterator[Any]:
        return map(_SINGLES.__getitem__, bytes.__iter__(self))

    def __add__(self, other: Any) -> Any:
        if isinstance(other, str):
            return text_if_possible(bytes.__add__(self, as_bytes(other)))
        return Bytes(bytes.__add__(self, other)) if isinstance(other, bytes | bytearray) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        if isinstance(other, str):
            return text_if_possible(as_bytes(other) + memoryview(self))
        return Bytes(other + memoryview(self)) if isinstance(other, bytes) else NotImplemented

    def __mod__(self, values: Any) -> Any:
        return as_text(self) % values

    def __reduce__(self) -> Any:
        return bytes, (memoryview(self).tobytes(),)  # a pickle of it must load where there is no stillflow

    def format(self, *values: Any, **named: Any) -> str:
        return as_text(self).format(*values, **named)

    def join(self, parts: Iterable[Any]) -> Bytes:
        return Bytes(bytes.join(self, map(as_bytes, parts)))


for _name in (
    *"__eq__ __ne__ __lt__ __le__ __gt__ __ge__ __contains__ __mul__ __rmul__ capitalize center count endswith".split(),  # noqa: SIM905
    *"find index ljust lower lstrip partition replace rfind rindex rjust rpartition rsplit rstrip split".split(),  # noqa: SIM905
    *"splitlines startswith strip title upper zfill".split(),  # noqa: SIM905
):
    setattr(Bytes, _name, _mixing(getattr(bytes, _name)))
_SINGLES = [Bytes([value]) for value in range(256)]


class BytesField(Sequence[Any]):
    """The `bytes_list.value` of a feature, which takes text and gives mixing bytes."""

    def __init__(self, field: Any) -> None:
        self._field = field

    def __len__(self) -> int:
        return len(self._field)

    def __getitem__(self, index: Any) -> Any:
        return _wrapped(self._field[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        operator.setitem(self._field, index, all_as_bytes(value) if isinstance(index, slice) else as_bytes(value))

    def __eq__(self, other: Any) -> bool:
        return list(self) == other

    def __repr__(self) -> str:
        return repr(list(self))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._field, name)

    def append(self, value: Any) -> None:
        self._field.append(as_bytes(value))

    def extend(self, values: Iterable[Any]) -> None:
        self._field.extend(all_as_bytes(values))
