"""Decides whether a file is Python 2 or Python 3: by a flag, by its own text, or by the files around it."""

from __future__ import annotations

import functools
import itertools
import os
import re
from typing import NamedTuple

from stillflow.base import settings
from stillflow.launch import memo, ownership, sources

# Whatever is likely in a file that shows Python 2. A repository with none of it needs no closer look.
_SUSPECT = re.compile(
    rb"print(?:[ \t]+[^\s(=]|[\"'>])|xrange|unicode\(|basestring|raw_input|unichr|\.iter(?:items|keys|values)\(\)"
    rb"|has_key|cPickle|import (?:StringIO|Queue|urllib2|ConfigParser)|cStringIO|izip|maxint|[Pp]ython ?2"
    rb"|except [\w.]+, *\w+:|(?:pickle|pkl)\.(?:load|dump)\(|cmp ?[=(]"
)
_WEIGHTS = {"2": 1.0, "3": -1.0, "rather 3": -0.5, "": 0.0}


class Dialect(NamedTuple):
    version: int
    reason: str


def _sign_of(data: bytes, path: str) -> tuple[str, str]:
    def look() -> tuple[str, str]:
        from stillflow.launch import signs

        try:
            return signs.sign(sources.decode(data, path))
        except (SyntaxError, ValueError, RecursionError):
            return "", ""

    return memo.remembered(f"sign {path}", data, look) if os.path.isabs(path) else look()


@functools.cache
def _sign_at(path: str) -> tuple[str, str]:
    return _sign_of(sources.read(path), path)


def shows_python_3(path: str) -> bool:
    return _sign_at(path)[0] == "3"


@functools.cache
def _is_suspect(path: str) -> bool:
    return _SUSPECT.search(sources.read(path)) is not None


@functools.cache
def _by_notes(folder: str) -> Dialect | None:
    for path, text in sources.notes(folder):
        versions = set(re.findall(r"(?i)python[ :=(]*(?:version )?([23])(?!\d)", text))
        if versions:
            both = "3" in versions or re.search(r"(?i)(or|and|/|,|&) ?3\.\d|2\.7 ?\+", text)
            return Dialect(3 if both else 2, f"{sources.shown(path)} asks for it")
    return None


def _by_neighbours(path: str, leans_to_3: bool) -> Dialect | None:
    folder = os.path.dirname(path)
    circles, stated = sources.circles(folder), _by_notes(folder)
    asks_for_2 = stated is not None and stated.version == 2
    if not any(_is_suspect(other) for other in itertools.chain(*circles) if other != path) and not asks_for_2:
        return None
    for circle in circles:
        others = [other for other in circle if other != path]
        kinds = [_sign_at(other)[0] for other in others]
        if any(kinds):
            score = sum(_WEIGHTS[kind] for kind in kinds) + leans_to_3 * _WEIGHTS["rather 3"]
            if score <= 0 or (leans_to_3 and "3" in kinds):
                return None
            witnesses = [other for other, kind in zip(others, kinds) if kind == "2"]
            if stated and not asks_for_2:  # it is said to run on Python 3, so a stray old name is just a slip
                witnesses = [other for other in witnesses if "syntax" in _sign_at(other)[1]]
            if not witnesses:
                return None
            witness = witnesses[0]
            return Dialect(2, f"it follows {sources.shown(witness)}, whose {_sign_at(witness)[1]}")
    return None if leans_to_3 else stated


def decide(data: bytes, path: str) -> Dialect:
    """`path` is absolute, or a name such as `<string>` for text that is in no file."""
    flag = settings.choice("PYTHON", "auto", "2", "3")
    is_installed = ownership.installed_package(path) is not None
    if flag == "3":
        return Dialect(3, "--python 3 says so")
    kind, reason = _sign_of(data, path)
    if kind == "3":
        return Dialect(3, reason)
    if is_installed:  # pip chose it for Python 3, so only syntax that cannot run there counts
        return Dialect(2, reason) if "syntax" in reason else Dialect(3, "it is installed")
    if flag == "2":
        return Dialect(2, "--python 2 says so")
    if kind == "2":
        return Dialect(2, reason)
    followed = _by_neighbours(path, leans_to_3=bool(kind)) if os.path.isabs(path) else None
    return followed or Dialect(3, reason or "nothing shows Python 2")
