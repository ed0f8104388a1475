"""`tf.contrib.slim.dataset`."""

from stillflow.lib.slim.data.providers import Dataset
