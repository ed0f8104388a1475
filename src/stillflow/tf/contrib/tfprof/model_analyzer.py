"""`tfprof.model_analyzer`."""

from stillflow.lib.parameter_counts import TRAINABLE_VARS_PARAMS_STAT_OPTIONS, print_model_analysis
