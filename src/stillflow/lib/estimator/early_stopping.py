"""Hooks that end the training on the strength of its evaluations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.base import dtypes, logs
from stillflow.graph.keys import GraphKeys
from stillflow.lib.estimator.results import read_eval_metrics
from stillflow.lib.harness.hooks import SecondOrStepTimer, SessionRunArgs, SessionRunHook, step_tensor
from stillflow.state.assignments import assign
from stillflow.state.initializers import Constant
from stillflow.state.variable_scopes import AUTO_REUSE, get_variable, variable_scope


class _EarlyStopping(SessionRunHook):
    """The chief asks `should_stop_fn` and sets a variable, at which the other workers stop too."""

    def __init__(self, should_stop_fn: Callable[[], bool] | None, timer: SecondOrStepTimer) -> None:
        self._should_stop_fn, self._timer = should_stop_fn, timer

    def begin(self) -> None:
        with variable_scope("signal_early_stopping", reuse=AUTO_REUSE):
            keys = [GraphKeys.GLOBAL_VARIABLES]
            self._signal = get_variable("STOP", [], dtypes.bool, Constant(False), trainable=False, collections=keys)
        self._step, self._raise_signal = step_tensor(self), assign(self._signal, True)

    def before_run(self, run_context: Any) -> SessionRunArgs:
        return SessionRunArgs(self._step if self._should_stop_fn else self._signal)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if self._should_stop_fn is None:
            if run_values.results:
                run_context.request_stop()
        elif self._timer.should_trigger_for_step(run_values.results):
            self._timer.update_last_triggered_step(run_values.results)
            if self._should_stop_fn():
                logs.info("Requesting early stopping at global step %d", run_values.results)
                run_context.session.run(self._raise_signal)
                run_context.request_stop()


def make_early_stopping_hook(
    estimator: Any, should_stop_fn: Callable[[], bool], run_every_secs: Any = 60, run_every_steps: Any = None
) -> SessionRunHook:
    """A hook that asks `should_stop_fn()` every so many seconds or steps."""
    if run_every_secs is not None and run_every_steps is not None:
        raise ValueError("Only one of `run_every_secs` and `run_every_steps` must be set.")
    timer = SecondOrStepTimer(run_every_secs, run_every_steps)
    return _EarlyStopping(should_stop_fn if estimator.config.is_chief else None, timer)


def _watching(estimator: Any, metric: str, folder: Any, min_steps: int, verdict: Any, *period: Any) -> SessionRunHook:
    def should_stop() -> bool:
        history = read_eval_metrics(folder or estimator.eval_dir())
        return verdict([(step, found[metric]) for step, found in history.items() if step >= min_steps])

    return make_early_stopping_hook(estimator, should_stop, *period)


def _has_stalled(history: list[tuple[int, float]], sign: int, patience: int) -> bool:
    best = None
    for step, value in history:
        if best is None or sign * value > sign * best[1]:
            best = step, value
        if step - best[0] >= patience:
            return True
    return False


def stop_if_higher_hook(
    estimator: Any,
    metric_name: str,
    threshold: float,
    eval_dir: Any = None,
    min_steps: int = 0,
    run_every_secs: Any = 60,
    run_every_steps: Any = None,
) -> SessionRunHook:
    """Stops once the metric is above the threshold."""

    def verdict(history: list[tuple[int, float]]) -> bool:
        return any(value > threshold for _, value in history)

    return _watching(estimator, metric_name, eval_dir, min_steps, verdict, run_every_secs, run_every_steps)


def stop_if_lower_hook(
    estimator: Any,
    metric_name: str,
    threshold: float,
    eval_dir: Any = None,
    min_steps: int = 0,
    run_every_secs: Any = 60,
    run_every_steps: Any = None,
) -> SessionRunHook:
    """Stops once the metric is below the threshold."""

    def verdict(history: list[tuple[int, float]]) -> bool:
        return any(value < threshold for _, value in history)

    return _watching(estimator, metric_name, eval_dir, min_steps, verdict, run_every_secs, run_every_steps)


def stop_if_no_increase_hook(
    estimator: Any,
    metric_name: str,
    max_steps_without_increase: int,
    eval_dir: Any = None,
    min_steps: int = 0,
    run_every_secs: Any = 60,
    run_every_steps: Any = None,
) -> SessionRunHook:
    """Stops once the metric has not risen for so many steps."""

    def verdict(history: list[tuple[int, float]]) -> bool:
        return _has_stalled(history, 1, max_steps_without_increase)

    return _watching(estimator, metric_name, eval_dir, min_steps, verdict, run_every_secs, run_every_steps)


def stop_if_no_decrease_hook(
    estimator: Any,
    metric_name: str,
    max_steps_without_decrease: int,
    eval_dir: Any = None,
    min_steps: int = 0,
    run_every_secs: Any = 60,
    run_every_steps: Any = None,
) -> SessionRunHook:
    """Stops once the metric has not fallen for so many steps."""

    def verdict(history: list[tuple[int, float]]) -> bool:
        return _has_stalled(history, -1, max_steps_without_decrease)

    return _watching(estimator, metric_name, eval_dir, min_steps, verdict, run_every_secs, run_every_steps)
