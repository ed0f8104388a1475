"""`slim.learning`."""

from stillflow.lib.slim.training import (
    add_gradients_summaries,
    clip_gradient_norms,
    create_slim_train_op as create_train_op,
    multiply_gradients,
)
