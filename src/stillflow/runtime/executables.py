"""A compiled part, and the passing of values, variables and random streams in and out of executables."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.base.literals import frozen
from stillflow.graph.backend import NUMPY, Addressed
from stillflow.runtime import engine
from stillflow.runtime.arguments import Kind, Spec
from stillflow.runtime.compiler import UntraceableError
from stillflow.runtime.hardware import Device
from stillflow.runtime.partition import is_heavy
from stillflow.runtime.steps import Step
from stillflow.runtime.tracing import Opaque, Trace, TracedCell, TracedStream, is_traced, jnp


class Passing:
    """The order of an executable's arguments: donated variables, other variables, arrays, and the streams' states."""

    def __init__(self, specs: Sequence[Spec], device: Device, addressed: Collection[int] = ()) -> None:
        def places(kind: Kind) -> list[int]:
            return [place for place, spec in enumerate(specs) if spec.kind is kind and spec.shape is not None]

        self.specs, self.where = specs, engine.target(device)
        self.donated, self.read, self.constants, self.arrays = map(
            places, (Kind.WRITTEN, Kind.READ, Kind.CONSTANT, Kind.ARRAY)
        )
        self.written = [place for place, spec in enumerate(specs) if spec.kind is Kind.WRITTEN]
        self.streams = [place for place, spec in enumerate(specs) if spec.kind is Kind.STREAM]
        self._addressed = addressed
        self._has_run, self._stage = False, engine.staged if self.where.platform == "cpu" else np.asarray
        self._passed = self.donated + self.read + self.constants + self.arrays

    def passes(self, place: int) -> bool:
        return place in self._passed

    def position(self, place: int) -> int:
        """Where among the arguments this input is."""
        return self._passed.index(place)

    def abstract(self) -> list[Any]:
        specs = [self.specs[place] for place in self._passed]
        arguments = [engine.abstract(spec.shape, getattr(spec.dtype, "numpy", spec.dtype)) for spec in specs]
        for place in self._addressed:
            arguments[self.position(place)] = engine.abstract((), np.uint64)
        return arguments + [engine.abstract((len(self.streams), 3), np.uint64)] * bool(self.streams)

    def bind(self, trace: Trace, slots: Sequence[int], arguments: Sequence[Any]) -> None:
        """Fill the trace's input slots from tracers for `abstract()`."""
        passed = dict(zip(self._passed, arguments))
        for place, (slot, spec) in enumerate(zip(slots, self.specs)):
            value = passed.get(place, spec.value)
            if spec.kind in (Kind.READ, Kind.WRITTEN):
                value = TracedCell(trace.xp, spec.dtype, value)
            elif place in self._addressed:
                value = Addressed(spec.shape, value)
            elif spec.kind is Kind.STREAM:
                value = TracedStream(trace.xp, arguments[len(self._passed)][self.streams.index(place)])
            trace.values[slot] = Opaque() if spec.kind is Kind.OPAQUE else value

    def samples_used(self, trace: Trace, slots: Sequence[int]) -> Any:
        used = [trace.values[slots[place]].used for place in self.streams]
        return (jnp if any(map(is_traced, used)) else np).array(used, np.uint64)

    def arguments(self, values: list[Any], slots: Sequence[int]) -> list[Any]:
        arguments = [engine.resident(values[slots[place]], self.where, True) for place in self.donated]
        arguments += [engine.resident(values[slots[place]], self.where) for place in self.read]
        arguments += [engine.resident_constant(values[slots[place]], self.where) for place in self.constants]
        for place in self.arrays:
            if place in self._addressed:  # `values` keeps any copy alive
                values[slots[place]] = array = np.ascontiguousarray(values[slots[place]])
                arguments.append(np.array(array.ctypes.data, np.uint64))
            else:
                arguments.append(self._stage(values[slots[place]]))
        if self.streams:
            arguments.append(np.array([values[slots[place]].state for place in self.streams]))
        return arguments

    def advance_streams(self, values: Sequence[Any], slots: Sequence[int], used: Any) -> None:
        for place, samples in zip(self.streams, np.asarray(used).tolist()):
            values[slots[place]].reserve(samples)

    def call(self, compiled: Any, arguments: Sequence[Any]) -> Iterator[Any]:
        """Run to the end, so that the caller may change the arrays that it passed."""
        if not self._has_run:
            engine.check_room(compiled, self.where)
        with engine.translating_errors():
            outputs = compiled(*arguments)
            if outputs:
                outputs[-1].block_until_ready()
        self._has_run = True
        return iter(outputs)


def _only_multiplied(steps: Sequence[Step], inputs: Sequence[int], specs: Sequence[Spec]) -> set[int]:
    """The places of the large arrays that only products and convolutions read, such as a batch of images."""
    others = {slot for step in steps if not (is_heavy(step) or step.op.shape_only) for slot in step.inputs}
    return {
        place
        for place, (slot, spec) in enumerate(zip(inputs, specs))
        if spec.kind is Kind.ARRAY
        and spec.dtype == np.float32
        and math.prod(spec.shape) >= 2**14
        and slot not in others
    }


class PartExecutable:
    """Works by places in the lists of input and result slots, so that any part of the same structure can use it."""

    def __init__(
        self,
        steps: Sequence[Step],
        inputs: Sequence[int],
        specs: Sequence[Spec],
        results: Sequence[int],
        concrete: Collection[int],
        device: Device,
    ) -> None:
        def function(*arguments: Any) -> list[Any]:
            trace, passing = Trace(concrete), self._passing
            passing.bind(trace, inputs, arguments)
            trace.run(steps)
            cells = {place: trace.values[inputs[place]] for place in passing.written}
            self._updates = [(place, cell.shape) for place, cell in cells.items() if cell.shape is not None]
            rest = [trace.xp.failed, passing.samples_used(trace, inputs), *(trace.values.get(slot) for slot in results)]
            rest, self._warnings = rest + list(trace.xp.warnings.values()), list(trace.xp.warnings)
            # What the trace has worked out is kept here; None and Ellipsis stand for nothing and for an output.
            self._known = [... if is_traced(x) else x if x is None else frozen(np.array(x)) for x in rest]
            return [cells[place].value for place, _ in self._updates] + [x for x in rest if is_traced(x)]

        def build(addressed: Collection[int]) -> Any:
            self._passing = passing = Passing(specs, device, addressed)
            return engine.compile_function(function, passing.abstract(), len(passing.donated), device)

        addressed = _only_multiplied(steps, inputs, specs) if device.platform == "cpu" else ()
        try:
            self._compiled = build(addressed)
        except UntraceableError:
            if not addressed:
                raise
            self._compiled = build(())  # not every product has a generated kernel

    def __call__(self, values: list[Any], inputs: Sequence[int], results: Sequence[int]) -> int | None:
        """Fill the result slots and update the variables. Gives the place of the step whose check failed, if any."""
        with engine.wide_types(True):
            outputs = self._passing.call(self._compiled, self._passing.arguments(values, inputs))
        for (place, shape), buffer in zip(self._updates, outputs):
            cell = values[inputs[place]]
            cell.buffer, cell.host, cell.shape = buffer, None, shape
        rest: list[Any] = [np.asarray(next(outputs)) if x is ... else x for x in self._known]
        failed, used, *computed = rest
        if failed >= 0:
            return int(failed)
        self._passing.advance_streams(values, inputs, used)
        for message, applies in zip(self._warnings, computed[len(results) :]):
            NUMPY.warn(applies, message)
        for slot, value in zip(results, computed):
            values[slot] = value
        return None
