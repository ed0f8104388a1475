"""What a session runs graphs with."""

from __future__ import annotations

from collections.abc import Sequence

from stillflow.base import settings
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.runtime import heap, profile
from stillflow.runtime.placement import Placer
from stillflow.runtime.planner import Plan
from stillflow.runtime.resources import Resources


class Runner:
    """Plans and runs in this process. The `resources` of a server are shared, and outlive it."""

    def __init__(self, placer: Placer, resources: Resources | None = None) -> None:
        self.placer, self.resources = placer, Resources(resources)
        self.tier = settings.tier()
        self.observer = profile.current() if settings.switch("PROFILE") else None
        self.closed = False
        heap.keep_freed_memory()

    def plan(self, fetches: Sequence[Tensor], feeds: Sequence[Tensor], targets: Sequence[Operation]) -> Plan:
        return Plan(self.resources, self.placer, fetches, feeds, targets)

    def close(self) -> None:
        self.closed = True
        self.resources.close()
        self.placer.close()
