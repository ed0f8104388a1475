"""`tf.train`: optimizers and what goes with them."""
