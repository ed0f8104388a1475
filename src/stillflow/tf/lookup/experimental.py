"""`tf.lookup.experimental`."""

from stillflow.lib.lookup.tables import DenseHashTable
