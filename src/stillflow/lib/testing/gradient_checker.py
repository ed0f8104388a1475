"""Compares `tf.gradients` with central differences, in the default session."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.flow.gradients import gradients
from stillflow.graph.building import raw
from stillflow.graph.conversion import convert_to_tensor
from stillflow.graph.tensor import Tensor


def _reals(array: Any) -> np.ndarray:
    """A flat view, in which each complex number is two real ones."""
    flat = np.ascontiguousarray(array).reshape(-1)
    return flat.view(flat.real.dtype)


def estimates(
    point: np.ndarray, weights: np.ndarray, value: Callable[[], Any], gradient: Callable[[], Any], delta: float
) -> tuple[np.ndarray, np.ndarray]:
    """The derived and the numeric Jacobian. The two functions read `point` and `weights`, which change in place."""
    inputs, outputs = _reals(point), _reals(weights)
    derived, numeric = np.zeros((2, inputs.size, outputs.size), inputs.dtype)
    for column in range(outputs.size or 1):
        outputs[:] = np.arange(outputs.size) == column
        found = np.asarray(gradient())
        if found.size != point.size or (not outputs.size and found.shape != point.shape):
            which = "The" if outputs.size else "Empty"
            raise ValueError(f"{which} gradient has wrong shape: expected {point.shape}, got {found.shape}.")
        if not outputs.size and found.any():
            raise ValueError("Empty tensor with nonzero gradients")
        derived[:, column : column + 1] = _reals(found)[:, None]
    for row, centre in enumerate(inputs.copy()):
        sides = []
        for step in (delta, -delta):
            inputs[row] = centre + step
            sides.append(_reals(value()).copy())
        inputs[row], numeric[row] = centre, (sides[0] - sides[1]) / (2 * delta)
    return derived, numeric


def _jacobians(x: Any, x_shape: Any, y: Tensor, y_shape: Any, start: Any, delta: float, feed: dict[Any, Any]) -> Any:
    if not all(tensor.dtype.is_floating or tensor.dtype.is_complex for tensor in (x, y)):
        raise AssertionError(f"Gradients cannot be checked between {x.dtype.name} and {y.dtype.name}.")
    if start is None:
        start = np.random.random_sample(x_shape) + (1j * np.random.random_sample(x_shape) if x.dtype.is_complex else 0)
    if list(np.shape(start)) != list(x_shape):
        raise AssertionError(f"x_shape is {x_shape}, but the initial value has shape {np.shape(start)}.")
    point, weights = np.array(start, x.dtype.as_numpy_dtype, order="C"), np.zeros(y_shape, y.dtype.as_numpy_dtype)
    dy = raw.Placeholder(dtype=y.dtype.base_dtype, shape=y_shape)
    (dx,) = gradients(y, x, dy)
    if dx is None:
        raise ValueError(f"{y.name} has no gradient with respect to {x.name}.")
    dx, feed = convert_to_tensor(dx), {**feed, x: point}
    return estimates(point, weights, lambda: y.eval(feed), lambda: dx.eval({**feed, dy: weights}), delta)


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """The derived and the numeric Jacobian, with a row per element of `x`. A list of `x` gives a list of pairs."""
    for target in init_targets or ():
        target.run()
    if not isinstance(x, list):
        return _jacobians(x, x_shape, y, y_shape, x_init_value, delta, extra_feed_dict or {})
    cases = zip(x, x_shape, x_init_value or [None] * len(x))
    return [_jacobians(each, shape, y, y_shape, start, delta, extra_feed_dict or {}) for each, shape, start in cases]


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """The largest difference between the two Jacobians of `compute_gradient`."""
    pairs = compute_gradient(x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict)
    return np.max([np.abs(a - b).max(initial=0) for a, b in (pairs if isinstance(x, list) else [pairs])])
