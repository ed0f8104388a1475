"""`tf.manip`."""

from stillflow.lib.early.arguments import reverse
from stillflow.ops.gathering import gather_nd, scatter_nd
from stillflow.ops.joining import tile
from stillflow.ops.reordering import roll
from stillflow.ops.reshaping import reshape
