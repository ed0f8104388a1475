"""`tf.test.Benchmark`: timing a run, and printing the result."""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Mapping
from typing import Any

from stillflow import proto


def benchmark_config() -> Any:
    config = proto.ConfigProto()
    config.graph_options.rewrite_options.dependency_optimization = proto.RewriterConfig.OFF
    return config


class Benchmark:
    """The base of classes whose `benchmark...` methods time something."""

    def _name(self, name: str | None) -> str:
        frame: Any = sys._getframe(1)
        while name is None and frame is not None:
            name = frame.f_code.co_name if frame.f_code.co_name.startswith("benchmark") else None
            frame = frame.f_back
        return f"{type(self).__name__}.{name or 'benchmark'}"

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: Mapping[str, Any] | None = None,
        name: str | None = None,
        metrics: Any = None,
    ) -> None:
        """Print the figures that are given, on one line."""
        figures = {"iters": iters, "wall_time": wall_time, "cpu_time": cpu_time, "throughput": throughput}
        figures |= {**(extras or {}), **{metric["name"]: metric["value"] for metric in metrics or ()}}
        print(self._name(name), *[f"{key}: {value}" for key, value in figures.items() if value is not None])

    def run_op_benchmark(
        self,
        sess: Any,
        op_or_tensor: Any,
        feed_dict: Any = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: Mapping[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Report and return the median time of a run. No trace or memory use is stored."""
        times = []
        for _ in range(burn_iters + min_iters):
            start = time.perf_counter()
            sess.run(op_or_tensor, feed_dict)
            times.append(time.perf_counter() - start)
        median = statistics.median(times[burn_iters:])
        result: dict[str, Any] = {"iters": min_iters, "wall_time": median, "throughput": mbs / median}
        result |= {"extras": dict(extras or {}), "name": name}
        self.report_benchmark(**result)
        return result
