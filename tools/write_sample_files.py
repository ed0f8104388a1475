"""Write one small file of each format into an archive, with the numbers that they must give when they are read back.

    python tools/write_sample_files.py tests/formats/samples/tensorflow-0.12.1.tar.xz
    stillflow run tools/write_sample_files.py tests/formats/samples/stillflow-0.1.0.tar.xz

It runs on every TensorFlow from 0.12 to 1.15. Add an archive for each release of stillflow that changes a writer.
"""

import json
import os
import sys
import tarfile
import tempfile

import numpy as np
import tensorflow as tf


def network(x):
    cell = (tf.nn.rnn_cell if hasattr(tf.nn, "rnn_cell") else tf.contrib.rnn).BasicLSTMCell(2)
    with tf.variable_scope("net", initializer=tf.random_normal_initializer(0, 0.5, seed=1)):
        steps = tf.nn.dynamic_rnn(cell, x, sequence_length=[3, 2], dtype=tf.float32)[0]
        table = tf.get_variable("table", [3, 2], partitioner=tf.fixed_size_partitioner(2))
    rows = tf.reduce_sum(tf.nn.embedding_lookup(list(table), [2, 0]), 0)

    def add(total, step):
        return tf.cond(step[0] > step[1], lambda: tf.tanh(total + step * rows), lambda: total - step)

    return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.map_fn(lambda clip: tf.scan(add, clip), steps), lambda: -steps)


def write_model():
    data = np.random.RandomState(0).randn(2, 3, 2)
    x = tf.placeholder(tf.float32, [None, 3, 2], "x")
    loss = tf.reduce_mean(tf.square(tf.identity(network(x), "y") - 1), name="loss")
    tf.train.MomentumOptimizer(0.2, 0.5).minimize(loss, name="train")
    tf.Variable(["north", ""], name="words")
    summary = tf.summary.scalar("error", loss)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run("train", {x: data})
        tf.train.Saver().save(sess, "v2/model")
        tf.train.Saver(write_version=1, sharded=True).save(sess, "v1/model", write_meta_graph=False)
        frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph.as_graph_def(), ["y"])
        tf.train.write_graph(frozen, ".", "frozen.pbtxt")
        if hasattr(tf, "saved_model"):
            builder = tf.saved_model.builder.SavedModelBuilder("saved_model")
            builder.add_meta_graph_and_variables(sess, ["serve"])
            builder.save()
        writer = tf.summary.FileWriter("events")
        writer.add_summary(sess.run(summary, {x: data}), 5)
        writer.close()
        os.rename(os.path.join("events", os.listdir("events")[0]), "events/events.out.tfevents.0")
        expected = {"x": data.tolist(), "y": sess.run("y:0", {x: data}).tolist(), "losses": []}
        for _ in range(3):
            expected["losses"].append(float(sess.run(loss, {x: data})))
            sess.run("train", {x: data})
    with open("expected.json", "w") as file:
        json.dump(expected, file)


def write_records():
    for number, name in enumerate(["plain", "zlib", "gzip"]):
        with tf.python_io.TFRecordWriter(name + ".tfrecord", tf.python_io.TFRecordOptions(number)) as writer:
            for label in range(3):
                example = tf.train.Example()
                example.features.feature["label"].int64_list.value.append(label)
                writer.write(example.SerializeToString())


def anonymous(entry):
    entry.uname = entry.gname = ""
    return entry


def main(archive_path):
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive_path, "w:xz") as archive:
        os.chdir(folder)
        os.mkdir("v1")
        os.mkdir("v2")
        write_model()
        write_records()
        for name in sorted(os.listdir(".")):
            archive.add(name, filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
