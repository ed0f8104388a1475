"""`tf.layers`."""

from stillflow.lib.layers.core import Dense, Dropout, Flatten, dense, dropout, flatten
from stillflow.lib.layers.input_spec import InputSpec
from stillflow.lib.layers.scoped import Layer
