"""A run's `step_stats` as a trace that Chrome and Perfetto show."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

_LABEL = re.compile(r".* = (\w+)\((.*)\)")


class Timeline:
    """`graph` has no effect: the statistics name each node's type and inputs."""

    def __init__(self, step_stats: Any, graph: Any = None) -> None:
        self._step_stats = step_stats

    def _events(self, show_dataflow: bool) -> Iterator[dict[str, Any]]:
        spans: dict[str, dict[str, Any]] = {}
        edges = []
        for pid, device in enumerate(self._step_stats.dev_stats):
            yield {"name": "process_name", "ph": "M", "pid": pid, "args": {"name": f"{device.device} Compute"}}
            for node in device.node_stats:
                label = _LABEL.fullmatch(node.timeline_label)
                kind, inputs = (label[1], list(filter(None, label[2].split(", ")))) if label else ("unknown", [])
                args = {"name": node.node_name, "op": kind, **{f"input{i}": name for i, name in enumerate(inputs)}}
                spans[node.node_name] = place = {"pid": pid, "tid": 0, "ts": node.all_start_micros}
                edges += [(name.partition(":")[0], place) for name in inputs]
                yield {"ph": "X", "cat": "Op", "name": kind, **place, "dur": node.all_end_rel_micros, "args": args}
        for number, (source, target) in enumerate(edges if show_dataflow else ()):
            if source in spans and spans[source]["pid"] != target["pid"]:
                yield {"ph": "s", "cat": "DataFlow", "name": source, "id": number, **spans[source]}
                yield {"ph": "t", "cat": "DataFlow", "name": source, "id": number, **target}

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:
        """The trace as JSON. `show_memory` has no effect, since allocations are not recorded."""
        return json.dumps({"traceEvents": list(self._events(show_dataflow))}, indent=4)
