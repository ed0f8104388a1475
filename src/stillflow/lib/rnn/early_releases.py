"""How cells behaved in early releases of TensorFlow."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

from stillflow.base import releases
from stillflow.state.variable_scopes import get_variable_scope


def _unused_copy(cell: Any, attributes: dict[str, Any]) -> Any:
    twin = object.__new__(type(cell))
    vars(twin).update(
        {key: copy.copy(value) if type(value) in (list, dict, set) else value for key, value in attributes.items()}
    )
    return twin


def cell_for_scope(cell: Any, scope: Any) -> Any:
    """The cell itself. But until 1.1 a cell held no weights, so each variable scope that called it got its own.

    1.1 itself refused such a call, so a program that makes one and is no later than 1.1 is earlier.
    """
    place = (get_variable_scope().name, getattr(scope, "name", scope))
    if "_first_place" not in vars(cell):
        cell._before_use, cell._first_place, cell._twins = vars(_unused_copy(cell, vars(cell))), place, {}
    if place == cell._first_place or not releases.before((1, 2), "a cell has separate weights in each scope"):
        return cell
    if place not in cell._twins:
        cell._twins[place] = _unused_copy(cell, cell._before_use)
    return cell._twins[place]


def taking_old_arguments(input_size_at: int | None) -> Callable[[Any], Any]:
    """For a cell's `__init__`. Until 1.2 it took `input_size`, unused; until 0.11 a state was one matrix."""

    def decorate(initialize: Callable[..., None]) -> Callable[..., None]:
        names = list(inspect.signature(initialize).parameters)[1:]

        @functools.wraps(initialize)
        def initializing(self: Any, *arguments: Any, **options: Any) -> None:
            if input_size_at is not None:
                options.pop("input_size", None)
                is_size = len(arguments) > input_size_at and type(arguments[input_size_at]) in (int, type(None))
                if is_size and releases.before((1, 2), "a cell takes `input_size`"):
                    arguments = arguments[:input_size_at] + arguments[input_size_at + 1 :]
            is_left_out = "state_is_tuple" in names[len(arguments) :] and "state_is_tuple" not in options
            if is_left_out and releases.before((0, 11), "a cell's state is one matrix"):
                options["state_is_tuple"] = False
            initialize(self, *arguments, **options)

        initializing.__signature__ = inspect.signature(initialize)  # type: ignore[attr-defined]
        return initializing

    return decorate
