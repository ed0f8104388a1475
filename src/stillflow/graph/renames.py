"""Names at the boundary: arguments with an old and a new name, and functions that a factory makes."""

import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def renamed(**pair: Any) -> Any:
    """`renamed(axis=axis, dim=dim)`: whichever of the two is given, or None."""
    (new_name, new), (old_name, old) = pair.items()
    if new is not None and old is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}")
    return old if new is None else new


def snake_case(op_type: str) -> str:
    """`Conv2DBackpropInput` is `conv2d_backprop_input`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", op_type).lower()


def published(function: Function, name: str, doc: str) -> Function:
    """Give a function from a factory its own name, under which pickle can also find it."""
    function.__name__, function.__doc__ = name, doc
    maker = sys._getframe(1).f_globals["__name__"].removeprefix("stillflow.").replace(".", "_")
    function.__module__, function.__qualname__ = __name__, f"{maker}_{name}"
    setattr(sys.modules[__name__], function.__qualname__, function)
    return function
