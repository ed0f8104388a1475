"""`tf.keras.datasets.fashion_mnist`."""

from stillflow.lib.keras.datasets import fashion_mnist as load_data
