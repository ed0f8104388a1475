"""`tf.keras.datasets.cifar10`."""

from stillflow.lib.keras.datasets import cifar10 as load_data
