"""The `print` and `raise` statements."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from stillflow.launch.python2.text import as_text


def _shown(value: Any) -> str:
    if type(value) is float:
        text = f"{value:.12g}"
        return f"{text}.0" if text.lstrip("-").isdigit() else text
    return str(as_text(value))


def print_statement(file: Any, ends_line: bool, *values: Any) -> None:
    file = sys.stdout if file is None else file
    needs_space = getattr(file, "softspace", False)
    pieces = []
    for text in map(_shown, values):
        pieces.append(" " * bool(needs_space) + text)
        needs_space = not text[-1:].isspace() or text[-1] == " "
    line = "".join(pieces) + "\n" * ends_line
    try:
        file.write(line)
    except UnicodeEncodeError:
        file.write(line.encode("ascii", "replace").decode())
    with contextlib.suppress(AttributeError):
        file.softspace = needs_space and not ends_line


def exception(kind: Any, value: Any = None, traceback: Any = None) -> BaseException:
    """What `raise kind, value, traceback` raised."""
    if isinstance(kind, BaseException):
        error = kind
    elif isinstance(value, kind):
        error = value
    else:
        error = kind(*value) if isinstance(value, tuple) else kind() if value is None else kind(value)
    return error if traceback is None else error.with_traceback(traceback)
