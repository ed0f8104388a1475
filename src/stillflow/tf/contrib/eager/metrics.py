"""`tf.contrib.eager.metrics`."""

from stillflow.lib.eager.metrics import Accuracy, BinaryAccuracy, CategoricalAccuracy, Mean, Metric, SparseAccuracy
