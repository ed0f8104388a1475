import tensorflow as tf
from tensorflow.python.training import moving_averages

from reference import Case, attempt, floats, recorded, table

train = tf.train
SCHEDULES = [
    lambda step: train.exponential_decay(0.5, step, 10, 0.3),
    lambda step: train.exponential_decay(0.5, step, 10, 0.3, True, "rate"),
    lambda step: train.piecewise_constant(step, [3, 12], [0.5, 0.1, 0.02]),
    lambda step: train.polynomial_decay(0.5, step, 20, 0.01, 2.0),
    lambda step: train.polynomial_decay(0.5, step, 10, cycle=True),
    lambda step: train.natural_exp_decay(0.5, step, 10, 0.5),
    lambda step: train.inverse_time_decay(0.5, step, 10, 2.0, True),
    lambda step: train.cosine_decay(0.5, step, 20, 0.1),
    lambda step: train.cosine_decay_restarts(0.5, step, 5, m_mul=0.5),
    lambda step: train.cosine_decay_restarts(0.5, step, 5, 1.0, alpha=0.1),
    lambda step: train.linear_cosine_decay(0.5, step, 20, 1.5, 0.1),
    lambda step: train.noisy_linear_cosine_decay(0.5, step, 20),
]


@recorded
def test_schedules_give_the_same_rates_from_as_many_nodes():
    seen = []
    for schedule in SCHEDULES:
        with tf.Graph().as_default() as graph, tf.Session() as sess:
            tf.set_random_seed(1)
            step = train.get_or_create_global_step()
            rate = schedule(step)
            values = [sess.run(rate, {step: at}) for at in (0, 3, 4, 12, 13, 27)]
            seen.append([len(graph.get_operations()), rate.name, values])
    return seen, attempt(train.piecewise_constant, 1, [1], [1.0]), attempt(train.piecewise_constant, 1, [1.0], [1, 2])


@recorded
def test_moving_averages():
    w, x = tf.Variable([1.0, 2.0], name="w"), tf.placeholder(tf.float32, [2], name="x")
    other = tf.Variable(3.0, trainable=False, name="other", use_resource=True)
    averages = [
        train.ExponentialMovingAverage(0.9, tf.constant(2)),
        train.ExponentialMovingAverage(0.8, None, True, "e"),
    ]
    updates = [average.apply([w, x, other]) for average in averages]
    with tf.variable_scope("inner"):
        mean = tf.get_variable("mean", [2], initializer=tf.zeros_initializer(), trainable=False)
        updates.append(moving_averages.assign_moving_average(mean, x, 0.7))
    updates.append(moving_averages.weighted_moving_average(x, 0.5, x * x))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for value in ([1, 5], [3, -2]):
            w.load(value)
            results = sess.run(updates, {x: value})
        values = [(v.name, sess.run(v)) for v in tf.global_variables()]
    restored = {
        name: v.name for name, v in train.ExponentialMovingAverage(0.9, name="new").variables_to_restore().items()
    }
    return results, values, restored, averages[1].average_name(x), attempt(averages[0].apply, [tf.Variable(1)])


def clip_together(a, b, limit):
    clipped, norm = tf.clip_by_global_norm([a, None, tf.IndexedSlices(b, tf.constant([0, 2]))], limit)
    return clipped[0], clipped[2], norm


test_clipping = table(
    Case(tf.clip_by_value, [floats(2, 3), -1, floats(3, low=0)], bad=[[floats(1, 3), 0, floats(2, 3)]]),
    Case(tf.clip_by_norm, [floats(2, 3), 1.5], [floats(2, 3), 1.5, [1]], [floats(2, low=0, high=0), 1]),
    Case(tf.clip_by_average_norm, [floats(2, 3), 0.1]),
    Case(clip_together, [floats(3), floats(2, 2), 1], [floats(3), floats(2, 2), 100.0]),
)
