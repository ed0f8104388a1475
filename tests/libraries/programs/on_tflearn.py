"""TFLearn 0.3: a residual network with preprocessing, recurrent layers, a text generator, and each optimizer."""

import numpy as np
import tensorflow as tf
from printing import digest, say, show

import tflearn  # isort: skip

rng = np.random.RandomState(5)
images, labels = rng.randn(16, 8, 8, 2) + 1, np.eye(3)[rng.randint(3, size=16)]
words = tflearn.data_utils.pad_sequences([rng.randint(1, 9, 2 + n % 4) for n in range(16)])


def fit(label, net, x, kind=tflearn.DNN, **options):
    net = tflearn.regression(tflearn.fully_connected(net, 3, "softmax", weights_init="xavier"), **options)
    model = kind(net, tensorboard_dir="board")
    # One batch an epoch, since the threads that prepare batches deliver them in any order.
    model.fit(x, labels, n_epoch=4, batch_size=16, shuffle=False, validation_set=(x, labels))
    digest(label, [model.get_weights(variable) for variable in tf.trainable_variables()])
    return model


def residual():
    preparation = tflearn.ImagePreprocessing()
    preparation.add_featurewise_zero_center()
    net = tflearn.conv_2d(tflearn.input_data([None, 8, 8, 2], data_preprocessing=preparation), 4, 3, regularizer="L2")
    net = tflearn.highway_conv_2d(tflearn.residual_block(net, 1, 8, downsample=True), 8, 1, activation="prelu")
    net = tflearn.conv_2d_transpose(tflearn.upsample_2d(net, 2), 2, 3, [8, 8, 2])
    model = fit("residual", tflearn.global_avg_pool(net), images, optimizer="momentum", learning_rate=0.1)
    model.save("model")
    model.session.run(tf.global_variables_initializer())
    model.load("model")
    show("loaded", model.predict(images[:2]), model.evaluate(images, labels))
    say(*[name for name, _ in tf.train.list_variables("./model")])


def recurrent():
    net = tflearn.embedding(tflearn.input_data([None, 5]), 9, 4)
    net = tflearn.lstm(net, 3, return_seq=True)
    fit("recurrent", tflearn.simple_rnn(net, 3), words, learning_rate=0.05)


def generator():
    def kind(net, **options):
        return tflearn.SequenceGenerator(net, {"a": 0, "b": 1, "c": 2}, seq_maxlen=2, **options)

    model = fit("generator", tflearn.gru(tflearn.input_data([None, 2, 3]), 4), np.stack([labels] * 2, 1), kind)
    np.random.seed(1)
    say(model.generate(12, 0.5, "ab"))


def with_optimizer(name):
    return lambda: fit(name, tflearn.input_data([None, 2]), images[:, 0, 0], optimizer=name, learning_rate=0.1)


for part in (residual, recurrent, generator, *map(with_optimizer, ["sgd", "rmsprop", "adagrad", "adadelta", "ftrl"])):
    with tf.Graph().as_default():
        tflearn.init_graph(seed=6)
        part()
