"""Which files are old code: the user's own, and the installed libraries of TensorFlow 1's day."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from types import FrameType

OLD_LIBRARIES = frozenset(
    """baselines bert cleverhans edward graph_nets keras_applications keras_preprocessing lucid nets object_detection
    prettytensor seq2seq sonnet stable_baselines sugartensor tensorflow_hub tensorflow_probability tensorlayer
    tensorpack tf_slim tf_unet tffm tflearn tfsnippet trfl zhusuan""".split()  # noqa: SIM905
)
_ONLY_IN_OLD_RELEASES = {"keras": "backend/tensorflow_backend.py", "gym": "utils/closer.py"}
"""Libraries that have lived on, each with a file that went when its interface changed."""
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = (os.path.dirname(os.__file__) + os.sep, "<frozen ", "<__array_function__")
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
PYTHON_2_MARK = "__python2__"
"""A name among the builtins of translated modules."""


@functools.cache
def _installed_in(folder: str) -> frozenset[str]:
    """What pip has put in a folder of any name, as it does for `--target`."""
    names: set[str] = set()
    try:
        for entry in os.listdir(folder):
            if entry.endswith(".dist-info"):
                with (
                    contextlib.suppress(OSError),
                    open(os.path.join(folder, entry, "RECORD"), errors="replace") as file,
                ):
                    names.update(line.partition(",")[0].partition("/")[0] for line in file)
    except (OSError, ValueError):
        pass
    return frozenset(names)


@functools.cache
def installed_package(path: str) -> str | None:
    """The installed package that holds this file, if one does."""
    for folder in _INSTALLED:
        if folder in path:
            return path.rpartition(folder)[2].split(os.sep)[0].removesuffix(".py")
    folder, name = os.path.split(path)
    while name:
        if name in _installed_in(folder):
            return name.removesuffix(".py")
        folder, name = os.path.split(folder)
    return None


def _is_needed_by_us(path: str) -> bool:
    """Whether it is in a package that we run on, installed in a plain folder as `pip install --target` does."""
    needed = ("absl", "appdirs.py", "fissix", "jax", "jaxlib", "numpy", "platformdirs", "scipy")
    return any((path + os.sep).startswith(os.path.join(folder, name, "")) for folder in sys.path for name in needed)


def _is_old_release(package: str, path: str) -> bool:
    home = path.rpartition(f"{os.sep}{package}{os.sep}")[0]
    return package in _ONLY_IN_OLD_RELEASES and os.path.exists(
        os.path.join(home, package, _ONLY_IN_OLD_RELEASES[package])
    )


@functools.cache
def is_old(path: str) -> bool:
    package = installed_package(path)
    if package is None:
        return not path.startswith((_OURS, *_STANDARD)) and not _is_needed_by_us(path)
    also = os.environ.get("STILLFLOW_OLD_PACKAGES", "").split(",")
    return package in OLD_LIBRARIES or package in also or _is_old_release(package, path)


def runs_old_code(frame: FrameType) -> bool:
    name = frame.f_code.co_filename
    if name.startswith("<"):  # made by `exec`, on behalf of the module whose globals it has
        name = frame.f_globals.get("__file__") or ("" if frame.f_globals.get("__name__") == "__main__" else _OURS)
    return is_old(name)


def caller() -> FrameType:
    """The innermost frame that is not ours."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    return frame


def called_from_python_2() -> bool:
    return PYTHON_2_MARK in caller().f_builtins
