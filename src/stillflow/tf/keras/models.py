"""`tf.keras.models`."""

from stillflow.lib.keras.engine.cloning import clone_model
from stillflow.lib.keras.engine.model import Model
from stillflow.lib.keras.engine.sequential import Sequential
from stillflow.lib.keras.saving.model_files import (
    load_model,
    model_from_config,
    model_from_json,
    model_from_yaml,
    save_model,
)
