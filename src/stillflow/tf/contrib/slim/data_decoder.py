"""`tf.contrib.slim.data_decoder`."""

from stillflow.lib.slim.data.decoders import DataDecoder
