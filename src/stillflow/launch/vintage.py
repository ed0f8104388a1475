"""Works out which release of TensorFlow a program was written for."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Iterable
from types import FrameType

from stillflow.base import releases
from stillflow.base.releases import Number, Release
from stillflow.launch import memo, ownership, sources

Bound = tuple[str, Number, str]
"""`at most`, `at least` or `hint`, a release, and the reason."""

_MENTION = re.compile(
    r"(?i)\b(?:tensorflow(?:[-_]gpu)?|tf)\b(?:\]\([^)]*\)|[`*\]])*[ :(]*(==|>=?|=|<=?)? *(?:version |v|r)?"
    r"([01])\.(\d+)[.\w]*(\)? ?\+|\)?,? *\(?(?:or|and) (?:later|above|higher|newer|up|greater)| *[-~,/] *v?[12]\.)?"
)


@functools.cache
def _findings(path: str) -> tuple[list[Bound], frozenset[int]]:
    def look() -> tuple[list[Bound], frozenset[int]]:
        from stillflow.launch import release_signs

        return release_signs.find(data, path)

    data = sources.read(path)
    return (
        memo.remembered(f"release {path}", data, look) if b"tf" in data or b"tensorflow" in data else ([], frozenset())
    )


@functools.cache
def _stated(folder: str) -> Release | None:
    """The one release that a list of requirements or a README names."""
    for path, text in sources.notes(folder):
        mentions = _MENTION.findall(text)
        exact = {(int(major), int(minor)) for sign, major, minor, more in mentions if ">" not in sign and not more}
        if mentions:
            is_clear = len(exact) == 1 and max(exact) >= max((int(m[1]), int(m[2])) for m in mentions)
            number = releases.parse("{}.{}".format(*max(exact))) if is_clear else None
            return number and Release(number, f"{sources.shown(path)} names it")
    return None


def infer(files: Iterable[tuple[str, list[Bound]]], folder: str | None) -> Release | None:
    """From what these files use, and what the folder's repository says. None if nothing tells, or signs conflict."""
    bounds = [
        (kind, number, f"{sources.shown(path)} {reason}") for path, found in files for kind, number, reason in found
    ]
    least = max((number for kind, number, _ in bounds if kind == "at least"), default=(0, 0))
    most = [Release(number, reason) for kind, number, reason in bounds if kind == "at most"]
    hints = [Release(number, reason, is_sure=False) for kind, number, reason in bounds if kind == "hint"]
    stated = _stated(folder) if folder else None
    if stated and stated.number < (1, 0) and not most:
        stated = stated._replace(is_sure=False)  # code that 1.15 can run has been updated, and its README has not
    for candidates in ([*most, *([stated] if stated and stated.is_sure else [])], [*hints, *filter(None, [stated])]):
        if possible := [release for release in candidates if release.number >= least]:
            return min(possible, key=lambda release: release.number)
    return None


@functools.lru_cache(maxsize=1)
def _of_loaded_code(module_count: int, calling: str) -> Release | None:
    files = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys))
    own = {
        file for file in (*files, calling) if isinstance(file, str) and file.endswith(".py") and ownership.is_old(file)
    }
    own = {os.path.abspath(file) for file in own if not ownership.installed_package(file)}
    main = getattr(sys.modules.get("__main__"), "__file__", None)
    home = main if main in own else min(own, default=None)
    return infer([(path, _findings(path)[0]) for path in sorted(own)], home and os.path.dirname(home))


class _Detective:
    """Goes by the modules that are loaded, because repositories keep files that were never updated."""

    def release(self) -> Release | None:
        return _of_loaded_code(len(sys.modules), ownership.caller().f_code.co_filename)

    def is_guarded(self, frame: FrameType) -> bool:
        path = frame.f_code.co_filename
        return os.path.isfile(path) and frame.f_lineno in _findings(os.path.abspath(path))[1]


def install() -> None:
    releases.detective = _Detective()
