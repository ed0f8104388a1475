"""`tf.tpu`."""

from stillflow.lib.estimator.tpu import (
    CrossShardOptimizer,
    batch_parallel,
    bfloat16_scope,
    cross_replica_sum,
    initialize_system,
    outside_compilation,
    replicate,
    rewrite,
    shard,
    shutdown_system,
)
from stillflow.lib.left_out import core  # type: ignore[attr-defined]
