"""`tf.distribute`: strategies for an Estimator."""

from stillflow.lib.train.replicas import MirroredStrategy, OneDeviceStrategy
