"""What TensorFlow Probability takes from inside TensorFlow."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from stillflow.base import nest
from stillflow.flow.conds import case, smart_case
from stillflow.graph.graph import Graph
from stillflow.graph.static_values import fold
from stillflow.graph.tensor import Tensor


class LazyLoader(ModuleType):
    """Stands under `local_name` in a module's globals until it is first used, and then gives way to the module."""

    def __init__(self, local_name: str, parent_module_globals: dict[str, Any], name: str) -> None:
        super().__init__(name)
        self._local_name, self._holder = local_name, parent_module_globals

    def _load(self) -> ModuleType:
        module = self._holder[self._local_name] = importlib.import_module(self.__name__)
        return module

    def __getattr__(self, item: str) -> Any:
        return getattr(self._load(), item)

    def __dir__(self) -> list[str]:
        return dir(self._load())


def try_evaluate_constant(graph: Graph, output: Tensor) -> Any:
    return fold(output)


def case_helper(
    cond_fn: Any, pred_fn_pairs: Any, default: Any, exclusive: bool, name: str, allow_python_preds: bool = False
) -> Any:
    """`cond_fn` is taken to be `cond`, or a version of it that skips what is known."""
    return (smart_case if allow_python_preds else case)(pred_fn_pairs, default, exclusive, name=name)


def is_in_xla_context(graph: Graph) -> bool:
    """No graph is: compiling leaves no mark on it."""
    return False


def get_traverse_shallow_structure(traverse_fn: Callable[[Any], Any], structure: Any) -> Any:
    """The structure down to where `traverse_fn` says no, with its answers as the leaves."""
    goes_on = traverse_fn(structure)
    if not nest.is_sequence(structure) or goes_on is False:
        if not isinstance(goes_on, bool):
            raise TypeError(f"traverse_fn must give a bool for {structure!r}, not {goes_on!r}")
        return goes_on
    parts = list(nest.children(structure))
    answers = [True] * len(parts) if goes_on is True else nest.children(goes_on)
    below = [answer and get_traverse_shallow_structure(traverse_fn, part) for answer, part in zip(answers, parts)]
    return nest.sequence_like(structure, below)
