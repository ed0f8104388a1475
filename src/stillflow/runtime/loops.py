"""Runs a while loop: iteration by iteration, or in long stretches as one executable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.base.errors import UnimplementedError
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.runtime.failures import located
from stillflow.runtime.parts import unexplained, with_copied_state
from stillflow.runtime.programs import Program
from stillflow.runtime.remote import Remote
from stillflow.runtime.runs import Run
from stillflow.runtime.steps import Choose, Guard, Predicate, Step, holds
from stillflow.runtime.whole_loops import Call, WholeLoop

_TRUE, _FALSE = np.array(True), np.array(False)


class Carry(NamedTuple):
    """A loop variable, which `slot` holds, or a result of the loop, which goes there."""

    slot: int
    start: int
    source: int
    guard: Guard
    is_array: bool
    tensor: Tensor


def _hoist(steps: list[Step], changing: set[Any], variables_stay: bool) -> list[Step]:
    """Take out the steps that give the same in every iteration, such as the length of an input or a transpose."""
    same = []
    for step in steps:
        if step.op is None or step.host or step.written or step.guard or isinstance(step.op, Predicate | Choose):
            continue
        if changing.isdisjoint(step.inputs) and (variables_stay or not (step.derefs or step.kept)):
            same.append(step)
            changing.difference_update(step.outputs)
    taken = set(same)
    steps[:] = [step for step in steps if step not in taken]
    return same


class Loop:
    def __init__(
        self,
        node: Operation,
        steps: Sequence[Step],
        condition: int | None,
        first: int | None,
        carries: Sequence[Carry],
        exits: Sequence[Carry],
        presets: Sequence[Any],
    ) -> None:
        self.node, self._condition, self._first = node, condition, first
        again, done = (condition, True), (condition, False)
        if not all(again in carry.guard for carry in carries):
            raise UnimplementedError(None, node, f"The loop of {node.name} has a variable that no LoopCond controls.")
        test, body, tail = sections = [[], [], []]  # type: ignore[var-annotated]
        for step in steps:
            sections[1 if again in step.guard else 2 if done in step.guard else 0].append(step)
            step.guard -= {again, done}
        self.carries = [carry._replace(guard=carry.guard - {again}) for carry in carries]
        self._exits = [exit._replace(guard=exit.guard - {done}) for exit in exits]
        self.writes = any(step.loop.writes if step.loop else step.op and step.op.writes for step in steps)
        changing = {first, *(carry.slot for carry in carries), *(slot for step in steps for slot in step.outputs)}
        variables_stay = not self.writes and not any(step.op and step.op.stateful for step in steps)
        once = [_hoist(section, changing, variables_stay) for section in (test, body)]
        ends = {slot for x in (*carries, *exits) for slot in (x.source, *(slot for slot, _ in x.guard))}
        used = ends | {slot for step in once[1] + body + tail for slot in step.slots_read()}
        self._before_test = Program(once[0], used | {slot for step in test for slot in step.slots_read()}, presets)
        self._before_body = Program(
            once[1], ends | {slot for step in body + tail for slot in step.slots_read()}, presets
        )
        self.test, self.body = Program(test, used, presets), Program(body, ends, presets)
        self._tail = Program(tail, ends, presets)
        is_remote = any(type(presets[x.source]) is Remote for x in carries) or any(step.link for step in steps)
        self._whole = (
            None
            if first is not None or not carries or is_remote
            else WholeLoop.of(self, test, body, condition, presets)
        )
        self.is_whole, self.ran_compiled = self._whole is not None, False
        self._inner_slots = [x.slot for x in carries] + [
            slot for step in steps for slot in step.outputs if slot in ends
        ]

    def run(self, run: Run, values: list[Any]) -> None:
        for call in self.calls(run, values):
            call()

    def calls(self, run: Run, values: list[Any]) -> Iterator[Call]:
        """Run the loop, but leave each call of an executable to the caller, who may have another thread make it."""
        for carry in self.carries:
            values[carry.slot] = self._taken(run, carry, values[carry.start])
        if self._first is not None:
            values[self._first] = _TRUE
        self._before_test.run(run, values)
        yield from self._iterate(run, values, self._whole if run.runner.tier != "numpy" else None)
        self._tail.run(run, values)
        for exit in self._exits:
            values[exit.slot] = self._result(run, exit, values)
        for slot in self._inner_slots:
            values[slot] = None

    def _iterate(self, run: Run, values: list[Any], whole: WholeLoop | None, most: int = -1) -> Iterator[Call]:
        variant, shapes, changes, started = None, None, 0, False
        while most:
            most -= 1
            run.poll()
            self.test.run(run, values, whole is None)
            if not self.carries or not values[self._condition]:  # type: ignore[index]
                return
            if not started:
                self._before_body.run(run, values)
                started = True
            if whole is not None:
                now = [getattr(values[carry.slot], "shape", None) for carry in self.carries]
                if now != shapes:
                    variant, shapes, changes = None, now, changes + 1
                variant, executable = whole.advance(run, values, variant)
                self.ran_compiled = executable is not None
                if executable is not None:
                    yield from self._run_compiled(run, values, whole, executable)
                    variant = None
                    continue
                if variant.failure is not None or changes > 2:
                    whole = None
            self.body.run(run, values, whole is None)
            if whole is not None and not variant.surveyed:  # type: ignore[union-attr]
                whole.estimate(run, variant, self.test.cost() + self.body.cost())
            following = [self._result(run, carry, values) for carry in self.carries]
            for carry, value in zip(self.carries, following):
                values[carry.slot] = value
            if self._first is not None:
                values[self._first] = _FALSE

    def _run_compiled(self, run: Run, values: list[Any], whole: WholeLoop, executable: Any) -> Iterator[Call]:
        if self.writes:
            run.shield()
        failed, iterations = yield from executable(run, values, whole)
        if failed is not None:
            # Again on NumPy, for the message with the actual values.
            yield from self._iterate(run, with_copied_state(values), None, iterations)
            raise unexplained(whole.steps[failed])

    def _result(self, run: Run, carry: Carry, values: list[Any]) -> Any:
        if carry.guard and not holds(carry.guard, values):
            message = "A loop variable has no value, because it comes from a branch that was not taken."
            raise located(ValueError(message), carry.tensor.op)
        return self._taken(run, carry, values[carry.source])

    @staticmethod
    def _taken(run: Run, carry: Carry, value: Any) -> Any:
        if type(value) is np.ndarray or not carry.is_array:
            return value
        try:
            return run.resources.read(value)
        except Exception as error:
            raise located(error, carry.tensor.op) from None
