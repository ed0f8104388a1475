"""The text of a source file, and the repository around it."""

from __future__ import annotations

import collections
import functools
import itertools
import os
import re
from collections.abc import Iterator

from stillflow.launch import ownership

_CODING = re.compile(rb"(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_ROOT_MARKS = (".git", ".hg", "setup.py", "pyproject.toml", "LICENSE", "LICENSE.txt", "LICENSE.md")
_SKIPPED = ("__pycache__", "site-packages", "node_modules", "conda-meta")
_MOST_FILES, _MOST_ENTRIES = 400, 2000


def decode(data: bytes, path: str) -> str:
    coding = _CODING.match(data)
    name = coding[1].decode() if coding and not data.startswith(b"\xef\xbb\xbf") else "utf-8-sig"
    try:
        # Python 2 never looked inside comments of a UTF-8 file, so some hold bytes of another encoding.
        text = data.decode(name, "replace" if coding and name.lower().replace("-", "") == "utf8" else "strict")
    except (LookupError, UnicodeDecodeError) as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        advice = "Name the file's encoding in its first line, as in `# coding: latin-1`."
        raise SyntaxError(f"{error}. {advice}", (path, line, 1, None)) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read(path: str) -> bytes:
    """The file's bytes, or none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


@functools.cache
def repository(folder: str) -> str:
    """The top of the project that this folder is part of."""
    home, top, place = os.path.expanduser("~"), folder, folder
    while place not in (home, os.path.dirname(place)) and not place.endswith("-packages"):
        if any(os.path.exists(os.path.join(place, mark)) for mark in _ROOT_MARKS):
            return place
        if os.path.exists(os.path.join(place, "README.md")):
            top = place
        elif place == top and os.path.exists(os.path.join(place, "__init__.py")):
            top = place if ownership.installed_package(place) == os.path.basename(place) else os.path.dirname(place)
        place = os.path.dirname(place)
    return top


@functools.cache
def _listing(folder: str) -> tuple[list[str], list[str]]:
    """A folder's Python files and subfolders. One with thousands of entries holds data, and is not read to its end."""
    try:
        with os.scandir(folder) as found:
            entries = sorted(itertools.islice(found, _MOST_ENTRIES), key=lambda entry: entry.name)
    except OSError:
        return [], []
    if any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
        return [], []
    folders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False) and not is_skipped(entry.name)]
    return [entry.path for entry in entries if entry.name.endswith(".py")], folders


def is_skipped(folder_name: str) -> bool:
    return folder_name.startswith(".") or folder_name in _SKIPPED


def _below(folder: str) -> Iterator[str]:
    pending = collections.deque([folder])
    for _ in range(_MOST_FILES):
        if not pending:
            return
        files, folders = _listing(pending.popleft())
        yield from files
        pending.extend(folders)


@functools.cache
def circles(folder: str) -> list[list[str]]:
    """The Python files of this folder, then those in and below it, then below its parent, up to the repository's."""
    found, top = [_listing(folder)[0][:_MOST_FILES]], repository(folder)
    # Loose scripts, as in a home or temporary folder, have nothing to do with the projects below them.
    is_project = any(os.path.exists(os.path.join(top, mark)) for mark in (*_ROOT_MARKS, "README.md", "__init__.py"))
    if not is_project:
        packages = [place for place in _listing(top)[1] if os.path.exists(os.path.join(place, "__init__.py"))]
        inside = itertools.chain(_listing(top)[0], *map(_below, packages))
        return [*found, list(itertools.islice(inside, _MOST_FILES))]
    while True:
        found.append(list(itertools.islice(_below(folder), _MOST_FILES)))
        if folder == top:
            return found
        folder = os.path.dirname(folder)


def notes(folder: str) -> Iterator[tuple[str, str]]:
    """The path and text of each README and list of requirements, from this folder up to the repository's top."""
    top = repository(folder)
    while True:
        for name in (
            "requirements.txt",
            "setup.py",
            "environment.yml",
            "README.md",
            "readme.md",
            "README.rst",
            "README",
        ):
            if data := read(path := os.path.join(folder, name)):
                yield path, data.decode(errors="replace")
        if folder == top:
            return
        folder = os.path.dirname(folder)


def shown(path: str) -> str:
    """The path as a message should give it."""
    return os.path.relpath(path) if path.startswith(os.getcwd() + os.sep) else path
