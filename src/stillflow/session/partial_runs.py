"""A run that is fed and fetched in instalments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stillflow.base.errors import InvalidArgumentError
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.runtime.ordering import prune
from stillflow.runtime.runner import Runner
from stillflow.runtime.runs import Run
from stillflow.session import feeds, fetches


class PartialRun:
    """Each instalment keeps what later ones need, and feeds it to them, so that no op runs twice."""

    def __init__(self, runner: Runner, wanted: Sequence[Tensor | Operation], to_feed: Sequence[Tensor]) -> None:
        self._runner, self.wanted, self._to_feed = runner, set(wanted), set(to_feed)
        self._known: dict[Tensor, Any] = {}

    def _needed(self, elements: Any) -> dict[Operation, Any]:
        stops = self._to_feed | self._known.keys()
        return prune([getattr(x, "op", x) for x in elements if x not in stops], stops)

    def advance(self, elements: Sequence[Tensor | Operation], fed: dict[Tensor, Any]) -> list[Any]:
        for kind, given, allowed in (("fetch", elements, self.wanted), ("feed", fed, self._to_feed)):
            for x in given:
                if x not in allowed:
                    raise InvalidArgumentError.of(
                        f"The {kind} {x.name} was not in partial_run_setup, or has been used."
                    )
        self._known.update({tensor: feeds.array_for(tensor, value).copy() for tensor, value in fed.items()})
        self._to_feed -= fed.keys()
        now = self._needed(elements)
        for tensor in {*elements, *(x for node in now for x in node._inputs)} & self._to_feed:
            raise InvalidArgumentError.of(
                f"These fetches can't be computed from the feeds so far: {tensor.name} is missing."
            )
        self.wanted -= set(elements)
        later = {*self.wanted, *(x for node in self._needed(self.wanted) for x in node._inputs)}
        kept = [
            x for x in later if isinstance(x, Tensor) and x.op in now and x.op._fetchable and not x.dtype._is_ref_dtype
        ]
        tensors = [x for x in {*elements, *kept} if isinstance(x, Tensor)]
        plan = self._runner.plan(tensors, list(self._known), [x for x in elements if isinstance(x, Operation)])
        with Run(self._runner) as run:
            run.is_piece = True
            self._known.update(zip(tensors, plan.run(run, list(self._known.values()))))
        return [fetches.handed_over(self._known[x][...], set()) if isinstance(x, Tensor) else None for x in elements]
