"""The standard tags of a SavedModel's graphs."""

from stillflow.lib.saving.saved_models import GPU, SERVING, TPU, TRAINING
