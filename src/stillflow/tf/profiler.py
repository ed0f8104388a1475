"""`tf.profiler`."""

from stillflow.lib.profiler import ProfileOptionBuilder, profile, write_op_log
