"""Notices a graph that gains ops between runs, as it does when they are made inside a training loop."""

from __future__ import annotations

import collections

from stillflow.base import notices
from stillflow.graph.graph import Graph

_TIMES_BEFORE_NOTICE = 50


class GrowthWatch:
    def __init__(self, graph: Graph) -> None:
        self.version = graph._last_id
        self._times: collections.Counter[object] = collections.Counter()

    def note(self, graph: Graph) -> None:
        """Call this before a run, if the graph has grown since the last."""
        self.version, line = graph._last_id, graph._last_node and graph._last_node._line
        self._times[line] += 1
        if line and self._times[line] == _TIMES_BEFORE_NOTICE:
            notices.notice(
                f"this line adds ops to the graph between runs, and has done so {_TIMES_BEFORE_NOTICE} times:\n"
                f"{line.quoted()}\n"
                "The graph, and the memory it takes, grow without end. Make the op once before the loop and feed it "
                "through a placeholder, or use NumPy on the fetched values. graph.finalize() finds all such lines.",
                once=str(line),
            )
