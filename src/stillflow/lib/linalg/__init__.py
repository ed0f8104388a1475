"""The parts of `tf.linalg` that are built from its ops."""
