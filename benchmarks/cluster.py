"""Steps per second of one ps and two workers on the loopback address. It runs on TensorFlow 1.15 too.

stillflow run benchmarks/cluster.py
"""

import socket
import subprocess
import sys
import time

import numpy as np
import tensorflow as tf

WARM_UP, SECONDS = 15, 10


def dense(rng):
    """A 784-256-256-10 classifier, with Adam."""
    x = net = tf.placeholder(tf.float32, [None, 784])
    for width in (256, 256):
        net = tf.layers.dense(net, width, tf.nn.relu)
    return tf.layers.dense(net, 10), {x: np.float32(rng.randn(128, 784))}, tf.train.AdamOptimizer()


def embedding(rng):
    """A bag of words from a table of 200,000 rows of 100, with Adagrad."""
    words = tf.placeholder(tf.int32, [None, 20])
    mean = tf.reduce_mean(tf.nn.embedding_lookup(tf.get_variable("table", [200000, 100]), words), 1)
    return tf.layers.dense(mean, 10), {words: rng.randint(0, 200000, (128, 20))}, tf.train.AdagradOptimizer(0.01)


def task(model, job, index, *addresses):
    cluster, index = tf.train.ClusterSpec({"ps": addresses[:1], "worker": addresses[1:]}), int(index)
    server, rng = tf.train.Server(cluster, job, index), np.random.RandomState(index)
    if job == "ps":
        server.join()
    with tf.device(tf.train.replica_device_setter(worker_device="/job:worker/task:%d" % index, cluster=cluster)):
        logits, feed, optimizer = globals()[model](rng)
        step = tf.train.get_or_create_global_step()
        train = optimizer.minimize(tf.losses.sparse_softmax_cross_entropy(rng.randint(0, 10, 128), logits), step)
    waiting = tf.report_uninitialized_variables()
    with tf.Session(server.target) as sess:
        if index == 0:
            sess.run(tf.global_variables_initializer())
        while len(sess.run(waiting)):
            time.sleep(0.1)
        marks = []
        for seconds in (WARM_UP, SECONDS if index == 0 else 1000):
            started = time.perf_counter()
            while time.perf_counter() - started < seconds:
                sess.run(train, feed)
            marks.append(sess.run(step))
        print(model, round((marks[1] - marks[0]) / SECONDS), "steps/s", flush=True)


def launch(model):
    with socket.socket() as a, socket.socket() as b, socket.socket() as c:
        addresses = ["127.0.0.1:%d" % (x.bind(("127.0.0.1", 0)) or x.getsockname()[1]) for x in (a, b, c)]
    roles = [("worker", "0"), ("worker", "1"), ("ps", "0")]
    tasks = [subprocess.Popen([sys.executable, __file__, model, *role, *addresses]) for role in roles]
    try:
        tasks[0].wait(120)
    finally:
        for process in tasks:
            process.kill(), process.wait()


if sys.argv[1:]:
    task(*sys.argv[1:])
else:
    launch("dense"), launch("embedding")
