"""`tf.queue`."""

from stillflow.lib.inputs.queues import FIFOQueue, PaddingFIFOQueue, PriorityQueue, QueueBase, RandomShuffleQueue
