"""TPUEstimator with `use_tpu=False`. What works only on a TPU can be imported, and says so when it is called."""

from __future__ import annotations

import collections
import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from stillflow.lib.estimator import run_config
from stillflow.lib.estimator.estimator import Estimator
from stillflow.lib.estimator.specs import EstimatorSpec, parameters_of
from stillflow.lib.harness.hooks import SessionRunArgs, SessionRunHook
from stillflow.lib.left_out import NO_TPU, refusing
from stillflow.lib.train.modes import ModeKeys
from stillflow.state.variable_scopes import get_variable_scope, variable_scope

REPLICATE_ATTR = "_tpu_replicate"


class ExportSavedModelApiVersion(enum.Enum):
    V1, V2 = 1, 2


def check_positive_integer(value: Any, name: str) -> None:
    if not isinstance(value, int):
        raise TypeError(f"{name} must be an int, not {value!r}")
    if value <= 0:
        raise ValueError(f"{name} must be positive, not {value}")


TPUClusterResolver = refusing(
    "TPUClusterResolver",
    "tpu zone project job_name coordinator_name coordinator_address credentials service discovery_url",
)
CrossShardOptimizer = refusing("CrossShardOptimizer", "opt reduction name group_assignment")
cross_replica_sum = refusing("cross_replica_sum", "x group_assignment name")
initialize_system = refusing("initialize_system", "embedding_config job")
shutdown_system = refusing("shutdown_system", "job")
bfloat16_scope = refusing("bfloat16_scope")
rewrite = refusing("rewrite", "computation inputs infeed_queue device_assignment name")
replicate = refusing("replicate", "computation inputs infeed_queue device_assignment name maximum_shapes")
batch_parallel = refusing("batch_parallel", "computation inputs num_shards infeed_queue device_assignment name")
shard = refusing(
    "shard",
    "computation inputs num_shards input_shard_axes outputs_from_all_shards output_shard_axes infeed_queue "
    "device_assignment name",
)
outside_compilation = refusing("outside_compilation", "computation")


class _NoShards(NamedTuple):
    number_of_shards: None = None


def get_tpu_context() -> _NoShards:
    """What code asks to learn whether it is being built for a TPU."""
    return _NoShards()


class InputPipelineConfig:
    PER_SHARD_V1, PER_HOST_V1, PER_HOST_V2, BROADCAST, SLICED = range(1, 6)


class TPUConfig(NamedTuple):
    """Settings for a TPU. They have no effect without one."""

    iterations_per_loop: int = 2
    num_shards: int | None = None
    num_cores_per_replica: int | None = None
    per_host_input_for_training: Any = InputPipelineConfig.PER_HOST_V1
    tpu_job_name: str | None = None
    initial_infeed_sleep_secs: int | None = None
    input_partition_dims: Any = None
    eval_training_input_configuration: int = InputPipelineConfig.PER_HOST_V1
    experimental_host_call_every_n_steps: int = 1


class RunConfig(run_config.RunConfig):
    """A RunConfig with a `tpu_config`."""

    def __init__(
        self,
        tpu_config: Any = None,
        evaluation_master: Any = None,
        master: Any = None,
        cluster: Any = None,
        **kwargs: Any,
    ) -> None:
        if cluster is not None:
            raise NotImplementedError(f"RunConfig(cluster=...) {NO_TPU}")
        super().__init__(**kwargs)
        self._tpu_config, self._cluster, self._master = tpu_config or TPUConfig(), None, master or self.master
        self._evaluation_master = evaluation_master or master or ""

    def replace(self, **kwargs: Any) -> Any:
        tpu_config = kwargs.pop("tpu_config", self.tpu_config)
        result = super().replace(**kwargs)
        result._tpu_config = tpu_config
        return result


def _applied(function: Callable[..., Any], tensors: Any) -> Any:
    return function(**tensors) if isinstance(tensors, dict) else function(*tensors)


class _RunsEachStep(SessionRunHook):
    def __init__(self, fetches: Any) -> None:
        self._fetches = fetches

    def before_run(self, run_context: Any) -> SessionRunArgs:
        return SessionRunArgs(self._fetches)


