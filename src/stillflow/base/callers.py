"""Finds the user's own line among the frames that led to a call."""

import linecache
import os
import sys
import sysconfig
from types import CodeType
from typing import NamedTuple

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARY_FOLDERS = (*{sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")}, "<frozen")
_OURS, _LIBRARY, _USERS = range(3)
_owners: dict[str, int] = {}


class Line(NamedTuple):
    """A place in the source. The line number is worked out only if it is asked for."""

    code: CodeType
    offset: int

    @property
    def number(self) -> int:
        return next((line or 0 for start, end, line in self.code.co_lines() if start <= self.offset < end), 0)

    def __str__(self) -> str:
        return f"{self.code.co_filename}:{self.number}"

    def quoted(self) -> str:
        """The place and its text, as a traceback shows them."""
        text = linecache.getline(self.code.co_filename, self.number).strip()
        return f'  File "{self.code.co_filename}", line {self.number}, in {self.code.co_name}\n    {text}'.rstrip()


def users_line() -> Line | None:
    """The innermost line outside installed libraries, or failing that the innermost outside stillflow."""
    frame, fallback = sys._getframe(1), None
    while True:
        name = frame.f_code.co_filename
        owner = _owners.get(name)
        if owner is None:
            ours = name.startswith(PACKAGE_FOLDER) or name.endswith("contextlib.py")
            owner = _owners[name] = _OURS if ours else _LIBRARY if name.startswith(_LIBRARY_FOLDERS) else _USERS
        if owner == _USERS:
            return Line(frame.f_code, frame.f_lasti)
        if owner == _LIBRARY and fallback is None:
            fallback = Line(frame.f_code, frame.f_lasti)
        if frame.f_back is None:
            return fallback
        frame = frame.f_back
