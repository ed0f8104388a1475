"""Puts stillflow in place in this process, and in the Python processes that it starts."""

from __future__ import annotations

import os
import sys

from stillflow.launch import aliases

_CHILDREN = os.path.join(os.path.dirname(__file__), "children")


def _put_first(variable: str, folder: str) -> None:
    others = [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry and entry != folder]
    os.environ[variable] = os.pathsep.join([folder, *others])


def reach_children() -> None:
    _put_first("PYTHONPATH", _CHILDREN)
    # `os.system("python next.py")` must find this Python, even if its environment was never activated.
    ours = os.path.dirname(sys.executable)
    found = (folder for folder in os.get_exec_path() if os.path.exists(os.path.join(folder, "python")))
    if next(found, None) != ours:
        os.environ["PATH"] = os.pathsep.join([ours, *os.get_exec_path()])


def activate() -> None:
    # OpenBLAS's idle threads spin, by default for long enough to take the cores from XLA's. It reads this on import.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    aliases.install()


def at_interpreter_start() -> None:
    activate()
