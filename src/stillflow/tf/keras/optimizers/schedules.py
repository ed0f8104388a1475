"""`tf.keras.optimizers.schedules`."""

from stillflow.lib.keras.serialization import serialize_keras_object as serialize
from stillflow.lib.keras.training.schedules import (
    ExponentialDecay,
    InverseTimeDecay,
    LearningRateSchedule,
    PiecewiseConstantDecay,
    PolynomialDecay,
    deserialize,
)
