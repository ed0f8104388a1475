"""What `import` gives to old code: modules that have gone, views of those that have changed, and siblings."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Sequence
from types import FrameType, ModuleType
from typing import Any

from stillflow.launch import ownership
from stillflow.launch.restored import table, views

_import = builtins.__import__


def _sibling_exists(name: str, names: dict[str, Any]) -> bool:
    if not names.get("__package__") or not names.get("__file__"):
        return False
    place = os.path.join(os.path.dirname(names["__file__"]), name.partition(".")[0])
    return os.path.isfile(f"{place}.py") or os.path.isfile(os.path.join(place, "__init__.py"))


def _is_own(root: str) -> bool:
    """Whether the program has a module of its own by a name that is in the table."""
    loaded = getattr(sys.modules.get(root), "__file__", None)
    if loaded is not None:
        return ownership.is_old(loaded) and not ownership.installed_package(loaded)
    folders = [folder for folder in sys.path if ownership.is_old(os.path.join(os.path.abspath(folder), "x.py"))]
    return any(
        os.path.exists(os.path.join(f, root, "__init__.py")) or os.path.exists(f"{f or '.'}/{root}.py") for f in folders
    )


def _import_for_old_code(frame: FrameType, name: str, names: Any, wanted: Sequence[str]) -> ModuleType:
    is_python_2 = ownership.PYTHON_2_MARK in frame.f_builtins
    root = name.partition(".")[0]
    if is_python_2 and names and "absolute_import" not in names and _sibling_exists(name, names):
        return _import(name, names, None, wanted, 1)
    if table.covers(root, is_python_2) and not _is_own(root):
        return views.imported(name, wanted, is_python_2)
    try:
        return _import(name, names, None, wanted, 0)
    except ModuleNotFoundError as error:
        # A file that shows nothing else of Python 2 may still count on this.
        if error.name != root or not names or not _sibling_exists(name, names):
            raise
    return _import(name, names, None, wanted, 1)


def _hook(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
    frame = sys._getframe().f_back
    # C code imports with an empty list, on behalf of whichever frame is running. It needs the real module.
    if level > 0 or fromlist == [] or frame is None or not ownership.runs_old_code(frame):
        return _import(name, globals, locals, fromlist, max(level, 0))
    return _import_for_old_code(frame, name, globals, fromlist or ())


def install() -> None:
    builtins.__import__ = _hook
