"""`tf.contrib.distribute`."""

from stillflow.lib.train.replicas import CountedMirroredStrategy as MirroredStrategy, OneDeviceStrategy
