import numpy as np
import tensorflow as tf
from tensorflow.python.training import slot_creator

from reference import attempt, recorded, run

train = tf.train
MAKERS = [
    lambda: train.GradientDescentOptimizer(0.1),
    lambda: train.MomentumOptimizer(0.05, 0.9, use_nesterov=True),
    lambda: train.AdamOptimizer(0.05),
    lambda: train.AdagradOptimizer(0.1, 0.3),
    lambda: train.AdadeltaOptimizer(1.0, epsilon=1e-3),
    lambda: train.RMSPropOptimizer(0.05),
    lambda: train.RMSPropOptimizer(0.05, momentum=0.5, centered=True),
    lambda: train.FtrlOptimizer(0.5, l1_regularization_strength=0.01, accum_name="a"),
    lambda: train.FtrlOptimizer(0.5, -0.4, l2_shrinkage_regularization_strength=0.1),
    lambda: train.ProximalGradientDescentOptimizer(0.1, 0.05, 0.1),
    lambda: train.ProximalAdagradOptimizer(0.1, 0.2, 0.05, 0.1),
    lambda: train.AdagradDAOptimizer(0.5, tf.constant(3, tf.int64), l1_regularization_strength=0.1),
    lambda: ReorderedAdam(0.05),
]


class ReorderedAdam(train.AdamOptimizer):
    def _apply_sparse_shared(self, grad, var, indices, scatter_add):
        return super()._apply_sparse_shared(grad[::-1], var, indices[::-1], scatter_add)


def trained(make, use_resource, dtype):
    with tf.Graph().as_default(), tf.Session() as sess:
        rng, seen = np.random.RandomState(0), []
        table = tf.Variable(rng.randn(5, 2), dtype=dtype, name="table", use_resource=use_resource)
        w = tf.Variable(rng.randn(2), dtype=dtype, name="w", use_resource=use_resource)
        ids = tf.placeholder(tf.int32, [3])
        optimizer = make()
        step = tf.Variable(0, use_resource=use_resource, trainable=False)
        update = optimizer.minimize(tf.reduce_sum(tf.square(tf.gather(table, ids) * w - 0.5)), step)
        sess.run(tf.global_variables_initializer())
        for rows in ([0, 1, 1], [2, 0, 3], [3, 3, 3]):
            seen.append(sess.run(update, {ids: rows}))
        names = [update.name, optimizer.get_slot_names(), [v.name for v in optimizer.variables()]]
        return seen, names, [(v.name, sess.run(v)) for v in tf.global_variables()]


@recorded
def test_every_optimizer_on_reference_variables():
    return [trained(make, False, tf.float32) for make in MAKERS]


@recorded(tiers=["numpy"], tolerance=1e-6)
def test_every_optimizer_on_resource_variables():
    return [trained(make, True, tf.float32) for make in MAKERS], trained(MAKERS[2], True, tf.float64)


@recorded(tiers=["numpy"])
def test_slots_are_named_after_their_variables():
    with tf.variable_scope("model"):
        w = tf.get_variable("w", [4, 2], partitioner=tf.fixed_size_partitioner(2))
        loss = tf.reduce_sum(w)
        first = train.AdamOptimizer()
        ops = [first.minimize(loss), first.minimize(loss, name="again"), train.AdamOptimizer().minimize(loss)]
    free = tf.Variable(tf.placeholder_with_default([1.0, 2.0], None), validate_shape=False, name="free")
    extra = slot_creator.create_zeros_slot(free, "extra")
    slices = [
        v._save_slice_info and [v._save_slice_info.full_name, v._save_slice_info.spec] for v in tf.global_variables()
    ]
    return [v.name for v in tf.global_variables()], slices, tf.get_collection("train_op") == ops, run(extra)


@recorded
def test_constraints_follow_the_update():
    w = tf.Variable([1.0, 0.1], constraint=tf.nn.relu)
    update = train.GradientDescentOptimizer(0.5).minimize(tf.reduce_sum(w), gate_gradients=train.Optimizer.GATE_GRAPH)
    with tf.control_dependencies([update]):
        return run(w.read_value()), attempt(train.AdamOptimizer().minimize, tf.gather(w, 0))


@recorded(tiers=["numpy"])
def test_mistakes():
    optimizer = train.AdamOptimizer()
    none = attempt(optimizer.minimize, tf.constant(1.0))
    w = tf.Variable(1.0)
    with tf.variable_scope("shared", reuse=True):
        reusing = attempt(optimizer.minimize, w * w)
    return [
        none,
        reusing,
        attempt(optimizer.minimize, tf.constant(1.0)),
        attempt(optimizer.minimize, tf.cast(w, tf.int32)),
        attempt(optimizer.compute_gradients, w * w, gate_gradients=5),
        attempt(optimizer.apply_gradients, []),
        attempt(optimizer.apply_gradients, [(None, w)]),
        attempt(optimizer.apply_gradients, [(w * 1, w * 2)]),
        attempt(train.Optimizer(False, "base").minimize, w * w),
        attempt(train.AdagradOptimizer, 0.1, 0.0),
        attempt(train.FtrlOptimizer, 0.1, 0.5),
    ]


@recorded(tiers=["numpy"])
def test_the_global_step():
    before = train.get_global_step()
    with tf.name_scope("outer"):
        step = train.get_or_create_global_step()
    errors = [attempt(train.create_global_step), attempt(train.assert_global_step, tf.constant(1.0))]
    return before, step.name, step.dtype, step is train.get_global_step(), tf.trainable_variables(), errors, run(step)
