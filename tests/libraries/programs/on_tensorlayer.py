"""TensorLayer 1: a classifier trained by `utils.fit`, recurrent networks, and both kinds of file."""

import numpy as np
import tensorflow as tf
from printing import digest, say, show

import tensorlayer as tl  # isort: skip

L = tl.layers
np.random.seed(2)
images, labels = np.random.randn(24, 8, 8, 2).astype("f"), np.random.randint(3, size=24)
words = tl.prepro.pad_sequences([np.random.randint(1, 9, 2 + n % 4).tolist() for n in range(8)])


def classifier(sess):
    x, y = tf.placeholder(tf.float32, [None, 8, 8, 2]), tf.placeholder(tf.int64, [None])
    net = L.DropoutLayer(L.InputLayer(x), 0.8, seed=1)
    net = L.BatchNormLayer(L.Conv2d(net, 4, b_init=None), decay=0.5, act=tf.nn.relu, is_train=True)
    net = L.PRelu6Layer(L.DepthwiseConv2d(L.MaxPool2d(net, (2, 2))))
    branches = [L.DeConv2d(net, 4), L.SubpixelConv2d(net), L.UpSampling2dLayer(net, (2, 2))]
    net = L.InstanceNormLayer(L.ZeroPad2d(L.ConcatLayer(branches), 1))
    net = L.DenseLayer(L.FlattenLayer(L.MeanPool2d(net, (4, 4), (4, 4))), 3)
    say(*[variable.name for variable in net.all_params])
    cost = tl.cost.cross_entropy(net.outputs, y, "cost") + tl.cost.maxnorm_regularizer(0.1)(net.all_params[-2])
    step = tf.train.MomentumOptimizer(0.05, 0.9).minimize(cost)
    L.initialize_global_variables(sess)
    digest("at first", sess.run(net.all_params))
    tl.utils.fit(sess, net, step, cost, images, labels, x, y, batch_size=8, n_epoch=3, X_val=images, y_val=labels)
    digest("trained", sess.run(net.all_params))
    show("predicted", tl.utils.predict(sess, net, images[:2], x, net.outputs))
    tl.files.save_npz_dict(net.all_params, "net.npz", sess)
    tl.files.exists_or_mkdir("kept")
    tl.files.save_ckpt(sess, "net.ckpt", "kept")
    for load in (
        lambda: tl.files.load_and_assign_npz_dict("net.npz", sess),
        lambda: tl.files.load_ckpt(sess, save_dir="kept"),
    ):
        L.initialize_global_variables(sess)
        load()
        digest("loaded", sess.run(net.all_params))


def translator(sess):
    ids, lengths = tf.constant(words), L.retrieve_seq_length_op2(tf.constant(words))
    embedded = L.EmbeddingInputlayer(ids, 9, 4)
    read = L.BiDynamicRNNLayer(embedded, tf.contrib.rnn.GRUCell, {}, 3, sequence_length=lengths, return_last=False)
    net = L.Seq2Seq(
        read,
        embedded,
        tf.contrib.rnn.BasicLSTMCell,
        n_hidden=4,
        n_layer=2,
        return_seq_2d=True,
        encode_sequence_length=lengths,
        decode_sequence_length=lengths,
    )
    cost = tl.cost.cross_entropy_seq_with_mask(L.DenseLayer(net, 9).outputs, ids, tf.sign(ids))
    step = tl.optimizers.AMSGrad(0.05).minimize(cost)
    L.initialize_global_variables(sess)
    show("translator", [sess.run([cost, step])[0] for _ in range(5)])


for part in (classifier, translator):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(3)
        part(session)
