"""Sonnet 1: modules that share variables, its networks and recurrent cores, custom getters and savers."""

import numpy as np
import tensorflow as tf
from printing import digest, say, show

import sonnet as snt  # isort: skip

rng = np.random.RandomState(4)
images, labels = rng.randn(6, 8, 8, 2).astype("f"), rng.randint(3, size=6)


def train(label, sess, loss):
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)
    sess.run(tf.global_variables_initializer())
    show(label, [sess.run([loss, step])[0] for _ in range(5)])
    digest(label + " variables", sess.run(tf.global_variables()))


class Classifier(snt.AbstractModule):
    def _build(self, x, is_training):
        x = snt.nets.ConvNet2D([4, 4], [3], [1, 2], [snt.SAME], activation=tf.tanh)(x)
        x = snt.BatchNormV2(decay_rate=0.5)(snt.SeparableConv2D(3, 2, 2, use_bias=False)(x), is_training)
        return snt.nets.MLP([5, 3], regularizers={"w": tf.nn.l2_loss})(snt.LayerNorm()(snt.BatchFlatten()(x)))


def classifier(sess):
    module = Classifier(name="classifier")
    loss = tf.losses.sparse_softmax_cross_entropy(labels, module(tf.constant(images), True))
    tested = module(tf.constant(images[:2]), False)
    say(*[variable.name for variable in module.get_all_variables()])
    train("classifier", sess, loss + 0.01 * tf.losses.get_regularization_loss())
    saver = snt.get_saver(module)
    path = saver.save(sess, "./module")
    sess.run(tf.global_variables_initializer())
    saver.restore(sess, path)
    show("restored", sess.run(tested))
    say(*[name for name, _ in tf.train.list_variables(path)])


def autoencoder(sess):
    encoder = snt.Conv2D(3, 3, stride=2)
    quantized = snt.nets.VectorQuantizerEMA(3, 4, 0.25, 0.9)(encoder(tf.constant(images)), True)
    train(
        "autoencoder",
        sess,
        tf.reduce_mean((encoder.transpose()(quantized["quantize"]) - images) ** 2) + quantized["loss"],
    )


def recurrent(sess):
    x = snt.BatchApply(snt.Linear(4))(snt.Embed(3, 2)(tf.constant(np.resize(labels, (6, 5)))))
    cores = [snt.LSTM(4, use_peepholes=True, use_layer_norm=True), snt.GRU(3), snt.VanillaRNN(3)]
    loss = 0
    for core in (snt.DeepRNN(cores), snt.RelationalMemory(2, 2, 2)):
        outputs, _ = tf.nn.dynamic_rnn(core, x, initial_state=core.initial_state(6, trainable=True))
        loss += tf.losses.sparse_softmax_cross_entropy(labels, snt.Linear(3)(outputs[:, -1]))
    train("recurrent", sess, loss)


def bayesian(sess):
    getters = snt.custom_getters.bayes_by_backprop
    with tf.variable_scope("uncertain", custom_getter=getters.bayes_by_backprop_getter()):
        logits = snt.Linear(3)(tf.constant(images[:, 0, 0]))
    train("bayesian", sess, tf.losses.sparse_softmax_cross_entropy(labels, logits) + 1e-5 * getters.get_total_kl_cost())


for part in (classifier, autoencoder, recurrent, bayesian):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(5)
        part(session)
