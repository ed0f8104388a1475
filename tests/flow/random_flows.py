"""Seeded graphs of nested conds and loops. This file also runs on TensorFlow 1.15."""

import random

import tensorflow as tf


def build(seed):
    """Adds the graph. Its placeholders are `x` (2 by 3) and `n`, and its results are `y`, `dx` and `dw`."""
    rng = random.Random(seed)
    x, n = tf.placeholder(tf.float64, [None, 3], "x"), tf.placeholder(tf.int32, [], "n")
    w = tf.constant([[rng.uniform(-1, 1) for _ in range(3)] for _ in range(3)], tf.float64)

    def predicate(values, counters):
        kind, counter = rng.randrange(3), rng.choice(counters)
        if kind == 0:
            return tf.reduce_sum(rng.choice(values)) > rng.uniform(-0.5, 0.5)
        return tf.equal(counter % 2, rng.randrange(2)) if kind == 1 else counter < rng.randrange(3)

    def expression(values, counters, depth):
        a, b = rng.choice(values), rng.choice(values)
        kind = rng.choice(["cond", "loop", "array", "mix"] if depth else ["product", "sum", "rows", "same"])
        inner = lambda more=(), counter=(): expression(values + list(more), counters + list(counter), depth - 1)
        if kind == "cond":
            return tf.cond(predicate(values, counters), inner, inner)
        if kind == "loop":
            limit = rng.choice(counters) + rng.randrange(2)
            body = lambda i, p, q: (i + 1, tf.tanh(inner([p, q], [i]) + q), p * 0.5 + inner([q], [i]))
            return tf.add_n(tf.while_loop(lambda i, *_: i < limit, body, [0, a, b])[1:])
        if kind == "array":
            rows = tf.TensorArray(tf.float64, 2).unstack(tf.stack([a, b]))
            body = lambda i, out: (i + 1, out.write(i, rows.read(i) * inner([], [i])))
            stacked = tf.while_loop(lambda i, _: i < 2, body, [0, tf.TensorArray(tf.float64, 2)])[1].stack()
            return tf.reshape(tf.reduce_mean(stacked, 0), tf.shape(x)) + 0 * x
        if kind == "mix":
            return tf.sin(inner([inner()])) * a
        if kind == "rows":
            return a + tf.gather(w, rng.choice(counters) % 3)
        return tf.matmul(a, w) if kind == "product" else a - 0.5 * b if kind == "sum" else a

    y = tf.identity(expression([x], [n], 3) + tf.matmul(x, w), "y")
    for gradient, name in zip(tf.gradients(tf.sin(y), [x, w]), ["dx", "dw"]):
        tf.identity(gradient, name)


def results(sess):
    x = [[0.3, -0.7, 0.1], [0.9, 0.2, -0.4]]
    return [sess.run(["y:0", "dx:0", "dw:0"], {"x:0": x, "n:0": count}) for count in (0, 2)]
