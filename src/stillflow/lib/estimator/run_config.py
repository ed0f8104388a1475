"""RunConfig: how an Estimator saves and logs, and its place in a cluster."""

from __future__ import annotations

import copy
import json
import os
from typing import Any

from stillflow import proto
from stillflow.base.text import path_to_str
from stillflow.cluster.specs import ClusterSpec
from stillflow.lib.harness.monitored import USE_DEFAULT
from stillflow.lib.train.replicas import MirroredStrategy

_COUNTS = (
    "save_summary_steps",
    "save_checkpoints_steps",
    "save_checkpoints_secs",
    "keep_checkpoint_max",
    "keep_checkpoint_every_n_hours",
    "log_step_count_steps",
)
_STRATEGIES = ("train_distribute", "eval_distribute", "experimental_distribute")
_OTHERS = ("model_dir", "tf_random_seed", "session_config", "device_fn", "protocol")
_SETTINGS = (*_COUNTS, *_STRATEGIES, *_OTHERS, "experimental_max_worker_delay_secs", "session_creation_timeout_secs")


def read_tf_config() -> dict[str, Any]:
    try:
        return json.loads(os.environ.get("TF_CONFIG") or "{}")
    except json.JSONDecodeError as error:
        raise ValueError(f"The environment variable TF_CONFIG is not JSON: {error}") from None


def default_session_config() -> Any:
    options = {"rewrite_options": {"meta_optimizer_iterations": "ONE"}}
    return proto.ConfigProto(allow_soft_placement=True, graph_options=options)


class RunConfig:
    """Settings that do not change the model. Read them as attributes, and change them with `replace`.

    The task's place in a cluster comes from the JSON in the environment variable TF_CONFIG.
    """

    def __init__(
        self,
        model_dir: Any = None,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_steps: Any = USE_DEFAULT,
        save_checkpoints_secs: Any = USE_DEFAULT,
        session_config: Any = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        train_distribute: Any = None,
        device_fn: Any = None,
        protocol: str | None = None,
        eval_distribute: Any = None,
        experimental_distribute: None = None,
        experimental_max_worker_delay_secs: int | None = None,
        session_creation_timeout_secs: float = 7200,
    ) -> None:
        if save_checkpoints_secs is USE_DEFAULT:
            save_checkpoints_secs = 600 if save_checkpoints_steps is USE_DEFAULT else None
        save_checkpoints_steps = None if save_checkpoints_steps is USE_DEFAULT else save_checkpoints_steps
        environment, model_dir = read_tf_config(), path_to_str(model_dir)
        if model_dir and environment.get("model_dir", model_dir) != model_dir:
            raise ValueError(f"model_dir is {model_dir!r}, but TF_CONFIG has {environment['model_dir']!r}.")
        model_dir = environment.get("model_dir", model_dir)
        arguments = locals()
        self._change({name: arguments[name] for name in _SETTINGS})
        self._join(environment)
        if self._jobs and session_config is None:
            own = {"worker": [f"worker/task:{self.task_id}"], "ps": ["worker", "chief", "master"]}
            self._session_config = default_session_config()
            self._session_config.device_filters.extend(
                f"/job:{job}" for job in ["ps", *own.get(self.task_type, [self.task_type])]
            )

    @property
    def cluster_spec(self) -> ClusterSpec:
        return ClusterSpec(self._jobs)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)[f"_{name}"]
        except KeyError:
            raise AttributeError(f"A RunConfig has no attribute {name!r}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        if f"_{name}" in vars(self):
            raise AttributeError(f"{name} cannot be set. Use config.replace({name}=...).")
        super().__setattr__(name, value)

    def _change(self, changes: dict[str, Any]) -> None:
        for name, value in changes.items():
            if name not in _SETTINGS:
                raise ValueError(f"Replacing {name} is not supported. These can be replaced: {', '.join(_SETTINGS)}.")
            if value is not None and name in _STRATEGIES and not isinstance(value, MirroredStrategy):
                raise ValueError(f"{name} must be None, a MirroredStrategy or a OneDeviceStrategy, not {value!r}.")
            if value is not None and name in _COUNTS and value < 0:
                raise ValueError(f"{name} should be >= 0, not {value}.")
            setattr(self, f"_{name}", path_to_str(value))
        pair = ["save_checkpoints_steps", "save_checkpoints_secs"]
        for name, other in (pair, pair[::-1]):
            if changes.get(name) is not None:
                if changes.get(other) is not None:
                    raise ValueError("`save_checkpoints_steps` and `save_checkpoints_secs` cannot be both set.")
                setattr(self, f"_{other}", None)
        if self.model_dir == "":
            raise ValueError("model_dir should be non-empty.")
        if not isinstance(self.tf_random_seed, int | None):
            raise ValueError(f"tf_random_seed must be an integer, not {self.tf_random_seed!r}.")
        if self.session_config is not None and not isinstance(self.session_config, proto.ConfigProto):
            raise ValueError(f"session_config must be a ConfigProto, not {self.session_config!r}.")

    def _join(self, environment: dict[str, Any]) -> None:
        jobs, task = environment.get("cluster") or {}, environment.get("task") or {}
        self._jobs, self._service, self._evaluation_master = jobs, environment.get("service"), ""
        self._task_type, self._task_id = task.get("type", "worker"), int(task.get("index", 0))
        self._master, self._is_chief, self._global_id_in_cluster = "", not jobs, 0
        self._num_ps_replicas, self._num_worker_replicas = 0, 1
        if not jobs:
            if (self.task_type, self.task_id) != ("worker", 0):
                raise ValueError(f"Without a cluster in TF_CONFIG, the task must be worker 0, not {task}.")
            return
        chiefs = [job for job in ("chief", "master") if job in jobs]
        if len(chiefs) != 1 or len(jobs[chiefs[0]]) != 1:
            raise ValueError('The cluster in TF_CONFIG must have exactly one "chief" or "master" task.')
        if not {"type", "index"} <= task.keys():
            raise ValueError("With a cluster, TF_CONFIG must give the task's type and index.")
        if self.task_type == "evaluator":
            self._jobs, self._num_worker_replicas, self._global_id_in_cluster = {}, 0, None  # type: ignore[assignment]
            return
        if not 0 <= self.task_id < len(jobs.get(self.task_type, ())):
            raise ValueError(f"The task {task} of TF_CONFIG is not in its cluster, {jobs}.")
        order = sorted(jobs, key=lambda job: (job not in chiefs, job == "ps", job))
        self._global_id_in_cluster = self.task_id + sum(len(jobs[job]) for job in order[: order.index(self.task_type)])
        self._master, self._is_chief = f"grpc://{jobs[self.task_type][self.task_id]}", self.task_type in chiefs
        self._num_ps_replicas, self._num_worker_replicas = len(jobs.get("ps", ())), len(jobs.get("worker", ())) + 1

    def replace(self, **kwargs: Any) -> Any:
        """A copy with some settings changed."""
        result = copy.copy(self)
        result._change(kwargs)
        return result
