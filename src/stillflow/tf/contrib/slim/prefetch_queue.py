"""`tf.contrib.slim.prefetch_queue`."""

from stillflow.lib.slim.data.reading import prefetch_queue
