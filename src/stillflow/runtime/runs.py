"""One run of a plan: what stateful kernels get as their context."""

from __future__ import annotations

import _signal as signal  # the public module turns each handler into an enum and back, which takes 20 µs a run
import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from stillflow.base.errors import CancelledError, DeadlineExceededError
from stillflow.runtime.float_mode import FloatMode

if TYPE_CHECKING:
    from stillflow.runtime.runner import Runner


class Run:
    """A `with` block around a run. It can be cancelled, can time out, and holds Ctrl-C back during updates."""

    _handler: Any = None  # the program's own for Ctrl-C, while ours stands in
    _interrupted: Any = None
    _shielded = False
    is_abandoned: Callable[[], bool] = bool
    """Says whether nobody is waiting for the results any longer."""
    is_piece = False
    """Its values go on to later runs, as in eager execution and `partial_run`."""
    observer: Any = None
    """If set, `observer(part, tier, started, ended)` is called after each part, with `time.perf_counter` times."""

    def __init__(self, runner: Runner, timeout: float | None = None) -> None:
        self.runner, self.resources, self.observer = runner, runner.resources, runner.observer
        self.deadline = time.monotonic() + timeout if timeout else None
        self.cleanups: list[Callable[[], None]] = []
        self._mode = FloatMode()

    def __enter__(self) -> Run:
        self._mode.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._mode.__exit__()
        for cleanup in self.cleanups:
            cleanup()
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)
            self._deliver()

    def shield(self) -> None:
        """From the first update on, let Ctrl-C take effect only where the run waits, loops or ends."""
        if not self._shielded:
            self._shielded = True
            if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
                self._handler = signal.signal(signal.SIGINT, self._hold)

    def _hold(self, *arguments: Any) -> None:
        self._interrupted = arguments

    def _deliver(self) -> None:
        arguments, self._interrupted = self._interrupted, None
        if arguments is not None:
            self._handler(*arguments)

    def poll(self) -> None:
        """Raise if the run should stop."""
        if self._interrupted is not None:
            self._deliver()
        if self.runner.closed or self.is_abandoned():
            raise CancelledError.of("The run was cancelled: its session was closed.")
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise DeadlineExceededError.of("Timed out waiting for notification that the run has finished.")

    def wait(self, condition: threading.Condition, ready: Callable[[], Any]) -> None:
        """With `condition` held, wait until `ready()`, unless the run should stop first."""
        while not ready():
            self.poll()
            condition.wait(0.05)
            if self.is_abandoned():  # before taking what it has waited for
                self.poll()

    @contextlib.contextmanager
    def calling_python(self) -> Iterator[None]:
        """Run the user's code with the arithmetic that it has outside a run."""
        self._mode.__exit__()
        try:
            yield
        finally:
            self._mode.__enter__()

    def call(self, function: Any, arguments: Sequence[Any]) -> list[Any]:
        """The results of a graph function: anything with `inputs`, `outputs` and `control_outputs`."""
        plan = self.resources.of(
            function, lambda: self.runner.plan(function.outputs, function.inputs, function.control_outputs)
        )
        return plan.run(self, arguments)

    def detached(self) -> Run:
        """A context for work that outlasts this run, such as a prefetching thread. Enter it in that thread."""
        return Run(self.runner)
