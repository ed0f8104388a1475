import tensorflow as tf


def test_private_paths_reach_the_public_functions():
    from tensorflow.contrib.distributions.python.ops import categorical, mvn_diag
    from tensorflow.python.ops import math_ops, weights_broadcast_ops
    from tensorflow.python.ops.distributions import normal
    from tensorflow.python.ops.losses import losses

    assert (math_ops.reduce_sum, losses.huber_loss) == (tf.reduce_sum, tf.losses.huber_loss)
    assert (normal.Normal, categorical.Categorical) == (tf.distributions.Normal, tf.distributions.Categorical)
    assert mvn_diag.MultivariateNormalDiag is tf.contrib.distributions.MultivariateNormalDiag
    assert weights_broadcast_ops.broadcast_weights(2.0, tf.ones([3])).shape == [3]
