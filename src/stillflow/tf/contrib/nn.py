"""`tf.contrib.nn`."""

from stillflow.ops.ranking import nth_element
from stillflow.tf.nn import conv1d_transpose
