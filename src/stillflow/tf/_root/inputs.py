"""Queues, readers and accumulators."""

import stillflow.lib.inputs.runners as _runners  # stored graphs need its codec
from stillflow.lib.data.specs import SparseTensorSpec, TensorSpec, TypeSpec
from stillflow.lib.inputs.accumulators import (
    ConditionalAccumulator,
    ConditionalAccumulatorBase,
    SparseConditionalAccumulator,
)
from stillflow.lib.inputs.queues import FIFOQueue, PaddingFIFOQueue, PriorityQueue, QueueBase, RandomShuffleQueue
from stillflow.lib.inputs.readers import (
    FixedLengthRecordReader,
    IdentityReader,
    ReaderBase,
    TextLineReader,
    TFRecordReader,
    WholeFileReader,
)
