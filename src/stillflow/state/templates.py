"""Templates: functions that make their variables on the first call and share them on later ones."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from stillflow.graph.defaults import executing_eagerly, get_collection, get_collection_ref, get_default_graph
from stillflow.graph.keys import GraphKeys
from stillflow.state.variable_scopes import VariableScope, pure_variable_scope, unique_scope_name, variable_scope
from stillflow.state.variable_store import EagerVariableStore


class Template:
    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool = False,
        unique_name: str | None = None,
        custom_getter: Any = None,
    ) -> None:
        if name is None:
            raise ValueError("A template's name cannot be None.")
        self._name, self._func, self._unique_name, self._custom_getter = name, func, unique_name, custom_getter
        self._variable_scope: VariableScope | None = None
        self._eager_store = EagerVariableStore(get_default_graph()._scopes.variable_store)
        self._first_call, self._variables_created = True, False
        if create_scope_now:
            with pure_variable_scope(unique_name or unique_scope_name(name), custom_getter=custom_getter) as scope:
                self._variable_scope = scope

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._variable_scope is not None:
            block = variable_scope(self._variable_scope, reuse=not self._first_call)
        else:
            block = variable_scope(self._unique_name, self._name, custom_getter=self._custom_getter)
        with block as scope, self._eager_store.as_default():
            self._variable_scope = self._variable_scope or scope
            return (self._call_first if self._first_call else self._call_again)(*args, **kwargs)

    def _call_first(self, /, *args: Any, **kwargs: Any) -> Any:
        self._first_call = False  # already, in case the function calls its own template
        try:
            result = self._func(*args, **kwargs)
        except BaseException:
            self._first_call = True
            raise
        self._variables_created = True
        return result

    def _call_again(self, /, *args: Any, **kwargs: Any) -> Any:
        trainable = get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
        count, result = len(trainable), self._func(*args, **kwargs)
        if self._variables_created and len(trainable) > count:
            raise ValueError(
                f"A later call of the template {self._name!r} made trainable variables of its own: "
                f"{trainable[count:]}. Only those from tf.get_variable are shared."
            )
        return result

    @property
    def name(self) -> str:
        return self._name

    @property
    def func(self) -> Callable[..., Any]:
        return self._func

    @property
    def variable_scope(self) -> VariableScope | None:
        return self._variable_scope

    var_scope = variable_scope

    @property
    def variable_scope_name(self) -> str | None:
        name = None if self._variable_scope is None else self._variable_scope.name
        return name and name.removesuffix("/") + "/"

    def _own(self, key: str) -> list[Any]:
        return get_collection(key, self.variable_scope_name) if self._variables_created else []

    @property
    def global_variables(self) -> list[Any]:
        return self._own(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Any]:
        return self._own(GraphKeys.LOCAL_VARIABLES)

    @property
    def trainable_variables(self) -> list[Any]:
        return self._own(GraphKeys.TRAINABLE_VARIABLES)

    @property
    def non_trainable_variables(self) -> list[Any]:
        trainable = set(self.trainable_variables)
        return [variable for variable in self.global_variables if variable not in trainable]

    @property
    def variables(self) -> list[Any]:
        return self.global_variables + self.local_variables

    weights, trainable_weights, non_trainable_weights = variables, trainable_variables, non_trainable_variables


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Template:
    """`func_` in a variable scope of its own, which opens at the first call or, with `create_scope_now_`, here."""
    if unique_name_ is not None and executing_eagerly():
        raise ValueError(
            "unique_name_ cannot be used when eager execution is enabled: templates share nothing by name."
        )
    function = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, function, create_scope_now_, unique_name_, custom_getter_)


def make_template_internal(*args: Any, create_graph_function_: bool = False, **kwargs: Any) -> Template:
    """`make_template`. The function runs as Python at each call, so `create_graph_function_` has no effect."""
    return make_template(*args, **kwargs)
