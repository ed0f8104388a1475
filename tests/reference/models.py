"""What to record of a model that was built with only the graph's seed set."""

import numpy as np
import tensorflow as tf


def wavy(*shape):
    return np.cos(np.arange(np.prod(shape)) ** 1.1).reshape(shape).astype(np.float32)


def described():
    """The nodes, and the variables with their shapes and collections."""
    graph = tf.get_default_graph()
    keys = sorted(key for key in graph.get_all_collection_keys() if isinstance(key, str) and "context" not in key)
    collections = {
        key: [getattr(x, "name", "") for x in tf.get_collection(key)] for key in keys if tf.get_collection(key)
    }
    return (
        sorted(op.name + " " + op.type for op in graph.get_operations()),
        collections,
        [v.shape for v in tf.global_variables()],
    )


def trained(outputs, feeds=None, steps=2):
    """The model's description, its outputs and loss in each of a few steps, and its variables after them."""
    seen = described()
    loss = tf.add_n([tf.reduce_mean(tf.sin(y + 1)) for y in outputs] + tf.get_collection("regularization_losses"))
    with tf.control_dependencies([loss] + tf.get_collection("update_ops")):
        step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        values = [sess.run([outputs, loss, step], feeds)[:2] for _ in range(steps)]
        variables = np.concatenate([np.ravel(x) for x in sess.run(tf.global_variables())])
    return seen, [y.shape for y in outputs], values, variables
