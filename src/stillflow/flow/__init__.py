"""Conds, loops, TensorArray and `tf.gradients`."""
