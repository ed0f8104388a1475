"""`stillflow run --profile`: where the runs' time went, by the user's source line, and what was compiled."""

from __future__ import annotations

import atexit
import collections
import functools
import linecache
import sys
import threading
import time
from typing import Any

from stillflow.runtime import compiler
from stillflow.runtime.partition import is_heavy

_MOST_LINES = 15
_HEAVY_SHARE = 20  # how many light steps a product or a convolution counts for, within one part


class Profile:
    """An observer of runs. A part's time is measured, and shared among its steps by a rough weight."""

    def __init__(self) -> None:
        self._started, self._local = time.perf_counter(), threading.local()
        self._seconds: dict[tuple[Any, str], float] = collections.defaultdict(float)

    def __call__(self, part: Any, tier: str, started: float, ended: float) -> None:
        finished = vars(self._local).setdefault("finished", [])
        inner = 0.0
        while finished and finished[-1][0] >= started:  # the parts of a loop's body have been counted already
            inner += finished.pop()[1]
        finished.append((started, ended - started))
        if len(finished) > 4096:
            finished[:2048] = [(finished[0][0], sum(seconds for _, seconds in finished[:2048]))]
        self._seconds[part, tier] += ended - started - inner

    def report(self) -> str:
        by_line: dict[Any, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        reasons: dict[str, float] = collections.defaultdict(float)
        for (part, tier), seconds in list(self._seconds.items()):
            weights = [_HEAVY_SHARE if step.loop or is_heavy(step) else 1 for step in part.steps]
            for step, weight in zip(part.steps, weights):
                where, share = "xla" if step.loop and step.loop.ran_compiled else tier, seconds * weight / sum(weights)
                line = step.node._line
                by_line[line and (line.code.co_filename, line.number)][where] += share  # type: ignore[assignment]
                if where != "xla":
                    reasons[_why_on_host(step) if tier == "host" else part.why_not_compiled] += share
        total, (count, compiling) = sum(self._seconds.values()), compiler.totals()
        rows = [
            f"stillflow: {total:.2f} s in runs, of {time.perf_counter() - self._started:.2f} s in all. "
            f"{count} executables took {compiling:.2f} s to make, in the background.",
            f"{'seconds':>9}{'compiled':>10}  line",
        ]
        for line, spent in sorted(by_line.items(), key=lambda item: -item[1].total())[:_MOST_LINES]:
            place = f"{line[0]}:{line[1]}  {linecache.getline(*line).strip()[:80]}" if line else "(an imported graph)"
            rows.append(f"{spent.total():9.3f}{spent['xla'] / (spent.total() or 1):10.0%}  {place}")
        rows.append(f"{'seconds':>9}  not compiled, because")
        rows += [f"{x:9.3f}  {why}" for why, x in sorted(reasons.items(), key=lambda item: -item[1])[:_MOST_LINES]]
        return "\n".join(rows)


def _why_on_host(step: Any) -> str:
    if step.loop:
        return "a loop is not hot, changes its shapes, or holds another loop or an op for the host"
    if step.host:
        return f"{step.node.type} runs only on the host"
    return "it computes a size that a later op needs"


@functools.cache
def current() -> Profile:
    """The process's profile, which is printed when it ends."""
    profile = Profile()
    atexit.register(lambda: print(profile.report(), file=sys.stderr))
    return profile
