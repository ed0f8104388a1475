"""`tf.keras.experimental`."""

from stillflow.lib.keras.estimators import export_saved_model, load_from_saved_model
from stillflow.lib.keras.layers.cells import PeepholeLSTMCell
from stillflow.lib.keras.training.schedules import (
    CosineDecay,
    CosineDecayRestarts,
    LinearCosineDecay,
    NoisyLinearCosineDecay,
)
