"""What the standard library has dropped or made stricter."""

from __future__ import annotations

import collections.abc
import functools
import importlib.util
import inspect
import os
import random
import re
import shutil
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from stillflow.base.inspection import ArgSpec
from stillflow.launch import ownership


def getargspec(func: Any) -> ArgSpec:
    return ArgSpec(*inspect.getfullargspec(func)[:4])


def load_source(name: str, pathname: str, file: Any = None) -> ModuleType:
    from stillflow.launch.loading import OldSourceLoader

    spec: Any = importlib.util.spec_from_file_location(name, pathname, loader=OldSourceLoader(name, pathname))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def find_module(name: str, path: Sequence[str] | None = None) -> tuple[None, str, Any]:
    spec = PathFinder.find_spec(name, path) if path else importlib.util.find_spec(name)
    if spec is None:
        raise ImportError(f"No module named {name!r}", name=name)
    return None, next(iter(spec.submodule_search_locations or ()), spec.origin or name), spec


def load_module(name: str, file: Any, pathname: str, details: Any) -> ModuleType:
    source = os.path.join(pathname, "__init__.py") if os.path.isdir(pathname) else pathname
    return load_source(name, source) if source.endswith(".py") else importlib.import_module(name)


def mkpath(name: str, mode: int = 0o777) -> None:
    os.makedirs(name, mode, exist_ok=True)


def copy_tree(src: str, dst: str) -> None:
    shutil.copytree(src, dst, dirs_exist_ok=True)


def strtobool(val: str) -> int:
    if val.lower() not in ("y", "yes", "t", "true", "on", "1", "n", "no", "f", "false", "off", "0"):
        raise ValueError(f"invalid truth value {val!r}")
    return int(val.lower() in ("y", "yes", "t", "true", "on", "1"))


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: str) -> None:
        self.vstring = vstring
        self.version = [int(part) if part.isdigit() else part for part in re.findall(r"\d+|[a-z]+", vstring)]

    def _key(self) -> list[tuple[bool, Any]]:
        return [(isinstance(part, str), part) for part in self.version]

    def __eq__(self, other: Any) -> bool:
        return self._key() == type(self)(str(other))._key()

    def __lt__(self, other: Any) -> bool:
        return self._key() < type(self)(str(other))._key()

    def __str__(self) -> str:
        return self.vstring


class StrictVersion(LooseVersion):
    """1.2 is 1.2.0, and 1.2a1 comes before it."""

    def _key(self) -> list[tuple[bool, Any]]:
        found = re.fullmatch(r"(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?", self.vstring)
        if found is None:
            raise ValueError(f"invalid version number {self.vstring!r}")
        numbers = [(False, int(found[index] or 0)) for index in (1, 2, 3)]
        return [*numbers, (True, found[4] or "z"), (False, int(found[5] or 0))]


def split(pattern: Any, string: Any, maxsplit: int = 0, flags: int = 0) -> list[Any]:
    """`re.split`. Until 3.7 it passed over empty matches, which an optional group now turns into None after None."""
    pieces = re.split(pattern, string, maxsplit=maxsplit, flags=flags)
    if None not in pieces or not isinstance(string, str):
        return pieces
    from stillflow.launch.python2 import modules

    return modules.compile(pattern, flags).split(string, maxsplit)


def _whole(number: Any) -> Any:
    return int(number) if not isinstance(number, int | None) and number == int(number) else number


def seed(a: Any = None, version: int = 2) -> None:
    random.seed(a if isinstance(a, int | float | str | bytes | bytearray | None) else hash(a), version)


def sample(population: Any, k: int, **options: Any) -> list[Any]:
    if ownership.called_from_python_2() or isinstance(population, collections.abc.Set):
        population = population if isinstance(population, Sequence) else list(population)
    return random.sample(population, k, **options)


def shuffle(x: Any, random_: Any = None, /, **named: Any) -> None:
    """Python 2 drew each place from one float, so a seeded shuffle there gives another order than Python 3's."""
    draw = random_ or named.get("random") or (random.random if ownership.called_from_python_2() else None)
    if draw is None:
        random.shuffle(x)
        return
    for last in reversed(range(1, len(x))):
        other = int(draw() * (last + 1))
        x[last], x[other] = x[other], x[last]


def randrange(start: Any, stop: Any = None, step: Any = 1) -> int:
    start, stop, step = _whole(start), _whole(stop), _whole(step)
    options = range(start) if stop is None else range(start, stop, step)
    if ownership.called_from_python_2() and options and abs(options.stop - options.start) < 2**53:
        return options[int(random.random() * len(options))]
    return random.randrange(start, stop, step)


def randint(a: Any, b: Any) -> int:
    return randrange(a, b + 1)


def choice(seq: Any) -> Any:
    return seq[int(random.random() * len(seq)) if ownership.called_from_python_2() else random.choice(range(len(seq)))]
