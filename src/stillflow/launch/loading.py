"""Compiles old code in memory. Nothing is written beside the user's files."""

from __future__ import annotations

import builtins
import os
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from stillflow.base import notices
from stillflow.launch import dialects, libraries, memo, ownership, sources

# Python 3 files that hold none of this compile as they are.
_NEEDS_REWRITING = re.compile(
    rb"\.(?:tostring|itemset|ptp|newbyteorder|getchildren|getiterator)\b|StopIteration|next\(|serialized_pb="
)
_LISTS_SLICES = re.compile(rb"(?:\[|\] ?=|append\()\s*slice\(")


def _is_plain(data: bytes, path: str) -> bool:
    if b"import division" in data and b"numpy" in data and not ownership.installed_package(path):
        return False  # it is from the days of NumPy 1.11, and its quotients are floats
    if b"slice(" in data and _LISTS_SLICES.search(data):
        return False
    found = set(_NEEDS_REWRITING.findall(data))
    return not (found if b"yield" in data else found - {b"StopIteration", b"next("})


def _announce(path: str, reason: str) -> None:
    # Through the environment, so that the processes that this one starts do not say it again.
    if "STILLFLOW_ANNOUNCED" not in os.environ:
        os.environ["STILLFLOW_ANNOUNCED"] = "1"
        notices.notice(f"{sources.shown(path)} runs as Python 2: {reason}. `--python 3` overrides that.")


def _rewritten(data: bytes, path: str, version: int) -> CodeType:
    def rewrite() -> CodeType:
        from stillflow.launch import rewriting

        return rewriting.compile_module(sources.decode(data, path), path, version)

    return memo.remembered(f"code {path}", (data, version), rewrite)


def needs_rewriting(data: bytes, path: str) -> bool:
    return not _is_plain(data, path) or dialects.decide(data, path).version == 2


def _code_if_changed(data: bytes, path: str) -> CodeType | None:
    version, reason = dialects.decide(data, path)
    if version == 2:
        code = _rewritten(data, path, 2)
        _announce(path, reason)
        return code
    return None if _is_plain(data, path) else _rewritten(data, path, 3)


def compile_source(data: bytes, path: str) -> CodeType:
    code = _code_if_changed(data, path) if ownership.is_old(path) else None
    try:
        return code or compile(data, path, "exec", dont_inherit=True)
    except SyntaxError:
        return _rewritten(data, path, 3)  # which finds the error that the author would have seen


class OldSourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        data = self.get_data(self.path)
        try:
            return _code_if_changed(data, os.path.abspath(self.path)) or super().get_code(fullname)
        except SyntaxError:
            pass
        return compile_source(data, os.path.abspath(self.path))

    def exec_module(self, module: ModuleType) -> None:
        if self.name in libraries.DEFERRED:
            libraries.defer(module, super().exec_module)
        else:
            super().exec_module(module)
            libraries.amend(module)

    def set_data(self, path: str, data: Any, **options: Any) -> None:
        if ownership.installed_package(path):
            super().set_data(path, data, **options)


class _Finder:
    """Stands just before Python's own search of `sys.path`, and gives old files our loader."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and ownership.is_old(spec.loader.path):
            spec.loader = OldSourceLoader(name, spec.loader.path)
        return spec


class _Support:
    """What rewritten code calls. It loads on first use, in whichever process the code has been sent to."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        from stillflow.launch import support

        vars(self).update((key, getattr(support, key)) for key in support.__all__)
        return getattr(support, name)


_FINDER: Any = _Finder()


def _compile_for_runpy(source: bytes, path: str, mode: str) -> CodeType:
    return compile_source(source, os.path.abspath(path))


def install() -> None:
    if _FINDER not in sys.meta_path:
        import runpy

        sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)
        vars(builtins)["__stillflow__"] = _Support()
        vars(runpy)["compile"] = _compile_for_runpy  # a spawned process loads the main script through `run_path`
