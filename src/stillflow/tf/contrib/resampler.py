"""`tf.contrib.resampler`."""

from stillflow.lib.nn.contributed import resampler
