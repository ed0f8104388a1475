"""`tf.keras.datasets.boston_housing`."""

from stillflow.lib.keras.datasets import boston_housing as load_data
