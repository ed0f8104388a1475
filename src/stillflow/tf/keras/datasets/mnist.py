"""`tf.keras.datasets.mnist`."""

from stillflow.lib.keras.datasets import mnist as load_data
