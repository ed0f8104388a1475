"""Decorators with which libraries mark their own functions as deprecated. They warn once, and change nothing else."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from stillflow.base import logs

_silences: list[None] = []


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """A block with no warnings from these decorators."""
    _silences.append(None)
    yield  # with no `finally`, since tensorpack enters this for good and drops it
    _silences.pop()


def _warning_when(applies: Callable[[dict[str, Any]], bool], instructions: str, once: bool) -> Callable[[Any], Any]:
    def decorate(target: Any) -> Any:
        function, warned = target.__init__ if inspect.isclass(target) else target, list[bool]()

        @functools.wraps(function)
        def warning(*args: Any, **kwargs: Any) -> Any:
            is_quiet = _silences or (once and warned)
            if not is_quiet and applies(inspect.signature(function).bind(*args, **kwargs).arguments):
                warned.append(True)
                logs.warning("This use of %s is deprecated. %s", target.__name__, instructions)
            return function(*args, **kwargs)

        if not inspect.isclass(target):
            return warning
        target.__init__ = warning  # type: ignore[method-assign]
        return target

    return decorate


def deprecated(date: Any, instructions: str, warn_once: bool = True) -> Callable[[Any], Any]:
    return _warning_when(lambda given: True, instructions, warn_once)


def deprecated_args(date: Any, instructions: str, *names: Any, warn_once: bool = True) -> Callable[[Any], Any]:
    """Each name may come in a pair with the one value of it that is still fine."""
    pairs = [name if isinstance(name, tuple) else (name, object()) for name in names]
    return _warning_when(
        lambda given: any(given.get(key, fine) is not fine for key, fine in pairs), instructions, warn_once
    )


def deprecated_arg_values(date: Any, instructions: str, warn_once: bool = True, **values: Any) -> Callable[[Any], Any]:
    return _warning_when(
        lambda given: any(key in given and given[key] is values[key] for key in values), instructions, warn_once
    )


def deprecated_argument_lookup(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    if new_value is not None and old_value is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}")
    return new_value if old_value is None else old_value
