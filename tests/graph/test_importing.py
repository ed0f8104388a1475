import tensorflow as tf


def test_a_loop_can_be_imported_twice_without_a_scope():
    with tf.Graph().as_default() as source:
        x = tf.placeholder(tf.int32, [], "x")
        tf.identity(tf.while_loop(lambda i: i < x, lambda i: i * 2, [1]), "y")
    y = tf.constant(5)
    for _ in range(2):
        (y,) = tf.import_graph_def(source.as_graph_def(), {"x": y + 1}, ["y:0"], "")
    assert tf.Session().run(y) == 16
