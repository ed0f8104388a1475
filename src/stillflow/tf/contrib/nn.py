"""`tf.contrib.nn`."""

from stillflow.lib.nn.contributed import alpha_dropout, scaled_softplus
from stillflow.ops.ranking import nth_element
from stillflow.tf.nn import conv1d_transpose
