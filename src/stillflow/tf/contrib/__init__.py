"""`tf.contrib`. Each part loads on first use."""
