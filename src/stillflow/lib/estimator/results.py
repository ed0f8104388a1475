"""What an Estimator hands back: evaluations, kept in event files, and predictions."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from stillflow import proto
from stillflow.base import files, logs
from stillflow.base.tensor_proto import make_tensor_proto
from stillflow.formats.events import summary_iterator
from stillflow.lib.summaries.writers import FileWriterCache


def write(folder: str, metrics: dict[str, Any], checkpoint: Any) -> None:
    """Log an evaluation, and add it to the folder's event file."""
    step, summary = metrics["global_step"], proto.Summary()
    shown = ", ".join(f"{key} = {value!s}" for key, value in sorted(metrics.items()) if not isinstance(value, bytes))
    logs.info("Saving dict for global step %d: %s", step, shown)
    for key, value in metrics.items():
        if isinstance(value, bytes):
            with contextlib.suppress(DecodeError):  # a string that is no summary has no place in the file
                for number, entry in enumerate(proto.Summary.FromString(value).value):
                    entry.tag = f"{key}/{number}"
                    summary.value.append(entry)
        elif isinstance(value, np.ndarray):
            summary.value.add(tag=key, node_name=key, tensor=make_tensor_proto(value))
        elif isinstance(value, np.floating | np.integer) and key != "global_step":
            summary.value.add(tag=key, simple_value=float(value))
    if checkpoint:
        summary.value.add(tag="checkpoint_path", tensor=make_tensor_proto(files.as_path(checkpoint)))
    writer = FileWriterCache.get(folder)
    writer.add_summary(summary, step)
    writer.flush()


def read_matching(pattern: str) -> dict[int, dict[str, float]]:
    found: dict[int, dict[str, float]] = {}
    for path in files.glob(pattern):
        for event in summary_iterator(path):
            if numbers := {
                each.tag: each.simple_value for each in event.summary.value if each.HasField("simple_value")
            }:
                found.setdefault(event.step, {}).update(numbers)
    return dict(sorted(found.items()))


def read_eval_metrics(eval_dir: Any) -> dict[int, dict[str, float]]:
    """The numbers of each evaluation in a folder, in the order of their steps."""
    return read_matching(os.path.join(eval_dir, "events.out.tfevents.*"))


def chosen(predictions: Any, keys: Any) -> Any:
    if not keys:
        return predictions
    if not isinstance(predictions, dict):
        raise ValueError("predict_keys needs predictions that are a dict.")
    if not (found := {key: value for key, value in predictions.items() if key in keys}):
        raise ValueError(f"None of the predict_keys {keys} is among the predictions, {list(predictions)}.")
    return found


def examples_of(batch: Any) -> Iterable[Any]:
    if not isinstance(batch, dict):
        return batch
    sizes = {key: np.shape(value)[:1] for key, value in batch.items()}
    if len(set(sizes.values())) > 1 or () in sizes.values():
        raise ValueError(f"Batch length of predictions should be same, not {sizes}. Pass yield_single_examples=False.")
    return (dict(zip(batch, row)) for row in zip(*batch.values()))
