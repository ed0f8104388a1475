"""Loading a SavedModel."""

from stillflow.lib.saving.saved_models import load, maybe_saved_model_directory
