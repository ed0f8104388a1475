"""Activations, initializers, regularizers and constraints that are given to a layer by name."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from stillflow.graph.renames import snake_case
from stillflow.graph.tensor import Tensor
from stillflow.lib.train.clipping import clip_by_value
from stillflow.ops import elementwise
from stillflow.ops.activations import elu, relu, selu, softplus, softsign
from stillflow.ops.arithmetic import add, multiply
from stillflow.ops.elementwise import exp, sigmoid, square, tanh
from stillflow.ops.reductions import reduce_sum
from stillflow.ops.softmax import softmax
from stillflow.state import initializers


def linear(x: Any) -> Any:
    return x


def hard_sigmoid(x: Tensor) -> Tensor:
    return clip_by_value(add(multiply(x, 0.2), 0.5), 0.0, 1.0)


def _penalty(l1: float, l2: float) -> Callable[[Any], Tensor]:
    def penalty(x: Any) -> Any:
        parts = ((l1, elementwise.abs), (l2, square))
        return sum((scale * reduce_sum(measure(x)) for scale, measure in parts if scale), 0.0)

    return penalty


ACTIVATIONS: dict[str, Any] = {
    f.__name__: f for f in (linear, hard_sigmoid, elu, relu, selu, sigmoid, softmax, softplus, softsign, tanh)
}
ACTIVATIONS["exponential"] = exp
INITIALIZERS: dict[str, Any] = {
    "zeros": initializers.Zeros,
    "ones": initializers.Ones,
    "constant": initializers.Constant,
    "random_uniform": functools.partial(initializers.RandomUniform, -0.05, 0.05),
    "random_normal": functools.partial(initializers.RandomNormal, stddev=0.05),
    "truncated_normal": functools.partial(initializers.TruncatedNormal, stddev=0.05),
    "orthogonal": initializers.Orthogonal,
    "identity": initializers.Identity,
    "variance_scaling": initializers.VarianceScaling,
    "glorot_uniform": initializers.GlorotUniform,
    "glorot_normal": initializers.GlorotNormal,
    "he_normal": initializers.he_normal,
    "he_uniform": initializers.he_uniform,
    "lecun_normal": initializers.lecun_normal,
    "lecun_uniform": initializers.lecun_uniform,
}
INITIALIZERS |= {
    old: INITIALIZERS[new]
    for old, new in {"zero": "zeros", "one": "ones", "uniform": "random_uniform", "normal": "random_normal"}.items()
}
REGULARIZERS: dict[str, Any] = {
    "l1": lambda: _penalty(0.01, 0),
    "l2": lambda: _penalty(0, 0.01),
    "l1_l2": lambda: _penalty(0.01, 0.01),
}
CONSTRAINTS: dict[str, Any] = {}


def _entry(kind: str, table: dict[str, Any], name: Any) -> Any:
    if not isinstance(name, str):
        raise ValueError(f"Could not interpret {name!r} as {kind}: it is neither a name nor callable.")
    if (found := table.get(name) or table.get(snake_case(name))) is None:
        raise ValueError(f"Unknown {kind}: {name}. Pass a callable{f', or one of {sorted(table)}' if table else ''}.")
    return found


def _made(kind: str, table: dict[str, Any], identifier: Any) -> Any:
    if identifier is None or callable(identifier):
        return identifier
    if isinstance(identifier, dict):
        return _entry(kind, table, identifier["class_name"])(**identifier["config"])
    return _entry(kind, table, identifier)()


def activation(identifier: Any) -> Any:
    if identifier is None:
        return linear
    return identifier if callable(identifier) else _entry("activation", ACTIVATIONS, identifier)


def initializer(identifier: Any) -> Any:
    return _made("initializer", INITIALIZERS, identifier)


def regularizer(identifier: Any) -> Any:
    return _made("regularizer", REGULARIZERS, identifier)


def constraint(identifier: Any) -> Any:
    return _made("constraint", CONSTRAINTS, identifier)


def described(thing: Any) -> Any:
    """What stands for one of these in a layer's config."""
    if hasattr(thing, "get_config") and not isinstance(thing, type):
        return {"class_name": type(thing).__name__, "config": thing.get_config()}
    return getattr(thing, "__name__", thing)
