"""A function for any op, with the parameters of TensorFlow's generated wrappers: `gen_math_ops.mat_mul`."""

from __future__ import annotations

import functools
import inspect
import keyword
from collections.abc import Callable
from typing import Any

from stillflow.base import nest
from stillflow.graph.building import raw
from stillflow.graph.defaults import get_default_graph
from stillflow.graph.registry import OPS
from stillflow.graph.renames import snake_case
from stillflow.graph.schema import REQUIRED

_RESPELLED = {
    "ExpandDims": {"dim": "axis"},
    "Select": {"t": "x", "e": "y"},
    "Split": {"split_dim": "axis"},
    "SplitV": {"split_dim": "axis"},
    "Squeeze": {"squeeze_dims": "axis"},
    "Where": {"input": "condition"},
}


@functools.cache
def wrapper(op_type: str) -> Callable[..., Any]:
    """Inputs come first, then the attributes that must be given, then the others, then `name`."""
    schema, kind = OPS[op_type].schema(), inspect.Parameter.POSITIONAL_OR_KEYWORD
    attrs = [attr for attr in schema.attrs.values() if attr.name not in schema.inferred]
    required = [arg.name for arg in schema.inputs] + [attr.name for attr in attrs if attr.default is REQUIRED]
    optional = {attr.name: attr.default for attr in attrs if attr.default is not REQUIRED} | {"name": None}
    # Python's keywords get an underscore in front.
    spelled = {name: f"_{name}" if keyword.iskeyword(name) else name for name in (*required, *optional)}
    spelled |= _RESPELLED.get(op_type, {})
    if "reduction_indices" in spelled:
        spelled["reduction_indices"] = "axis"
    parameters = [inspect.Parameter(spelled[name], kind) for name in required]
    signature = inspect.Signature(
        parameters + [inspect.Parameter(spelled[k], kind, default=v) for k, v in optional.items()]
    )

    def build(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs).arguments
        given = {name: bound[word] for name, word in spelled.items() if word in bound}
        functions = [given[attr.name] for attr in attrs if "func" in attr.kind and attr.name in given]
        for function in nest.flatten(functions):
            if hasattr(function, "add_to_graph"):
                function.add_to_graph(get_default_graph())
        return raw.build(OPS[op_type], *[given.pop(arg.name) for arg in schema.inputs], **given)

    build.__name__, build.__signature__ = snake_case(op_type), signature  # type: ignore[attr-defined]
    return build


def wrapper_named(function_name: str) -> Callable[..., Any] | None:
    wanted = function_name.replace("_", "").lower()
    return next((wrapper(op_type) for op_type in OPS if op_type.replace("_", "").lower() == wanted), None)
