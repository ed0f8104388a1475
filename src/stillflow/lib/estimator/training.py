"""`train_and_evaluate`."""

from __future__ import annotations

import collections
import os
import time
from typing import Any

from stillflow.base import logs
from stillflow.cluster.servers import Server
from stillflow.formats.state_files import checkpoints_iterator
from stillflow.lib.estimator.estimator import Estimator
from stillflow.lib.estimator.exporting import Exporter
from stillflow.lib.estimator.specs import checked_hooks
from stillflow.lib.harness.hooks import SecondOrStepTimer
from stillflow.lib.harness.writing_hooks import CheckpointSaverListener


def _check_spec(input_fn: Any, steps: int | None) -> None:
    if not callable(input_fn):
        raise TypeError(f"input_fn must be callable, not {input_fn!r}")
    if steps is not None and steps <= 0:
        raise ValueError(f"The number of steps must be None or above 0, not {steps}")


class TrainSpec(collections.namedtuple("TrainSpec", "input_fn max_steps hooks")):
    """How `train_and_evaluate` trains."""

    def __new__(cls, input_fn: Any, max_steps: int | None = None, hooks: Any = None) -> Any:
        _check_spec(input_fn, max_steps)
        return super().__new__(cls, input_fn, max_steps, checked_hooks(hooks))


class EvalSpec(
    collections.namedtuple("EvalSpec", "input_fn steps name hooks exporters start_delay_secs throttle_secs")
):
    """How `train_and_evaluate` evaluates: at new checkpoints, but at most once in `throttle_secs`."""

    def __new__(
        cls,
        input_fn: Any,
        steps: int | None = 100,
        name: str | None = None,
        hooks: Any = None,
        exporters: Any = None,
        start_delay_secs: float = 120,
        throttle_secs: float = 600,
    ) -> Any:
        _check_spec(input_fn, steps)
        exporters = (exporters,) if isinstance(exporters, Exporter) else tuple(exporters or ())
        if not all(isinstance(each, Exporter) for each in exporters):
            raise TypeError(f"exporters must be an Exporter or several, not {exporters!r}")
        if len({each.name for each in exporters if each.name}) < len(exporters):
            raise ValueError("Each exporter must have a name of its own.")
        if min(start_delay_secs, throttle_secs) < 0:
            raise ValueError("start_delay_secs and throttle_secs cannot be negative.")
        return super().__new__(
            cls, input_fn, steps, name, checked_hooks(hooks), exporters, start_delay_secs, throttle_secs
        )


class _Evaluator(CheckpointSaverListener):
    """Evaluates and exports the latest checkpoint. As a listener, it does so whenever that is due."""

    def __init__(self, estimator: Estimator, spec: EvalSpec, max_steps: int | None) -> None:
        self._estimator, self._spec, self._max_steps = estimator, spec, max_steps
        self._timer, self._has_started = SecondOrStepTimer(spec.throttle_secs), False
        self.outcome: tuple[Any, Any] = None, None

    def evaluate(self, path: str | None) -> bool:
        """Whether this was the last checkpoint of the training."""
        spec, estimator = self._spec, self._estimator
        metrics = estimator.evaluate(
            input_fn=spec.input_fn, steps=spec.steps, hooks=spec.hooks, checkpoint_path=path, name=spec.name
        )
        is_final = bool(self._max_steps and metrics["global_step"] >= self._max_steps)
        common = {
            "estimator": estimator,
            "checkpoint_path": path,
            "eval_result": metrics,
            "is_the_final_export": is_final,
        }
        folder = os.path.join(estimator.model_dir, "export")
        self.outcome = (
            metrics,
            [each.export(export_path=os.path.join(folder, each.name), **common) for each in spec.exporters],
        )
        return is_final

    def _evaluate_at(self, step: int) -> None:
        self._timer.update_last_triggered_step(step)
        self.evaluate(self._estimator.latest_checkpoint())

    def after_save(self, session: Any, global_step_value: int) -> None:
        if self._has_started and self._timer.should_trigger_for_step(global_step_value):
            self._evaluate_at(global_step_value)
        elif self._has_started:
            logs.info("Skip the current checkpoint eval due to throttle secs (%s secs).", self._spec.throttle_secs)
        self._has_started = True  # the first checkpoint is that of the model before training

    def end(self, session: Any, global_step_value: int) -> None:
        if global_step_value != self._timer.last_triggered_step():
            self._evaluate_at(global_step_value)


def join_cluster(config: Any) -> None:
    """Start this task's server. A ps task then serves for ever, and each worker waits its turn to start."""
    server = Server(config.cluster_spec, config.task_type, config.task_id, config.protocol, config.session_config)
    if config.task_type == "ps":
        server.join()
    elif config.task_type == "worker":
        longest = config.experimental_max_worker_delay_secs
        time.sleep(min(60 if longest is None else longest, 5 * (config.task_id + 1)))


def train_and_evaluate(estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec) -> tuple[Any, Any] | None:
    """Do this task's share of the training and evaluation. Alone, it gives the last metrics and exports."""
    for value, kind in ((estimator, Estimator), (train_spec, TrainSpec), (eval_spec, EvalSpec)):
        if not isinstance(value, kind):
            raise TypeError(f"Expected a tf.estimator.{kind.__name__}, not {value!r}.")
    config, evaluator = estimator.config, _Evaluator(estimator, eval_spec, train_spec.max_steps)
    if config.task_type == "evaluator":
        time.sleep(eval_spec.start_delay_secs)
        any(map(evaluator.evaluate, checkpoints_iterator(estimator.model_dir, eval_spec.throttle_secs)))
        return None
    if config._jobs:
        join_cluster(config)
    evaluates = not config._jobs or config.task_type == "master"
    estimator.train(
        input_fn=train_spec.input_fn,
        hooks=train_spec.hooks,
        max_steps=train_spec.max_steps,
        saving_listeners=[evaluator] * evaluates,
    )
    return None if config._jobs else evaluator.outcome
