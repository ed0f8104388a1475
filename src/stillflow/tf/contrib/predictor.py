"""Running a SavedModel from Python."""

from stillflow.lib.saving.predictors import from_saved_model
