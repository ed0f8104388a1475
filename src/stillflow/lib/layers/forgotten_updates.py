"""Warns when a model is saved that has been trained without its batch normalisation's updates."""

from __future__ import annotations

from typing import Any

from stillflow.base import notices
from stillflow.graph.keys import GraphKeys
from stillflow.lib.saving import saver


def _have_run(graph: Any, key: str) -> list[bool]:
    return [getattr(item, "op", item)._planned for item in graph.get_collection(key)]


def _check(_: Any, session: Any) -> None:
    updates = _have_run(session.graph, GraphKeys.UPDATE_OPS)
    if updates and not any(updates) and any(_have_run(session.graph, GraphKeys.TRAIN_OP)):
        notices.notice(
            f"this model has been trained, but its {len(updates)} UPDATE_OPS have never run, so the checkpoint's "
            "moving means and variances are still the first ones, as they would be on TensorFlow. Results with "
            "training=False will be poor. Make the train op within "
            "tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)).",
            once="forgotten updates",
        )


def watch() -> None:
    if _check not in saver.SAVE_WATCHERS:
        saver.SAVE_WATCHERS.append(_check)
