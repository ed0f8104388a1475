import numpy as np
import pytest
import tensorflow as tf

layers = tf.layers


def test_an_error_names_the_layer_and_the_shape():
    with pytest.raises(ValueError, match=r"stem.*\(1, 4, 4, \?\)"):
        layers.conv2d(tf.placeholder(tf.float32, [1, 4, 4, None]), 2, 3, name="stem")


@pytest.mark.parametrize("updates", [False, True])
def test_saving_after_training_without_the_updates_warns(tmp_path, capsys, updates):
    loss = tf.reduce_sum(layers.batch_normalization(tf.constant(np.eye(3), tf.float32), training=True) ** 3)
    step = [tf.train.GradientDescentOptimizer(0.1).minimize(loss), tf.get_collection("update_ops") * updates]
    saver = tf.train.Saver()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        saver.save(sess, str(tmp_path / "untrained"))
        assert not capsys.readouterr().err
        sess.run(step)
        saver.save(sess, str(tmp_path / "a")), saver.save(sess, str(tmp_path / "b"))
    assert capsys.readouterr().err.count("UPDATE_OPS have never run") == (not updates)
