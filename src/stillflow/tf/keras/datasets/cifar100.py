"""`tf.keras.datasets.cifar100`."""

from stillflow.lib.keras.datasets import cifar100 as load_data
