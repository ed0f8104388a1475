"""An ordinary TensorFlow 1 script: train a small convolutional net on handwritten digits, save it, and restore it.

The 1,797 images of 8 by 8 pixels come with scikit-learn. They are the test set of the UCI "Optical Recognition of
Handwritten Digits" data, by E. Alpaydin and C. Kaynak.
"""

import os
import tempfile

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

tf.flags.DEFINE_integer("steps", 600, "How many batches to train on.")
tf.flags.DEFINE_string("model_dir", None, "Where to keep the checkpoint. By default, a temporary folder.")
FLAGS = tf.flags.FLAGS


def network(images, training):
    net = tf.layers.conv2d(images, 16, 3, padding="same", activation=tf.nn.relu)
    net = tf.layers.conv2d(net, 32, 3, padding="same", activation=tf.nn.relu)
    net = tf.layers.flatten(tf.layers.max_pooling2d(net, 2, 2))
    return tf.layers.dense(tf.layers.dropout(net, 0.3, training=training), 10)


def train(images, labels, folder):
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        x, y = tf.placeholder(tf.float32, [None, 8, 8, 1]), tf.placeholder(tf.int32, [None])
        loss = tf.losses.sparse_softmax_cross_entropy(y, network(x, training=True))
        step = tf.train.AdamOptimizer(0.003).minimize(loss)
        saver, rng = tf.train.Saver(), np.random.RandomState(0)
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            for number in range(1, FLAGS.steps + 1):
                batch = rng.randint(len(images), size=64)
                value, _ = sess.run([loss, step], {x: images[batch], y: labels[batch]})
                if number % 100 == 0:
                    print("step {:4d}  loss {:.4f}".format(number, value))
            print("saved", os.path.basename(saver.save(sess, os.path.join(folder, "digits"), FLAGS.steps)))


def evaluate(images, labels, folder):
    with tf.Graph().as_default(), tf.Session() as sess:
        guesses = tf.argmax(network(tf.constant(images), training=False), 1)
        tf.train.Saver().restore(sess, tf.train.latest_checkpoint(folder))
        return np.mean(sess.run(guesses) == labels)


def main(_):
    digits = load_digits()
    order = np.random.RandomState(0).permutation(len(digits.target))
    images, labels = np.float32(digits.images[order, :, :, None] / 16), digits.target[order]
    with tempfile.TemporaryDirectory() as temporary:
        folder = FLAGS.model_dir or temporary
        train(images[300:], labels[300:], folder)
        print("restored; accuracy on 300 unseen images: {:.1%}".format(evaluate(images[:300], labels[:300], folder)))


if __name__ == "__main__":
    tf.app.run()
