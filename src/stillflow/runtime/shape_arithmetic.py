"""The steps of a part that give the same whenever its shapes are the same, so that the NumPy tier can skip them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from stillflow.base.literals import frozen
from stillflow.runtime.interpreter import Frees, interpret
from stillflow.runtime.partition import is_pure
from stillflow.runtime.steps import Choose, Step

_LARGEST = 4096  # elements, in all


class ShapeArithmetic:
    """`known` are the slots whose values tell one variant from another, or are the same in all."""

    def __init__(self, pairs: Sequence[tuple[Step, Frees]], known: Collection[int]) -> None:
        self._pairs, self._skipped, settled = pairs, set[Step](), set(known)
        for step, _ in pairs:
            if step.written or isinstance(step.op, Choose) or any(step.inputs[i] not in settled for i in step.static):
                break  # from here on, shapes may depend on data
            is_settled = step.op.shape_only or settled.issuperset(step.inputs)
            if is_settled and is_pure(step) and not (step.derefs or step.op.random):
                settled.update(step.outputs)
                if step.outputs and all(dtype is not None and dtype.kind in "ib" for dtype in step.dtypes):
                    self._skipped.add(step)
        self._slots = [slot for step, _ in pairs if step in self._skipped for slot in step.outputs]
        self._rest: list[tuple[Step, Frees]] = []
        for step, frees in pairs:
            if step not in self._skipped:
                self._rest.append((step, frees))
            elif self._rest:
                self._rest[-1] = self._rest[-1][0], self._rest[-1][1] + frees

    def record(self, values: list[Any]) -> list[Any]:
        """Run all the steps. Gives what `replay` needs, which is nothing if that is too large to keep."""
        results = []
        for step, frees in self._pairs:
            interpret([(step, ())], values)
            if step in self._skipped:
                results += [frozen(values[slot]) for slot in step.outputs]
            for slot in frees:
                values[slot] = None
        return results if sum(result.size for result in results) <= _LARGEST else []

    def replay(self, results: Sequence[Any], values: list[Any]) -> None:
        for slot, result in zip(self._slots, results):
            values[slot] = result
        interpret(self._rest if results else self._pairs, values)
