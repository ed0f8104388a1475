"""`tf.contrib.util`."""

from stillflow.graph.static_values import constant_value
from stillflow.lib.saving.meta_graphs import stripped_op_list_for_graph
from stillflow.tf import make_ndarray, make_tensor_proto
