"""The progress bar."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable
from typing import Any

import numpy as np


def _remaining(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if seconds > 3600:
        return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    return f"{minutes}:{rest:02}" if seconds > 60 else f"{int(seconds)}s"


def _pace(seconds: float, unit: str) -> str:
    scale, prefix = (1, "") if seconds >= 1 or not seconds else (1e3, "m") if seconds >= 1e-3 else (1e6, "u")
    return f"{seconds * scale:.0f}{prefix}s/{unit}"


class Progbar:
    """Shows the running mean of each value, but the latest of `stateful_metrics`. `verbose=2` shows only the end."""

    def __init__(
        self,
        target: int | None,
        width: int = 30,
        verbose: int = 1,
        interval: float = 0.05,
        stateful_metrics: Any = None,
        unit_name: str = "step",
    ) -> None:
        self.target, self.width, self.verbose, self.interval = target, width, verbose, interval
        self.stateful_metrics, self.unit_name = set(stateful_metrics or ()), unit_name
        self._values: dict[str, tuple[Any, Any]] = {}
        self._seen_so_far, self._shown, self._start, self._last_update = 0, 0, time.time(), 0.0

    def _bar(self, current: int) -> str:
        if self.target is None:
            return f"{current:7}/Unknown"
        filled = int(self.width * current / self.target) if self.target else self.width
        body = "=" * (filled - 1) + (">" if current < self.target else "=") * (filled > 0)
        return f"{current:{len(str(int(self.target)))}}/{int(self.target)} [{body.ljust(self.width, '.')}]"

    def update(self, current: int, values: Iterable[tuple[str, Any]] | None = None) -> None:
        step, self._seen_so_far = current - self._seen_so_far, current
        for name, value in values or ():
            total, count = self._values.get(name, (0, 0))
            self._values[name] = (value, 1) if name in self.stateful_metrics else (total + value * step, count + step)
        now, is_done = time.time(), self.target is not None and current >= self.target
        if not is_done and (self.verbose != 1 or (self.target and now - self._last_update < self.interval)):
            return
        means = {name: np.mean(total / max(count, 1)) for name, (total, count) in self._values.items()}
        numbers = "".join(f" - {name}: {x:{'.4f' if abs(x) > 1e-3 else '.4e'}}" for name, x in means.items())
        elapsed, self._last_update = now - self._start, now
        each = elapsed / current if current else 0
        if self.verbose == 1:
            timing = f"{elapsed:.0f}s {_pace(each, self.unit_name)}"
            if self.target is not None and not is_done:
                timing = f"ETA: {_remaining(each * (self.target - current))}"
            line = f"{self._bar(current)} - {timing}{numbers}"
            sys.stdout.write("\b" * self._shown + "\r" + line.ljust(self._shown) + "\n" * is_done)
            self._shown = len(line)
        elif self.verbose == 2:
            sys.stdout.write(f"{self._bar(current).partition(' [')[0]} - {elapsed:.0f}s{numbers}\n")
        sys.stdout.flush()

    def add(self, n: int, values: Iterable[tuple[str, Any]] | None = None) -> None:
        self.update(self._seen_so_far + n, values)
