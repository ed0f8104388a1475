"""Observes a seeded model as a whole: its variables, its number of nodes, its results and its gradients."""

import collections

import numpy as np
import tensorflow as tf
from tensorflow.python.util import nest


def sequences(*shape):
    """A placeholder of unknown batch size, which holds the same numbers each time unless it is fed."""
    values = np.random.RandomState(sum(shape)).uniform(-1, 1, shape).astype(np.float32)
    return tf.placeholder_with_default(values, (None,) + shape[1:])


def observed(build, gradients=True, same_nodes=True):
    """With only a graph seed, random values match TensorFlow's only if as many nodes come before them."""
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        tf.set_random_seed(7)
        results = [x for x in nest.flatten(build()) if x is not None]
        seen = {"shapes": [str(x.shape) for x in results], "variables": [v.name for v in tf.global_variables()]}
        if same_nodes:
            kinds = collections.Counter(op.type.replace("AddV2", "Add") for op in graph.get_operations())
            seen["nodes"] = sorted("{} {}".format(*pair) for pair in kinds.items())
        slopes = []
        if gradients:
            loss = tf.add_n([tf.reduce_sum(tf.sin(x + 0.5)) for x in results if x.dtype.is_floating])
            slopes = [tf.convert_to_tensor(x) for x in tf.gradients(loss, tf.trainable_variables()) if x is not None]
        sess.run(tf.global_variables_initializer())
        seen["values"], seen["values of gradients"] = sess.run([results, slopes])
        return seen


def each(models, **options):
    return {name: observed(build, **options) for name, build in models.items()}
