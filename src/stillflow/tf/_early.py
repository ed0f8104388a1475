"""Finds the names and modules that earlier releases had, from `_early.toml`."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stillflow.tf import _paths


@functools.cache
def table() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def has_module(path: str) -> bool:
    return path in table() or any(other.startswith(f"{path}.") for other in table())


def resolve(path: str, name: str, member: Callable[[str, str], Any]) -> Any:
    """`member(path, name)` looks a name up in any module, old or new."""
    entries = table().get(path, {})
    if name in entries:
        other, _, last = entries[name].rpartition(".")
        return _paths.load(entries[name]) if ":" in entries[name] else member(other, last)
    found = (member(other, name) for other in entries.get("*", ()))
    return next((value for value in found if value is not _paths.MISSING), _paths.MISSING)
