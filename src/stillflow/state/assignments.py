"""tf.assign and its kin, which take either kind of variable or a reference tensor."""

from __future__ import annotations

from typing import Any

from stillflow.graph.building import raw
from stillflow.graph.tensor import Tensor, TensorLike


def update(op_type: str, ref: Any, *inputs: Any, name: str | None = None, **attrs: Any) -> Any:
    if isinstance(ref, Tensor) and ref.dtype._is_ref_dtype:
        return getattr(raw, op_type)(ref, *inputs, name=name, **attrs)
    if not hasattr(ref, "_update"):
        raise AttributeError(f"{ref!r} is not a variable, so {op_type} cannot change it.")
    return ref._update(op_type, *inputs, name=name, **attrs)


def assign(ref: Any, value: TensorLike, validate_shape: Any = None, use_locking: Any = None, name: Any = None) -> Any:
    """The variable after it has been set to `value`. Every update is atomic, so `use_locking` has no effect."""
    if isinstance(ref, Tensor) and "assign" in vars(ref):  # a slice of a variable
        return vars(ref)["assign"](value, name=name)
    return update("Assign", ref, value, validate_shape=validate_shape, use_locking=use_locking, name=name)


def assign_add(ref: Any, value: TensorLike, use_locking: Any = None, name: str | None = None) -> Any:
    return update("AssignAdd", ref, value, use_locking=use_locking, name=name)


def assign_sub(ref: Any, value: TensorLike, use_locking: Any = None, name: str | None = None) -> Any:
    return update("AssignSub", ref, value, use_locking=use_locking, name=name)


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    """Add one to the variable and give its value before that, or raise OutOfRangeError at `limit`."""
    if ref.dtype._is_ref_dtype:
        return raw.CountUpTo(ref, limit=limit, name=name)
    return raw.ResourceCountUpTo(ref.handle, limit=limit, T=ref.dtype, name=name)


def is_variable_initialized(variable: Any, name: str | None = None) -> Tensor:
    return (
        raw.IsVariableInitialized(variable, name=name)
        if isinstance(variable, Tensor)
        else variable.is_initialized(name)
    )


def bare_variable(
    shape: Any, dtype: Any, name: str = "Variable", set_shape: bool = True, container: str = "", shared_name: str = ""
) -> Tensor:
    """A variable's node alone: it has no initializer, and is in no collection."""
    shape = shape if set_shape else None
    return raw.VariableV2(shape=shape, dtype=dtype, name=name, container=container, shared_name=shared_name)
