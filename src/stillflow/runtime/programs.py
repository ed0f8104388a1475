"""A list of steps, ready to run as a sequence of parts."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from typing import Any

from stillflow.runtime import side_by_side
from stillflow.runtime.costs import Cost
from stillflow.runtime.interpreter import HostPart
from stillflow.runtime.partition import partition
from stillflow.runtime.parts import CompilablePart
from stillflow.runtime.runs import Run
from stillflow.runtime.steps import Choose, Predicate, Step


class Program:
    """The top level of a plan, or the test or the body of a loop. The slots in `keep` are read after it ends."""

    def __init__(self, steps: Sequence[Step], keep: Collection[int], presets: Sequence[Any]) -> None:
        self.steps, self._keep, self._presets = steps, set(keep), presets
        # Guards are read by whatever follows, and cost nothing to keep.
        self._keep.update(step.outputs[-1] for step in steps if isinstance(step.op, Predicate | Choose))
        self._demanded: set[int] = set()
        self._cut()

    def _cut(self) -> None:
        stretches, concrete = partition(self.steps, self._presets, self._demanded)
        parts, needed = list[Any](), set(self._keep)
        made_here = {slot for step in self.steps for slot in step.outputs}
        for device, steps in reversed(stretches):
            steps = steps if device else side_by_side.loops_together(steps, self.steps)
            results, frees = [slot for step in steps for slot in step.outputs if slot in needed], []
            for step in reversed(steps):
                touched = {*step.slots_read(), *step.outputs}
                frees.append(tuple((touched - needed) & made_here))
                needed |= touched
            frees.reverse()
            if device:
                parts.append(CompilablePart(steps, frees, results, concrete, self._presets))
            else:
                parts.append(HostPart(steps, frees, self._presets))
        self.parts: list[Any] = parts[::-1]

    def run(self, run: Run, values: list[Any], may_compile: bool = True) -> None:
        for part in self.parts:
            started = run.observer and time.perf_counter()
            tier = part.run(run, values, may_compile)
            if run.observer:
                run.observer(part, tier, started, time.perf_counter())
            if part.wanted and not part.wanted <= self._demanded:
                # A cond could not run both its branches. From the next run on, its predicate cuts the part.
                self._demanded |= part.wanted
                self._cut()

    def cost(self) -> Cost:
        """The estimate for the last run."""
        return sum((part.cost for part in self.parts), Cost())
