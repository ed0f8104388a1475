"""`tf.manip`."""

from stillflow.ops.gathering import gather_nd, scatter_nd
from stillflow.ops.joining import tile
from stillflow.ops.reordering import reverse, roll
from stillflow.ops.reshaping import reshape
