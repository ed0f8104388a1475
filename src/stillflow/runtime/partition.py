"""Cuts a list of steps into as few stretches as possible that each belong to the host or to one device."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.graph.registry import Op
from stillflow.runtime.hardware import Device
from stillflow.runtime.steps import Choose, Predicate, Step

_SMALL = 16
_MOST_HOST_STEPS = 32
_MOST_COSTLY_PREDICATES = 3
_FLAG_OPS = {"LogicalNot", "LogicalAnd", "LogicalOr", "ReadVariableOp"}


def is_heavy(step: Step) -> bool:
    return step.op is not None and type(step.op).flops is not Op.flops


def is_pure(step: Step) -> bool:
    return step.op is not None and not (step.host or step.written or (step.kept and not isinstance(step.op, Choose)))


class Flow:
    """Where each slot's value comes from, and so which values a trace can know without being told."""

    def __init__(self, steps: Sequence[Step], presets: Sequence[Any]) -> None:
        self.steps = steps
        self.producers = {slot: step for step in steps for slot in step.outputs}
        self.constant = {slot for step in steps for slot in step.inputs if isinstance(presets[slot], np.ndarray)}
        self.from_shapes: set[int] = set()  # a function of constants and of shapes alone
        self.mixed: set[int] = set()  # of those, and of a few other numbers
        for step in steps:
            if step.op is not None and step.op.shape_only and not step.host:
                self.from_shapes.update(step.outputs)
            elif is_pure(step):
                self._classify(step)

    def _classify(self, step: Step) -> None:
        others = [i for i, slot in enumerate(step.inputs) if slot not in self.constant and slot not in self.from_shapes]
        if not others:
            (self.constant if self.constant.issuperset(step.inputs) else self.from_shapes).update(step.outputs)
        elif any(slot in self.from_shapes or slot in self.mixed for slot in step.inputs) and all(
            step.inputs[i] in self.mixed
            or i >= len(step.tensors)
            or (shapes.element_count(step.tensors[i]._dims) or 99) <= _SMALL
            for i in others
        ):
            self.mixed.update(step.outputs)

    def is_flag(self, step: Step) -> bool:
        """Whether the step only combines boolean feeds or variables, such as `is_training`."""
        sources = [self.producers[slot] for slot in step.inputs if slot in self.producers]
        return all(x.op is not None and x.node.type in _FLAG_OPS and self.is_flag(x) for x in sources)

    def free_predicates(self) -> list[int]:
        """The predicates whose values are worth an executable each, because they seldom change."""
        steps = [step for step in self.steps if isinstance(step.op, Predicate)]
        return [x.outputs[0] for x in steps if x.outputs[0] in self.from_shapes or self.is_flag(x)]

    def static_inputs(self) -> list[int]:
        return [step.inputs[place] for step in self.steps if not step.host for place in step.static]

    def demand(self, wanted: Iterable[int], through_data: bool = False) -> tuple[set[int], set[int]]:
        """The slots that a trace must know in order to know `wanted`, and those of them that it cannot work out."""
        concrete, cuts, pending = set(), set(), list(wanted)
        while pending:
            slot = pending.pop()
            step = self.producers.get(slot)
            if slot in concrete:
                continue
            concrete.add(slot)
            if step is None or step.host or step.op.shape_only:
                continue
            if (
                slot in self.constant
                or slot in self.from_shapes
                or slot in self.mixed
                or (through_data and is_pure(step))
            ):
                pending += step.inputs
            else:
                cuts.add(slot)
        return concrete, cuts

    def light_ancestry(self, slot: int) -> Collection[Step]:
        """The steps that compute `slot`, if they are few and cheap, such as those of a learning-rate schedule."""
        found, pending = set[Step](), [slot]
        while pending:
            step = self.producers.get(pending.pop())
            if step is not None and not step.host and step not in found:
                if is_heavy(step) or step.op.writes or len(found) == _MOST_HOST_STEPS:
                    return ()
                found.add(step)
                pending += step.slots_read()
        return found


def _costly_predicates(flow: Flow, free: Collection[int]) -> set[int]:
    """Any other computed predicate has both its branches run and one result chosen, unless that wastes much."""
    costly = {slot for step in flow.steps if is_heavy(step) for slot, _ in step.guard} - set(free)
    return costly if len(costly) <= _MOST_COSTLY_PREDICATES else set()


def partition(
    steps: Sequence[Step], presets: Sequence[Any], demanded: Collection[int]
) -> tuple[list[tuple[Device | None, list[Step]]], set[int]]:
    """The stretches, each with its device or with None for the host, and the slots that a trace has to know."""
    flow = Flow(steps, presets)
    free = flow.free_predicates()
    concrete, cuts = flow.demand([*flow.static_inputs(), *free, *_costly_predicates(flow, free), *demanded])
    moved = {step for slot in cuts for step in flow.light_ancestry(slot)}
    stages: dict[Step, int] = {}
    lanes = [None, *{step.device: None for step in steps if step.op is not None and not step.host}]
    latest = last_write = last_wait = 0
    for step in steps:
        stage = max([stages.get(other, 0) for other in step.after], default=0)
        if step.op is not None or step.loop is not None:
            on_host = step.host or step in moved
            for slot in step.slots_read():
                if slot in cuts and not on_host and _needs_value(step, slot, concrete):
                    stage = max(stage, stages[flow.producers[slot]] + 1)
            if step.derefs or step.kept or step.loop:
                stage = max(stage, last_write)
            writes = step.loop.writes if step.loop else step.op.writes
            if writes:
                stage = max(stage, latest)  # so that a failure on the host, such as the end of the data, comes first
            if blocks := step.op is not None and step.op.blocks:
                stage = max(stage, last_wait)  # or a dequeue would wait for an enqueue that comes after it
            stage += ((0 if on_host else lanes.index(step.device)) - stage) % len(lanes)
            if writes:
                last_write = stage
            if blocks:
                last_wait = stage
        stages[step] = stage
        latest = max(latest, stage)
    stretches: list[list[Step]] = [[] for _ in range(latest + 1)]
    for step in steps:
        if step.op is not None or step.loop is not None:
            stretches[stages[step]].append(step)
    return [(lanes[stage % len(lanes)], found) for stage, found in enumerate(stretches) if found], concrete


def _needs_value(step: Step, slot: int, concrete: set[int]) -> bool:
    if slot not in step.inputs or isinstance(step.op, Choose) or not concrete.isdisjoint(step.outputs):
        return not step.op.shape_only or slot not in step.inputs
    return any(step.inputs[place] == slot for place in step.static)
