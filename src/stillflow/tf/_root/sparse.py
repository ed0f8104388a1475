"""Sparse tensors."""

from stillflow.ops.segment_reductions import sparse_segment_mean, sparse_segment_sqrt_n, sparse_segment_sum
from stillflow.ops.sparse_basics import sparse_placeholder, sparse_tensor_to_dense, sparse_to_dense
