"""The import hook that makes `tensorflow` and everything under it mean `stillflow.tf`."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ROOTS = ("tensorflow", "tensorflow_core")


class _Aliases:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        root, _, rest = name.partition(".")
        if root not in _ROOTS:
            return None
        from stillflow.tf import _namespaces, _paths

        module = _namespaces.module_at(rest)
        if module is _paths.MISSING:
            parent, _, last = rest.rpartition(".")
            raise ModuleNotFoundError(f"No module named {name!r}: {_paths.why_missing(parent, last)}", name=name)
        return ModuleSpec(name, self, loader_state=module, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # The import statement gives what it finds here afterwards, so our module keeps its own name and spec.
        sys.modules[module.__name__] = module.__spec__.loader_state  # type: ignore[union-attr]


_HOOK: Any = _Aliases()


def is_installed() -> bool:
    return _HOOK in sys.meta_path


def install() -> None:
    loaded = sys.modules.get("tensorflow")
    if loaded is not None and loaded.__name__ != "stillflow.tf":
        raise RuntimeError("TensorFlow itself has already been imported. Call stillflow.install() before that.")
    if not is_installed():
        sys.meta_path.insert(0, _HOOK)
