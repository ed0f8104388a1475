"""`tf.contrib.slim.data_provider`."""

from stillflow.lib.slim.data.providers import DataProvider
