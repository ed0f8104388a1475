"""Settings and arguments that Matplotlib has dropped. None of them bears on a program's numbers."""

from __future__ import annotations

import functools
from importlib import import_module
from typing import Any

import matplotlib


def _lines(value: Any) -> str:
    return value if isinstance(value, str) else "\n".join(value)


@functools.cache
def prepare() -> None:
    checks: Any = matplotlib.rcParams.validate
    checks.update(dict.fromkeys(("pgf.preamble", "text.latex.preamble"), _lines))


def hold(b: bool | None = None) -> None:
    if b is not None and not b:
        raise ValueError("Matplotlib now always adds to a plot. Clear it with plt.cla() in place of hold(False).")


def gca(**options: Any) -> Any:
    pyplot = import_module("matplotlib.pyplot")
    return pyplot.subplot(**options) if options else pyplot.gca()


def hist(*arguments: Any, normed: Any = None, **options: Any) -> Any:
    if normed:
        options.setdefault("density", True)
    return import_module("matplotlib.pyplot").hist(*arguments, **options)
