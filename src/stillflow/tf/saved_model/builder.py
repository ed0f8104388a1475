"""Writing a SavedModel."""

from stillflow.lib.saving.saved_models import SavedModelBuilder
