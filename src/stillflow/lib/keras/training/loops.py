"""The loops of `fit`, `evaluate` and `predict`."""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import Any

import numpy as np

from stillflow.base import notices
from stillflow.lib.keras.training.batches import Data, Source
from stillflow.lib.keras.training.callbacks import BaseLogger, CallbackList, History, ProgbarLogger


def _announce(model: Any, callbacks: CallbackList, source: Source, names: list[str], **more: Any) -> None:
    for callback in callbacks:
        if isinstance(callback, BaseLogger | ProgbarLogger):
            callback.stateful_metrics = set(model.metrics_names[1:])
    callbacks.set_model(model)
    sizes = {"batch_size": source.batch_size, "steps": source.steps, "samples": source.samples or source.steps}
    callbacks.set_params({**sizes, "epochs": 1, "do_validation": False, "metrics": names, **more})


def _bar(model: Any, source: Source, names: list[str], **more: Any) -> ProgbarLogger:
    bar = ProgbarLogger("steps" if source.samples is None else "samples")
    _announce(model, CallbackList([bar]), source, names, **more)
    return bar


def _batches(
    model: Any, mode: str, source: Source, callbacks: Any, bar: ProgbarLogger, step: Callable[[Data], list[Any]]
) -> list[tuple[int, list[Any]]]:
    """One pass. Gives each batch's size and results."""
    begin, end = (getattr(callbacks, f"on_{mode}_batch_{moment}") for moment in ("begin", "end"))
    results = []
    for number, batch in enumerate(source.epoch()):
        logs: Any = {"batch": number, "size": 1 if source.kind == "tensors" else batch.size}
        begin(number, logs)
        results.append((logs["size"], values := step(batch)))
        logs.update({"outputs": values} if mode == "predict" else zip(model.metrics_names, values))
        end(number, logs)
        bar.on_batch_end(number, logs)
        if mode == "train" and model.stop_training:
            return results
    if source.steps is not None and len(results) < source.steps:
        notices.notice(f"the data ran out after {len(results)} of {source.steps} steps. A dataset may need `repeat()`.")
        model.stop_training |= mode == "train"
    if not results and mode != "train":
        raise ValueError(f"There is no data to {mode} on.")
    return results


def _summed_up(source: Source, results: list[tuple[int, list[Any]]]) -> list[Any]:
    """The mean loss, and the metrics' last values. TF: the batches of a generator count alike, whatever their sizes."""
    sizes = [size if source.kind == "arrays" else 1 for size, _ in results]
    total = np.dot([np.float64(values[0]) for _, values in results], sizes)
    return [total / (sum(sizes) - source.excess), *results[-1][1][1:]]  # TF: 2.5 steps are three, divided by 2.5


def test(model: Any, source: Source, callbacks: Any, verbose: int) -> list[Any]:
    if not isinstance(callbacks, CallbackList):
        _announce(model, callbacks := CallbackList(callbacks), source, model.metrics_names, verbose=verbose)
    bar = _bar(model, source, model.metrics_names, verbose=verbose)
    model.reset_metrics()
    callbacks.on_test_begin({})
    bar.on_epoch_begin(0)
    values = _summed_up(
        source, _batches(model, "test", source, callbacks, bar, lambda x: model._compiled_steps.run(x, False))
    )
    bar.on_epoch_end(0, dict(zip(model.metrics_names, values)))
    callbacks.on_test_end({})
    return values


def predict(model: Any, source: Source, callbacks: Any, verbose: int) -> list[Any]:
    _announce(model, callbacks := CallbackList(callbacks), source, [], verbose=verbose)
    bar = _bar(model, source, [], verbose=verbose)
    if model._has_measured:  # TF: this resets them too, which shows in a later `train_on_batch`
        model.reset_metrics()
    callbacks.on_predict_begin({})
    bar.on_epoch_begin(0)
    results = _batches(model, "predict", source, callbacks, bar, model._predict_step)
    bar.on_epoch_end(0)
    callbacks.on_predict_end({})
    return [np.concatenate([np.atleast_1d(x) for x in parts]) for parts in zip(*(values for _, values in results))]


def train(
    model: Any, source: Source, validation: Source | None, epochs: range, frequency: Any, callbacks: Any, verbose: int
) -> History:
    if not isinstance(frequency, Container) and frequency < 1:
        raise ValueError(f"`validation_freq` must be at least 1, not {frequency}.")
    model.history, model.stop_training = History(), False
    names = model.metrics_names + [f"val_{name}" for name in model.metrics_names if validation]
    settings = {"epochs": epochs.stop, "do_validation": validation is not None}
    callbacks = CallbackList([BaseLogger(), *(callbacks or ()), model.history])
    _announce(model, callbacks, source, names, verbose=verbose, **settings)
    bar = _bar(model, source, names, verbose=verbose, **settings)
    if verbose and source.kind != "generator" and (source.samples or source.steps):
        counts = [f"{x.samples} samples" if x.samples else f"{x.steps} steps" for x in (source, validation) if x]
        print("Train on " + ", validate on ".join(counts))
    callbacks.on_train_begin({})
    for epoch in epochs:
        if model.stop_training:
            break
        logs: dict[str, Any] = {}
        model.reset_metrics()
        callbacks.on_epoch_begin(epoch, logs)
        bar.on_epoch_begin(epoch)
        if not (
            results := _batches(model, "train", source, callbacks, bar, lambda x: model._compiled_steps.run(x, True))
        ):
            break
        logs.update(zip(model.metrics_names, _summed_up(source, results)))
        is_due = epoch + 1 in frequency if isinstance(frequency, Container) else (epoch + 1) % frequency == 0
        if validation and is_due and not model.stop_training:
            values = test(model, validation, callbacks, 0)
            logs.update((f"val_{name}", value) for name, value in zip(model.metrics_names, values))
        callbacks.on_epoch_end(epoch, logs)
        bar.on_epoch_end(epoch, logs)
    callbacks.on_train_end({})
    return model.history
