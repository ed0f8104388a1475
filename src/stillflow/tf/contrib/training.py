"""`tf.contrib.training`."""

from stillflow.formats.state_files import checkpoints_iterator, wait_for_new_checkpoint
from stillflow.lib.slim.hparams import HParams, parse_values
from stillflow.lib.slim.training import (
    add_gradients_summaries,
    clip_gradient_norms,
    clip_gradient_norms_fn,
    create_train_op,
    multiply_gradients,
)
