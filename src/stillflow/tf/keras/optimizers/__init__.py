"""`tf.keras.optimizers`."""

from stillflow.lib.keras.serialization import serialize_keras_object as serialize
from stillflow.lib.keras.training.optimizer import OptimizerV2 as Optimizer
from stillflow.lib.keras.training.optimizers import (
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    Adamax,
    Ftrl,
    Nadam,
    RMSprop,
    deserialize,
    get,
)
