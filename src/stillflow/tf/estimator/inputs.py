"""`tf.estimator.inputs`."""

from stillflow.lib.estimator.inputs import numpy_input_fn, pandas_input_fn
