"""`tf.distribute.cluster_resolver`."""

from stillflow.lib.estimator.tpu import TPUClusterResolver
