"""`tf.layers.experimental`."""

from stillflow.lib.layers.scoped import keras_style_scope, set_keras_style
