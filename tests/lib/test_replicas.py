import shutil

import numpy as np
import tensorflow as tf

from reference import recorded


def mirrored(reduction):
    def model_fn(features, mode):
        table, factor = tf.get_variable("table", initializer=[[1.0], [2.0], [3.0]]), tf.Variable(2.0, name="factor")
        rows = tf.gather(table, tf.to_int32(features[:, 0]) % 3)
        y = tf.layers.dense(features * rows * factor, 1, kernel_initializer=tf.ones_initializer())
        loss = tf.losses.mean_squared_error(tf.zeros_like(y), y, reduction=reduction)
        step = tf.train.MomentumOptimizer(1e-5, 0.5).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    strategy, config = tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"]), tf.ConfigProto(device_count={"CPU": 2})
    estimator = tf.estimator.Estimator(
        model_fn, config=tf.estimator.RunConfig(train_distribute=strategy, session_config=config)
    )
    estimator.train(lambda: tf.data.Dataset.from_tensor_slices(np.float32(np.arange(8)[:, None])).batch(2), steps=2)
    values = {name: estimator.get_variable_value(name) for name in estimator.get_variable_names()}
    shutil.rmtree(estimator.model_dir)
    return values


@recorded
def test_a_mirrored_estimator_averages_or_sums_its_replicas():
    return [mirrored(reduction) for reduction in (tf.losses.Reduction.MEAN, tf.losses.Reduction.SUM)]
