"""`tfprof.model_analyzer`."""

from stillflow.lib.profiler import FLOAT_OPS_OPTIONS, TRAINABLE_VARS_PARAMS_STAT_OPTIONS, print_model_analysis
