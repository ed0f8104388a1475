"""`tfprof.tfprof_logger`."""

from stillflow.lib.parameter_counts import write_op_log
