"""Steps that run where their variable or queue is, on another task. Neighbouring ones go there as one small graph."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Collection, Sequence
from typing import Any, Protocol

from stillflow import proto
from stillflow.base import dtypes
from stillflow.base.dtypes import DType
from stillflow.graph.operation import Operation
from stillflow.graph.registry import Op
from stillflow.runtime.runs import Run
from stillflow.runtime.steps import Step


class Link(Protocol):
    """One session's connection to one task."""

    session: str

    def run(self, run: Run | None, errand: Errand, values: Sequence[Any]) -> list[Any]: ...


class Errand:
    """A graph for another task to run, with the names of its feeds and fetches. Its nodes run in their order."""

    def __init__(self) -> None:
        self.graph, self.feeds, self.fetches, self._last = proto.GraphDef(), list[str](), list[str](), list[str]()

    def add(self, node: Any, inputs: Sequence[str]) -> str:
        self.graph.node.append(node)
        added = self.graph.node[-1]
        added.device, added.input[:] = "", [*inputs, *(self._last if inputs else ())]
        for key in [key for key in added.attr if key.startswith("_")]:
            del added.attr[key]
        self._last = [f"^{added.name}"] if inputs else self._last
        return added.name

    def add_simple(self, op: str, dtype: DType, inputs: Sequence[str] = ()) -> str:
        node = proto.NodeDef(name=f"errand/{len(self.graph.node)}", op=op)
        node.attr["T" if inputs else "dtype"].type = dtype.base_dtype.as_datatype_enum
        return self.add(node, inputs) + ":0"

    def seal(self) -> Errand:
        self.contents = (
            self.graph.SerializeToString(deterministic=True),
            self.feeds,
            self.fetches,
            [x[1:] for x in self._last],
        )
        self.key = hashlib.blake2b(repr(self.contents).encode(), digest_size=16).hexdigest()
        return self


class Remote:
    """Stands for a variable, queue or table that another task holds."""

    def __init__(self, link: Link, node: Operation) -> None:
        self.link, self.node, self.is_variable = link, node, node.type in ("Variable", "VariableV2", "VarHandleOp")
        self._reading: Errand | None = None

    def add_to(self, errand: Errand) -> str:
        definition = self.node.node_def
        if not self.is_variable and "shared_name" in definition.attr and not definition.attr["shared_name"].s:
            definition.attr["shared_name"].s = f"{self.node.name}/{self.link.session}".encode()
        return errand.add(definition, ()) + ":0"

    def read(self) -> Any:
        if self._reading is None:
            errand = Errand()
            errand.fetches.append(self.add_to(errand))
            self._reading = errand.seal()
        return self.link.run(None, self._reading, [])[0]


class Pull(Op):
    """Fetches a remote variable's value, once for all the local steps that read it."""

    host, checks_at_run = True, False


class Batch:
    """Steps for one task. Of their results, only those in `wanted` come back."""

    def __init__(self, steps: Sequence[Step], presets: Sequence[Any], wanted: Collection[int]) -> None:
        errand, names = Errand(), dict[int, str]()
        self._link, self._inputs, self._outputs = steps[0].link, list[int](), list[int]()
        for step in steps:
            for slot, tensor in zip(step.inputs, step.tensors):
                if slot not in names and type(presets[slot]) is Remote:
                    names[slot] = presets[slot].add_to(errand)
                elif slot not in names:
                    names[slot] = errand.add_simple("Placeholder", tensor.dtype)
                    errand.feeds.append(names[slot])
                    self._inputs.append(slot)
            inputs = [names[slot] for slot in step.inputs]
            if isinstance(step.op, Pull):
                names[step.outputs[0]] = errand.add_simple("Snapshot", step.tensors[0].dtype, inputs)
            else:
                name = errand.add(step.node.node_def, inputs)
                names.update({slot: f"{name}:{place}" for place, slot in enumerate(step.outputs)})
            self._outputs += [slot for slot in step.outputs if slot in wanted]
        errand.fetches += [names[slot] for slot in self._outputs]
        self._errand = errand.seal()

    def run(self, run: Run, values: list[Any]) -> None:
        fed = [run.resources.read(values[slot]) for slot in self._inputs]
        for slot, value in zip(self._outputs, self._link.run(run, self._errand, fed)):
            values[slot] = value


def is_resource(node: Operation) -> bool:
    """Whether the node only stands for something that lasts from run to run."""
    kind = node.outputs[0].dtype if node.outputs and not node._inputs else dtypes.float32
    return (kind._is_ref_dtype or kind is dtypes.resource) and "shared_name" in node._attrs


def batches(steps: Sequence[Step], frees: Sequence[Sequence[int]], presets: Sequence[Any]) -> dict[Step, Batch]:
    """Each batch, under its first step. A step for another task ends a batch only if the two could be related."""
    groups: list[list[Step]] = []
    for (is_remote, _), stretch in itertools.groupby(steps, lambda step: (step.link is not None, step.guard)):
        current: dict[Any, list[Step]] = {}
        for step in stretch if is_remote else ():
            others = [x for link, group in current.items() if link is not step.link for x in group]
            if any(x.op.stateful or step.op.stateful or not set(x.outputs).isdisjoint(step.inputs) for x in others):
                current = {}
            if step.link not in current:
                groups.append(current.setdefault(step.link, []))
            current[step.link].append(step)
    freed, found = {slot: step for step, slots in zip(steps, frees) for slot in slots}, {}
    for group in groups:
        inside = set(group)
        outside = {slot for step in steps if step not in inside for slot in step.slots_read()}
        wanted = {slot for step in group for slot in step.outputs if slot in outside or freed.get(slot) not in inside}
        found[group[0]] = Batch(group, presets, wanted)
    return found
