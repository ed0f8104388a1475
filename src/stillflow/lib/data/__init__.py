"""The classes and functions of `tf.data`."""
