"""`tf.contrib.mixed_precision`."""

from stillflow.lib.train.loss_scaling import (
    ExponentialUpdateLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
    LossScaleOptimizer,
)
