"""`tf.contrib.slim.dataset_data_provider`."""

from stillflow.lib.slim.data.providers import DatasetDataProvider
