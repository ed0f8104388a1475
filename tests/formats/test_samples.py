"""Files that old TensorFlows and earlier releases of stillflow wrote, with `tools/write_sample_files.py`."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from reference.tiers import on_tier

ARCHIVES = sorted((Path(__file__).parent / "samples").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name[: -len(".tar.xz")])
def expected(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=2e-5, atol=1e-6)


def test_training_goes_on_from_a_meta_graph(expected, request):
    with on_tier("xla" if "0.12" in request.node.name else "numpy"), tf.Session() as sess:
        tf.train.import_meta_graph("v2/model.meta").restore(sess, tf.train.latest_checkpoint("v2"))
        close([sess.run(["loss:0", "train"], {"x:0": expected["x"]})[0] for _ in range(3)], expected["losses"])


def test_new_gradients_agree_with_differences(expected):
    with tf.Session() as sess:
        tf.train.import_meta_graph("v2/model.meta", import_scope="old").restore(sess, "v2/model")
        x, loss = (sess.graph.get_tensor_by_name(f"old/{name}:0") for name in ("x", "loss"))
        gradient = sess.run(tf.gradients(loss, x)[0], {x: expected["x"]})
        step = 1e-2 * gradient / np.linalg.norm(gradient)
        rise = sess.run(loss, {x: expected["x"] + step}) - sess.run(loss, {x: expected["x"] - step})
        assert rise == pytest.approx(2 * np.sum(step * gradient), rel=1e-2)


def test_both_checkpoint_formats_hold_the_same(expected):
    assert tf.train.list_variables("v1") == tf.train.list_variables("v2")
    for name, _ in tf.train.list_variables("v1"):
        np.testing.assert_array_equal(tf.train.load_variable("v1", name), tf.train.load_variable("v2", name))
    assert tf.train.load_variable("v1", "words").tolist() == [b"north", b""]


def test_frozen_graphs_and_saved_models(expected):
    with tf.Session() as sess:
        tf.import_graph_def(text_format.Parse(Path("frozen.pbtxt").read_text(), tf.GraphDef()))
        close(sess.run("import/y:0", {"import/x:0": expected["x"]}), expected["y"])
        if Path("saved_model").exists():
            tf.saved_model.load(sess, ["serve"], "saved_model")
            close(sess.run("y:0", {"x:0": expected["x"]}), expected["y"])


def test_todays_code_restores_cells_that_had_other_names(expected):
    x = tf.constant(expected["x"], tf.float32)
    with tf.variable_scope("net"):
        tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicLSTMCell(2), x, dtype=tf.float32)
    (name,) = [name for name, shape in tf.train.list_variables("v2") if shape == [4, 8] and "Momentum" not in name]
    with tf.Session() as sess:
        tf.train.Saver().restore(sess, "v2/model")
        np.testing.assert_array_equal(sess.run(tf.global_variables()[0]), tf.train.load_variable("v2", name))


def test_records_and_events(expected):
    for number, name in enumerate(["plain", "zlib", "gzip"]):
        records = list(tf.python_io.tf_record_iterator(f"{name}.tfrecord", number))
        labels = tf.parse_example(records, {"label": tf.FixedLenFeature([], tf.int64)})["label"]
        assert tf.Session().run(labels).tolist() == [0, 1, 2]
    _, event = tf.train.summary_iterator("events/events.out.tfevents.0")
    assert (event.step, event.summary.value[0].tag) == (5, "error")
    close(event.summary.value[0].simple_value, expected["losses"][0])
