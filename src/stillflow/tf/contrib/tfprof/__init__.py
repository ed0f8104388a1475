"""`tf.contrib.tfprof`."""
