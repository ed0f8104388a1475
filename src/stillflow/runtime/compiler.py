"""The thread that traces and compiles, and the executables that this process already has."""

from __future__ import annotations

import atexit
import collections
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

from stillflow.runtime import float_mode

_MOST_EXECUTABLES = 512


class UntraceableError(Exception):
    """The step at `place` cannot be compiled as things stand."""

    def __init__(self, place: int, reason: str) -> None:
        super().__init__(reason)
        self.place = place


class Job:
    seconds = 0.0

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build: Any = build
        self._done = threading.Event()
        self._outcome: tuple[Any, Exception | None] = (None, None)

    def run(self) -> None:
        started = time.perf_counter()
        try:
            self._outcome = self._build(), None
        except Exception as error:
            self._outcome = None, error
        finally:
            self._build, self.seconds = None, time.perf_counter() - started
            self._done.set()

    def result(self) -> tuple[Any, Exception | None]:
        """The executable, or why there is none. Steps that do not compile go on running on NumPy."""
        self._done.wait()
        return self._outcome


class _State:
    def __init__(self, usable: bool) -> None:
        self.usable, self.exiting = usable, False
        self.jobs: collections.OrderedDict[Hashable, Job] = collections.OrderedDict()
        self.waiting: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self.lock, self.busy = threading.Lock(), threading.RLock()
        self.thread: threading.Thread | None = None


_state = _State(usable=True)


def available() -> bool:
    return _state.usable


def exiting() -> bool:
    return _state.exiting


def submit(key: Hashable, build: Callable[[], Any]) -> Job:
    """Start `build()` in the background, unless it has been done under this key before."""
    with _state.lock:
        if key not in _state.jobs:
            _state.jobs[key] = Job(build)
            _state.waiting.put(_state.jobs[key])
        _state.jobs.move_to_end(key)
        if len(_state.jobs) > _MOST_EXECUTABLES:
            _state.jobs.popitem(last=False)
        if _state.thread is None:
            _state.thread = threading.Thread(target=_work, args=(_state,), name="stillflow-compiler", daemon=True)
            _state.thread.start()
        return _state.jobs[key]


def totals() -> tuple[int, float]:
    """How many executables this process holds, and the seconds that they took."""
    jobs = list(_state.jobs.values())
    return sum(job._outcome[0] is not None for job in jobs), sum(job.seconds for job in jobs)


def forget(matches: Callable[[Any], bool]) -> None:
    """Let go of the executables whose keys match."""
    with _state.busy, _state.lock:
        for key in [key for key in _state.jobs if matches(key)]:
            del _state.jobs[key]


def _work(state: _State) -> None:
    float_mode.stop_flushing()
    while True:
        job = state.waiting.get()
        with state.busy:
            if state.exiting:
                job._build = lambda: None
            job.run()


@atexit.register
def _finish() -> None:
    """XLA must not be at work while the process is torn down."""
    _state.exiting = True
    with _state.busy:
        _state.usable = False


def _after_fork() -> None:
    """JAX's threads do not survive a fork, so the child of a process that has used it stays on NumPy."""
    global _state
    _FORMER.append(_state)  # freeing an executable could wait for those threads
    _state = _State(usable=_state.usable and _state.thread is None and "jax" not in sys.modules)


_FORMER: list[_State] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _state.busy.acquire(), after_in_parent=lambda: _state.busy.release(), after_in_child=_after_fork
    )
