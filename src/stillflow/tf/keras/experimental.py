"""`tf.keras.experimental`."""

from stillflow.lib.keras.layers.cells import PeepholeLSTMCell
from stillflow.lib.keras.training.schedules import (
    CosineDecay,
    CosineDecayRestarts,
    LinearCosineDecay,
    NoisyLinearCosineDecay,
)
