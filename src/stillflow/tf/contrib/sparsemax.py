"""`tf.contrib.sparsemax`."""

from stillflow.lib.nn.contributed import sparsemax, sparsemax_loss
