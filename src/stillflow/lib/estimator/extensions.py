"""Estimators that add to another, and the parsing specifications of the canned ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.base import dtypes
from stillflow.lib.columns.dense import numeric_column
from stillflow.lib.columns.layers import make_parse_example_spec
from stillflow.lib.estimator.estimator import Estimator
from stillflow.lib.estimator.specs import call_with, parameters_of
from stillflow.lib.features import FixedLenFeature
from stillflow.lib.train.modes import ModeKeys


def add_metrics(estimator: Estimator, metric_fn: Callable[..., dict[str, Any]]) -> Estimator:
    """An Estimator that also evaluates the metrics of `metric_fn(features, labels, predictions, config)`."""
    if unknown := set(parameters_of(metric_fn)) - {"features", "labels", "predictions", "config"}:
        raise ValueError(f"metric_fn has arguments that cannot be filled: {sorted(unknown)}")

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> Any:
        spec = estimator.model_fn(features, labels, mode, config)
        if mode != ModeKeys.EVAL:
            return spec
        more = call_with(metric_fn, features=features, labels=labels, predictions=spec.predictions, config=config)
        return spec._replace(eval_metric_ops={**spec.eval_metric_ops, **more})

    return Estimator(model_fn, estimator.model_dir, estimator.config, warm_start_from=estimator._warm_start_settings)


def regressor_parse_example_spec(
    feature_columns: Any,
    label_key: str,
    label_dtype: Any = dtypes.float32,
    label_default: Any = None,
    label_dimension: int = 1,
    weight_column: Any = None,
) -> dict[str, Any]:
    """`make_parse_example_spec`, with the label and the weight."""
    spec = make_parse_example_spec(feature_columns)
    weight = numeric_column(weight_column) if isinstance(weight_column, str) else weight_column
    more = {label_key: FixedLenFeature((label_dimension,), label_dtype, label_default)}
    more |= {} if weight is None else weight.parse_example_spec
    if taken := spec.keys() & more.keys():
        raise ValueError(f"The label and the weight cannot be features too: {sorted(taken)}")
    return spec | more


def classifier_parse_example_spec(
    feature_columns: Any,
    label_key: str,
    label_dtype: Any = dtypes.int64,
    label_default: Any = None,
    weight_column: Any = None,
) -> dict[str, Any]:
    """`make_parse_example_spec`, with the label and the weight."""
    return regressor_parse_example_spec(feature_columns, label_key, label_dtype, label_default, 1, weight_column)
