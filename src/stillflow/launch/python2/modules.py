"""Functions of other modules that Python 2 had, or whose arguments or results were of another type there."""

from __future__ import annotations

import functools
import hashlib
import importlib
import math
import os
import re
import struct
from collections.abc import Callable, Iterable
from typing import Any

from stillflow.launch.python2 import files, operators
from stillflow.launch.python2.text import as_bytes, as_text


def _converting(function: Callable[..., Any], convert: Callable[[Any], Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def converting(*arguments: Any, **options: Any) -> Any:
        return function(*map(convert, arguments), **options)

    return converting


class _Hash:
    def __init__(self, name: str, data: Any = b"") -> None:
        self._state = hashlib.new(name, as_bytes(data))
        self.update = _converting(self._state.update, as_bytes)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._state, name)


md5, sha1, sha256 = (functools.partial(_Hash, name) for name in ("md5", "sha1", "sha256"))
pack, unpack, unpack_from = (_converting(f, as_bytes) for f in (struct.pack, struct.unpack, struct.unpack_from))


class _Pattern:
    """A regular expression that reads bytes as the text that they stand for."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern = pattern

    def __getattr__(self, name: str) -> Any:
        if name == "_pattern":
            raise AttributeError(name)
        value = getattr(self._pattern, name)
        return _converting(value, as_text) if callable(value) and not name.startswith("_") else value

    def split(self, string: Any, maxsplit: int = 0) -> list[Any]:
        """An empty match did not split."""
        string, pieces, start = as_text(string), [], 0
        for found in [found for found in self._pattern.finditer(string) if found[0]][: maxsplit or None]:
            pieces += [string[start : found.start()], *found.groups()]
            start = found.end()
        return [*pieces, string[start:]]


def compile(pattern: Any, flags: int = 0) -> _Pattern:
    return pattern if isinstance(pattern, _Pattern) else _Pattern(re.compile(as_text(pattern), flags & ~re.LOCALE))


def _by_pattern(name: str, most: int) -> Callable[..., Any]:
    def function(pattern: Any, *arguments: Any, flags: int = 0, **options: Any) -> Any:
        return getattr(compile(pattern, sum(arguments[most:], flags)), name)(*arguments[:most], **options)

    return function


match, search, findall, finditer = (_by_pattern(name, 1) for name in ("match", "search", "findall", "finditer"))
split, sub = _by_pattern("split", 2), _by_pattern("sub", 3)


def floor(number: Any) -> float:
    return float(math.floor(number)) if math.isfinite(number) else float(number)


def ceil(number: Any) -> float:
    return float(math.ceil(number)) if math.isfinite(number) else float(number)


def divide(x1: Any, x2: Any, *arguments: Any, **options: Any) -> Any:
    numpy = importlib.import_module("numpy")
    is_whole = operators.is_integral(x1) and operators.is_integral(x2) and "dtype" not in options
    return (numpy.floor_divide if is_whole else numpy.divide)(x1, x2, *arguments, **options)


def frombuffer(buffer: Any, *arguments: Any, **options: Any) -> Any:
    return importlib.import_module("numpy").frombuffer(as_bytes(buffer), *arguments, **options)


def fdopen(descriptor: int, mode: str = "r", buffering: int = -1) -> Any:
    # `os.fdopen(sys.stdout.fileno(), "w", 0)` was how one turned buffering off.
    return files.open_file(os.dup(descriptor) if descriptor <= 2 else descriptor, mode, buffering)


def maketrans(old: Any, new: Any) -> bytes:
    return bytes.maketrans(as_bytes(old), as_bytes(new))


def join(words: Iterable[Any], sep: str = " ") -> str:
    return sep.join(map(as_text, words))


def setdefaultencoding(encoding: str) -> None:
    if encoding.lower().replace("-", "").replace("_", "") not in ("utf8", "ascii"):
        raise ValueError(f"Text and bytes mix as UTF-8 here, so the default encoding cannot be {encoding!r}.")


def exc_clear() -> None:
    """Python 3 forgets an exception by itself, as its handler ends."""