class TPUEstimatorSpec(
    collections.namedtuple(
        "TPUEstimatorSpec",
        "mode predictions loss train_op eval_metrics export_outputs scaffold_fn host_call training_hooks "
        "evaluation_hooks prediction_hooks",
        defaults=(None, None, None, None, None, None, None, None, None, None),
    )
):
    """An EstimatorSpec whose scaffold is a function, and whose metrics are a function with its arguments."""

    def as_estimator_spec(self) -> EstimatorSpec:
        metrics = _applied(*self.eval_metrics) if self.eval_metrics else None
        calls = [_RunsEachStep(_applied(*self.host_call))] if self.host_call else []
        return EstimatorSpec(
            self.mode,
            self.predictions,
            self.loss,
            self.train_op,
            metrics,
            self.export_outputs,
            training_hooks=[*(self.training_hooks or ()), *calls],
            scaffold=self.scaffold_fn() if self.scaffold_fn else None,
            evaluation_hooks=[*(self.evaluation_hooks or ()), *calls],
            prediction_hooks=[*(self.prediction_hooks or ()), *calls],
        )


def _set(params: Any, key: str, value: Any) -> None:
    if not hasattr(params, "set_hparam"):
        params[key] = value
    else:
        (params.set_hparam if key in params else params.add_hparam)(key, value)


class TPUEstimator(Estimator):
    """An Estimator that passes each mode's batch size as `params["batch_size"]`. `use_tpu` must be false.

    The arguments that are about TPUs have no effect.
    """

    def __init__(
        self,
        model_fn: Any = None,
        model_dir: Any = None,
        config: Any = None,
        params: Any = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        batch_axis: Any = None,
        eval_on_tpu: bool = True,
        export_to_tpu: bool = True,
        export_to_cpu: bool = True,
        warm_start_from: Any = None,
        embedding_config_spec: Any = None,
        export_saved_model_api_version: Any = 1,
    ) -> None:
        if use_tpu or embedding_config_spec is not None or not export_to_cpu:
            raise NotImplementedError(f"This TPUEstimator {NO_TPU}")
        if not isinstance(config, RunConfig):
            raise ValueError(f"config must be a tf.contrib.tpu.RunConfig, not {config!r}.")
        if params is not None and any(key in params for key in ("batch_size", "context")):
            raise ValueError("params cannot have the keys batch_size and context: TPUEstimator sets them.")
        super().__init__(model_fn, model_dir, config, params, warm_start_from)
        self._batch_sizes = {ModeKeys.TRAIN: train_batch_size, ModeKeys.EVAL: eval_batch_size}
        self._batch_sizes[ModeKeys.PREDICT] = predict_batch_size

    def _create_global_step(self) -> None:
        with variable_scope(get_variable_scope(), use_resource=True, auxiliary_name_scope=False):
            super()._create_global_step()

    def _params_for(self, mode: str, is_for_input: bool) -> Any:
        params = self.params
        if self._batch_sizes[mode] is not None:
            _set(params, "batch_size", self._batch_sizes[mode])
        if not is_for_input:
            _set(params, "use_tpu", False)
        return params

    def _call_input_fn(self, input_fn: Callable[..., Any], mode: str) -> Any:
        if "params" not in parameters_of(input_fn):
            raise ValueError('The input function of a TPUEstimator must take `params`, which holds "batch_size".')
        return super()._call_input_fn(input_fn, mode)

    def _serving_model(self, serving_input_receiver_fn: Callable[[], Any]) -> Any:
        sizes, self._batch_sizes = self._batch_sizes, dict.fromkeys(self._batch_sizes)  # a served batch has any size
        try:
            return super()._serving_model(serving_input_receiver_fn)
        finally:
            self._batch_sizes = sizes

    def _as_spec(self, result: Any) -> EstimatorSpec:
        return super()._as_spec(result.as_estimator_spec() if isinstance(result, TPUEstimatorSpec) else result)
