"""`tfprof.tfprof_logger`."""

from stillflow.lib.profiler import write_op_log
