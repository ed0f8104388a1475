import tensorflow as tf

from reference import recorded


@recorded
def test_a_variable_with_no_elements_needs_no_initializer():
    words, rows = tf.Variable([], dtype=tf.string, collections=[]), tf.Variable(tf.zeros([0, 2]))
    grow = tf.assign(words, tf.concat([words, ["a"]], 0), validate_shape=False)
    with tf.Session() as session:
        return session.run([rows, tf.is_variable_initialized(rows)]), session.run(grow), session.run(grow)
