"""Ops to run when a SavedModel is loaded."""

from stillflow.lib.saving.saved_models import main_op, main_op_with_restore
