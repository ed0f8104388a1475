"""`tf.distributions` and `tf.contrib.distributions`."""
