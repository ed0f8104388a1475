"""Leaves our own frames out of the tracebacks that users see."""

from __future__ import annotations

import linecache
import os
import sys
from types import TracebackType

from stillflow.base import settings
from stillflow.base.callers import PACKAGE_FOLDER

# What a mistake of the user's raises. Anything else from our frames may be a fault of ours, and is shown whole.
_EXPECTED = (ValueError, TypeError, LookupError, AttributeError, ImportError, OSError, RuntimeError, KeyboardInterrupt)
# These take the place of Python's own operators and of other libraries' functions.
_STAND_INS = tuple(os.path.join(PACKAGE_FOLDER, "launch", name) for name in ("python2", "restored"))


def _entries(traceback: TracebackType | None) -> list[TracebackType]:
    entries = []
    while traceback is not None:
        entries.append(traceback)
        traceback = traceback.tb_next
    return entries


def _is_ours(entry: TracebackType) -> bool:
    file = entry.tb_frame.f_code.co_filename
    return file.startswith((PACKAGE_FOLDER, "<frozen ")) or file.endswith(("/bin/stillflow", "contextlib.py"))


def _was_deliberate(error: BaseException, last: TracebackType) -> bool:
    line = linecache.getline(last.tb_frame.f_code.co_filename, last.tb_lineno)
    return (
        isinstance(error, _EXPECTED)
        or not _is_ours(last)
        or last.tb_frame.f_code.co_filename.startswith(_STAND_INS)
        or (line.lstrip().startswith("raise ") and "Internal" not in type(error).__name__)
    )


def trim(error: BaseException | None, seen: set[int]) -> None:
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        entries = _entries(error.__traceback__)
        if entries and _was_deliberate(error, entries[-1]):
            kept = None
            for entry in reversed([entry for entry in entries if not _is_ours(entry)]):
                kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
            error.__traceback__ = kept
        error = error.__cause__ or error.__context__


def install() -> None:
    if settings.choice("TRACEBACK", "short", "full") == "full":
        return
    show = sys.excepthook

    def show_trimmed(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        trim(error, set())
        show(kind, error, error.__traceback__)

    sys.excepthook = show_trimmed
