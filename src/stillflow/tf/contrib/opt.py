"""`tf.contrib.opt`."""

from stillflow.lib.train.adam_variants import AdaMaxOptimizer, LazyAdamOptimizer, NadamOptimizer
from stillflow.lib.train.external_optimizers import ExternalOptimizerInterface, ScipyOptimizerInterface
from stillflow.lib.train.optimizer_wrappers import MovingAverageOptimizer, VariableClippingOptimizer
from stillflow.lib.train.scaled_optimizers import (
    AddSignOptimizer,
    LARSOptimizer,
    PowerSignOptimizer,
    RegAdagradOptimizer,
)
from stillflow.lib.train.weight_decay import (
    AdamWOptimizer,
    DecoupledWeightDecayExtension,
    MomentumWOptimizer,
    extend_with_decoupled_weight_decay,
)
