"""`slim.model_analyzer`."""

from stillflow.lib.slim.model_analyzer import analyze_ops, analyze_vars, tensor_description
