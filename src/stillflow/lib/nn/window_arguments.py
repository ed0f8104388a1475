"""The many ways in which strides, window sizes, paddings and data formats can be given."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillflow.graph.authoring import Tensor

_FORMATS = {1: ("NWC", "NCW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


def is_channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def checked_format(data_format: str | None, spatial: int) -> str:
    if spatial not in _FORMATS:
        raise ValueError(f"The input must have 1, 2 or 3 spatial dimensions, not {spatial}.")
    if data_format is not None and data_format not in _FORMATS[spatial]:
        raise ValueError(f"data_format must be one of {_FORMATS[spatial]} for this input, not {data_format!r}.")
    return data_format or _FORMATS[spatial][0]


def per_axis(value: Any, spatial: int, data_format: str | None, what: str) -> list[Any]:
    """A value for every axis, from None, one value, one per spatial axis, or one for every axis."""
    values = [1] if value is None else list(value) if hasattr(value, "__len__") and np.ndim(value) else [value]
    if len(values) == spatial + 2:
        return values
    if len(values) not in (1, spatial):
        raise ValueError(f"{what} should be of length 1, {spatial} or {spatial + 2} but was {len(values)}")
    values = values * spatial if len(values) == 1 else values
    return [1, 1, *values] if is_channels_first(data_format) else [1, *values, 1]


def padding_attrs(padding: Any) -> dict[str, Any]:
    """From SAME, VALID, or a pair for every axis."""
    if not isinstance(padding, list | tuple):
        if padding == "EXPLICIT":
            raise ValueError("For explicit padding, give the list of pairs itself.")
        return {"padding": padding}
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in padding):
        raise ValueError(f"When padding is a list, each of its elements must be a pair: {padding}")
    return {"padding": "EXPLICIT", "explicit_paddings": [width for pair in padding for width in pair]}


def strides_and_rates(spatial: int, strides: Any, rates: Any) -> tuple[list[int], list[int]]:
    """One of each per spatial axis."""
    found = []
    for what, given in (("dilation_rate", rates), ("strides", strides)):
        values = [1] * spatial if given is None else [int(value) for value in given]
        if len(values) != spatial or min(values) < 1:
            raise ValueError(f"{what} must be {spatial} positive numbers, not {given}")
        found.append(values)
    if all(max(values) > 1 for values in found):
        raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")
    return found[1], found[0]


class Flat:
    """Treats sequences as images that are one pixel high."""

    def __init__(self, data_format: str | None) -> None:
        if data_format not in (None, "NHWC", "NWC", "NCHW", "NCW"):
            raise ValueError(f"data_format must be NWC or NCW, not {data_format!r}.")
        self.data_format, self.axis = ("NCHW", 2) if is_channels_first(data_format) else ("NHWC", 1)

    def per_axis(self, value: Any, what: str) -> list[Any]:
        return [1, *per_axis(value, 1, self.data_format, what)]


def spatial_rank(x: Tensor, *others: Tensor) -> int:
    ranks = [tensor.shape.ndims for tensor in (x, *others) if tensor.shape.ndims is not None]
    if not ranks or not 3 <= ranks[0] <= 5:
        raise ValueError(f"Input tensor must be of rank 3, 4 or 5 but was {ranks[0] if ranks else 'unknown'}: {x}")
    return ranks[0] - 2
