"""`tf.contrib.estimator`."""

from stillflow.lib.estimator.early_stopping import (
    make_early_stopping_hook,
    stop_if_higher_hook,
    stop_if_lower_hook,
    stop_if_no_decrease_hook,
    stop_if_no_increase_hook,
)
from stillflow.lib.estimator.extensions import add_metrics
from stillflow.lib.estimator.results import read_eval_metrics
