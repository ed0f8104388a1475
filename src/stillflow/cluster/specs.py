"""The jobs and tasks of a cluster, and the device function that deals variables out to them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from stillflow import proto
from stillflow.base.device_spec import DeviceSpec, merged_name

STANDARD_PS_OPS = (
    *("Variable", "VariableV2", "VarHandleOp", "ResourceConditionalAccumulator"),
    *(
        f"Mutable{kind}{version}"
        for kind in ("HashTable", "HashTableOfTensors", "DenseHashTable")
        for version in ("", "V2")
    ),
)


class ClusterSpec:
    """For each job, its tasks' addresses: a list, or a dict by task number."""

    _jobs: dict[str, dict[int, str]]

    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster._jobs
        elif isinstance(cluster, proto.ClusterDef):
            cluster = {job.name: dict(job.tasks) for job in cluster.job}
        if not isinstance(cluster, dict) or not all(isinstance(x, list | tuple | dict) for x in cluster.values()):
            raise TypeError(f"A cluster is a dict from job names to lists or dicts of addresses, not {cluster!r}")
        self._jobs = {
            job: dict(tasks if isinstance(tasks, dict) else enumerate(tasks)) for job, tasks in cluster.items()
        }
        self.as_cluster_def()

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClusterSpec) and self._jobs == other._jobs

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))})"

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def _tasks(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}")
        return self._jobs[job_name]

    def num_tasks(self, job_name: str) -> int:
        return len(self._tasks(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        return sorted(self._tasks(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        if task_index not in self._tasks(job_name):
            raise ValueError(f"No task with index {task_index!r} in job {job_name!r}")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[Any]:
        """With None where a task number is unused."""
        tasks = self._tasks(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Any]:
        return {
            job: dict(tasks) if None in self.job_tasks(job) else self.job_tasks(job)
            for job, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> Any:
        return proto.ClusterDef(job=[{"name": job, "tasks": self._jobs[job]} for job in sorted(self._jobs)])


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Any = None,
    ps_strategy: Any = None,
) -> Callable[[Any], str] | None:
    """A function for `tf.device` that puts variables on the ps tasks in turn, and all else on `worker_device`."""
    ps = DeviceSpec.from_string(ps_device or "")
    if cluster is not None:
        ps_tasks = len((cluster.as_dict() if isinstance(cluster, ClusterSpec) else cluster).get(ps.job or "") or ())
    if not ps_tasks:
        return None
    turns, kinds = itertools.cycle(range(ps_tasks)), STANDARD_PS_OPS if ps_ops is None else ps_ops
    if not callable(choose := (lambda _: next(turns)) if ps_strategy is None else ps_strategy):
        raise TypeError("ps_strategy must be callable")

    def device(op: Any) -> str:
        if op.device and not merge_devices:
            return op.device
        if not ps_device or (op.op if isinstance(op, proto.NodeDef) else op.type) not in kinds:
            return merged_name(worker_device or "", op.device or "")
        on_ps = ps.job and DeviceSpec.from_string(op.device or "").job in (None, ps.job)
        return merged_name((ps.replace(task=choose(op)) if on_ps else ps).to_string(), op.device or "")

    return device
