"""How often each set of shapes has run, and the moment at which its executable takes over."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from stillflow.runtime import compiler
from stillflow.runtime.costs import Cost, Schedule
from stillflow.runtime.steps import Step

LARGEST_LITERAL = 256
"""A constant with more elements than this is an argument of an executable rather than a part of it."""
_MOST_VARIANTS = 1024
_WORTH_JAX = 0.2  # seconds; loading JAX takes about one, which a short program never wins back


def is_literal(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size <= LARGEST_LITERAL


def fingerprint(steps: Sequence[Step], inputs: Sequence[int], presets: Sequence[Any], *roles: Sequence[int]) -> bytes:
    """What two lists of steps share if one executable can serve both. `roles` are lists of slots with a meaning."""
    numbers = {slot: number for number, slot in enumerate((*inputs, *(slot for x in steps for slot in x.outputs)))}
    digest = hashlib.blake2b(digest_size=16)
    digest.update(repr({step.device: None for step in steps}).encode())
    for slot in inputs:
        value = presets[slot]
        contents = (value.tolist() if value.dtype.hasobject else value.tobytes()) if is_literal(value) else None
        digest.update(repr((value.dtype, value.shape, contents) if type(value) is np.ndarray else type(value)).encode())
    for step in steps:
        attrs = [item for item in vars(step.op).items() if item[0] != "node"]
        wiring = [numbers[slot] for slot in step.inputs], sorted((numbers[slot], truth) for slot, truth in step.guard)
        digest.update(repr((id(type(step.op)), attrs, wiring, step.derefs)).encode())
    digest.update(repr([[numbers.get(slot) for slot in slots] for slots in roles]).encode())
    return digest.digest()


class Variant:
    """One part, or one loop, with one set of shapes and static values."""

    def __init__(self) -> None:
        self.runs, self.counted, self.seen = 0, 0, False
        self.switch = 0
        """Once there is a job, the run at which its executable takes over."""
        self.cost = Cost()
        self.arithmetic: Any = None  # what ShapeArithmetic recorded
        self.surveyed: set[int] = set()
        self.schedule = Schedule()
        self.job: compiler.Job | None = None
        self.executable: Any = None
        self.failure: Exception | None = None

    def advance(self, heat: Heat, forced: bool, prepare: Callable[[], tuple[Hashable, Callable[[], Any]]]) -> Any:
        """Count a run. Gives the executable once it is due, waiting for it if need be, and None before that."""
        self.runs += 1
        if self.failure is not None or (self.runs < self.schedule.start and not forced) or not compiler.available():
            return None
        if self.job is None:
            heat.forgone += (self.runs - self.counted) * self.schedule.gain
            self.counted = self.runs
            if heat.forgone < _WORTH_JAX and not forced:
                return None
            self.job, self.switch = compiler.submit(*prepare()), self.runs + self.schedule.wait
        if forced or self.runs >= self.switch:
            self.executable, self.failure = self.job.result()
        return self.executable


class Variants(dict[Hashable, Variant]):
    """All the variants of one structure in one session."""

    def __missing__(self, signature: Hashable) -> Variant:
        if len(self) >= _MOST_VARIANTS:
            for old in list(self)[: _MOST_VARIANTS // 2]:
                if (variant := self.get(old)) and variant.job is None:
                    self.pop(old, None)
        return self.setdefault(signature, Variant())


class Heat(dict[Hashable, Variants]):
    """All the structures of one session."""

    forgone = 0.0
    """The seconds that executables would have saved so far, by the estimates."""

    def __missing__(self, structure: Hashable) -> Variants:
        return self.setdefault(structure, Variants())
