"""Small functions that libraries take from inside TensorFlow, and the switches between its two generations."""

from __future__ import annotations

import contextlib
import datetime
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from stillflow.base import dtypes, nest, shapes
from stillflow.flow.conds import cond, smart_cond as cond_unless_known
from stillflow.graph.conversion import convert
from stillflow.graph.operation import Operation, op_def
from stillflow.graph.registry import OPS
from stillflow.graph.tensor import Tensor
from stillflow.session.eager import disable_eager_execution
from stillflow.state.sequences import map_fn
from stillflow.state.variables import Variable, disable_resource_variables

uid = itertools.count().__next__
_horizons = [datetime.date(2019, 8, 21)]


def internal_convert_to_tensor(
    value: Any,
    dtype: Any = None,
    name: str | None = None,
    as_ref: bool = False,
    preferred_dtype: Any = None,
    ctx: Any = None,
    accepted_result_types: Any = (Tensor,),
) -> Any:
    if isinstance(value, accepted_result_types) and not isinstance(value, Tensor):
        return value
    return convert(value, dtype and dtypes.as_dtype(dtype), name, preferred_dtype, as_ref)


def as_graph_element(obj: Any) -> Any:
    return obj._as_graph_element() if callable(getattr(obj, "_as_graph_element", None)) else None


def smart_cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None) -> Any:
    return (cond if isinstance(pred, Variable) else cond_unless_known)(pred, true_fn, false_fn, name=name)


def unknown_shapes(op: Operation) -> list[shapes.TensorShape]:
    return [shapes.TensorShape(None) for _ in op.outputs]


def bfloat16_type() -> type:
    return dtypes.bfloat16.numpy.type


def get_registered_ops() -> dict[str, Any]:
    return {name: op_def(kind) for name, kind in OPS.items()}


def variable_to_proto(v: Variable, export_scope: str | None = None) -> Any:
    return v.to_proto(export_scope)


def containing_xla_context(ctxt: Any) -> None:
    """No cond or loop is ever in one: compiling leaves no mark on a graph."""


def skips_summaries() -> bool:
    """Every replica may make summaries: the strategy itself keeps those of the first."""
    return False


def vectorized_map(fn: Callable[[Any], Any], elems: Any) -> Any:
    """`fn` on each slice along the first axis, stacked. It is a loop; `fn` is also built once for its types."""
    elems = nest.map_structure(convert, elems)
    sample = fn(nest.map_structure(lambda x: x[0], elems))
    return map_fn(fn, elems, nest.map_structure(lambda y: convert(y).dtype, sample))


def is_tensorflow_2() -> bool:
    return False


control_flow_v2_enabled = is_tensorflow_2


def disable_control_flow_v2() -> None:
    """TensorFlow 2's control flow, tensor equality and shapes are never on, so there is nothing to turn off."""


disable_tensor_equality = disable_v2_tensorshape = disable_control_flow_v2


def disable_v2_behavior() -> None:
    disable_eager_execution()
    disable_resource_variables()


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Whether the date is before 1.15's horizon. Our own ops do not depend on it."""
    return _horizons[-1] > datetime.date(year, month, day)


@contextlib.contextmanager
def forward_compatibility_horizon(year: int, month: int, day: int) -> Iterator[None]:
    _horizons.append(datetime.date(year, month, day))
    try:
        yield
    finally:
        _horizons.pop()


def do_not_convert(func: Any = None) -> Any:
    """A decorator that leaves a function as it is, as everything here does."""
    return do_not_convert if func is None else func


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """It has no effect."""
