"""`tf.keras`."""

from stillflow.lib.keras.engine.inputs import Input
from stillflow.lib.keras.engine.model import Model
from stillflow.lib.keras.engine.network import KERAS_VERSION as __version__
from stillflow.lib.keras.engine.sequential import Sequential

# Configs and models find these by name, so they must have been loaded.
from stillflow.tf.keras import layers, metrics
