"""`tf.contrib.nccl`."""

from stillflow.lib.train.collectives import all_max, all_min, all_prod, all_sum, broadcast, reduce_sum
