"""`tf.losses`, and what it shares with `tf.metrics`."""
