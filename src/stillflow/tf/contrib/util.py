"""`tf.contrib.util`."""

from stillflow.base.tensor_proto import make_ndarray, make_tensor_proto
from stillflow.graph.static_values import constant_value
from stillflow.lib.saving.meta_graphs import ops_used_by_graph_def, stripped_op_list_for_graph
