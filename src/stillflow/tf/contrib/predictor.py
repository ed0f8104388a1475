"""Running a SavedModel from Python."""

from stillflow.lib.estimator.exporting import from_estimator
from stillflow.lib.saving.predictors import from_saved_model
