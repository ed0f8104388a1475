import os
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError

from stillflow.formats import messages

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"4d" * 32 + b"\nsize 12345\n"
PAGE = b"\n<!DOCTYPE html>\n<html><head><title>Virus scan warning</title></head></html>"


def save(path, step=None, values=None, **options):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tf.Graph().as_default(), tf.Session() as sess:
        for name, value in (values or {"w": [1.0, 2.0]}).items():
            tf.Variable(value, name=name)
        sess.run(tf.global_variables_initializer())
        return tf.train.Saver(**options).save(sess, path, step)


def restore(path, values=None):
    with tf.Graph().as_default(), tf.Session() as sess:
        variables = [tf.Variable(value, name=name) for name, value in (values or {"w": [0.0, 0.0]}).items()]
        tf.train.Saver().restore(sess, path)
        return [value.tolist() for value in sess.run(variables)]


def test_a_moved_folder(capsys):
    save(os.path.abspath("a/m"), 3)
    os.rename("a", "b")
    assert restore(tf.train.latest_checkpoint("b")) == [[1, 2]]
    assert list(tf.train.get_checkpoint_state("b").all_model_checkpoint_paths) == ["b/m-3"]
    assert capsys.readouterr().err.count("b/m-3 is used") == 1


@pytest.mark.parametrize("stated", [r"C:\\Users\\me\\m-3", "../run/m-3", "unheard://bucket/m-3"])
def test_a_state_file_from_elsewhere(stated):
    save("d/m", 3)
    Path("d/checkpoint").write_text(f'model_checkpoint_path: "{stated}"')
    assert tf.train.latest_checkpoint("d") == "d/m-3"


def test_another_step_never_stands_in(caplog):
    save("d/m", 3)
    Path("d/checkpoint").write_text('model_checkpoint_path: "/gone/m-4"')
    assert tf.train.latest_checkpoint("d") is None
    assert "holds: m-3" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_file_from_an_editor(encoding):
    save("d/é", 3)
    Path("d/checkpoint").write_text('model_checkpoint_path: "é-3"\n\n', encoding, newline="\r\n")
    assert tf.train.latest_checkpoint("d") == "d/é-3"


@pytest.mark.parametrize("suffix", [".index", ".meta", ".data-00000-of-00001"])
def test_a_files_name_for_the_prefix(suffix, capsys):
    path = save("d/m.ckpt") + suffix
    assert restore(path) == [[1, 2]] and tf.train.load_variable(path, "w").tolist() == [1, 2]
    assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize("options", [{}, {"write_version": 1}, {"write_version": 1, "sharded": True}], ids=str)
@pytest.mark.parametrize("folder", ["lr=[0.1, 0.2] (a*b)?", "模型 é"])
def test_odd_paths(folder, options):
    old, _ = (save(f"{folder}/[m]", step, **options) for step in (1, 2))
    tf.train.remove_checkpoint(old, options.get("write_version", 2))
    assert restore(tf.train.latest_checkpoint(folder)) == [[1, 2]]
    assert not [name for name in os.listdir(folder) if "]-1" in name]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rnn/basic_lstm_cell/weights", "rnn/basic_lstm_cell/kernel"),
        ("RNN/MultiRNNCell/Cell0/GRUCell/Gates/Linear/Bias", "rnn/multi_rnn_cell/cell_0/gru_cell/gates/bias"),
        ("BiRNN/FW/LSTMCell/W_0/Adam", "bidirectional_rnn/fw/lstm_cell/kernel/Adam"),
        ("rnn/lstm_cell/projection/weights", "rnn/lstm_cell/projection/kernel"),
    ],
)
def test_older_names_of_rnn_variables(old, new, capsys):
    path = save("d/m", values={old: [1.0]})
    assert restore(path, {new: [0.0]}) == [[1]]
    assert capsys.readouterr().err.count(f"{new} is read from {old}") == 1
    for wanted in ({new: [0.0, 0.0]}, {new: [0.0], old: [0.0]}):
        with pytest.raises(tf.errors.NotFoundError):
            restore(path, wanted)


def test_other_names_are_never_guessed():
    path = save("d/m", values={"dense/weights": [1.0], "cell/weights": [1.0], "Cell/Linear/Matrix": [2.0]})
    for name in ("dense/kernel", "cell/kernel"):
        with pytest.raises(tf.errors.NotFoundError):
            restore(path, {name: [0.0]})


@pytest.mark.parametrize(("content", "words"), [(POINTER, "Git LFS pointer"), (PAGE, "HTML page")])
def test_failed_downloads_are_named(content, words):
    for suffix in (".index", ".data-00000-of-00001", ".meta"):
        path = save(f"d{suffix}/m")
        Path(path + suffix).write_bytes(content)
        with pytest.raises(OSError if suffix == ".meta" else tf.errors.DataLossError, match=f"m{suffix}.*{words}"):
            tf.train.import_meta_graph(path + ".meta").restore(tf.Session(), path)
        tf.reset_default_graph()
    for parse in (tf.GraphDef().ParseFromString, tf.GraphDef.FromString):
        with pytest.raises(DecodeError, match=words):
            parse(content)
    Path("one").write_bytes(content)
    for read in (tf.train.NewCheckpointReader, lambda path: list(tf.python_io.tf_record_iterator(path))):
        with pytest.raises(tf.errors.DataLossError, match=words):
            read("one")


@pytest.mark.parametrize("resource", [False, True])
def test_a_restore_is_all_or_nothing(resource):
    path = save("d/m", values={"a": [1.0], "body/weights": [2.0], "c": [3.0, 4.0], "d": [5]})
    a, *others = (tf.Variable([0.0], name=name, use_resource=resource) for name in ("a", "body/weight", "c", "d", "e"))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        with pytest.raises(tf.errors.NotFoundError) as caught:
            tf.train.Saver().restore(sess, path)
        for words in (
            "body/weight not found in checkpoint. Nearest: body/weights",
            "Key e",
            "c has shape [2]",
            "int32",
        ):
            assert words in caught.value.message
        with pytest.raises(tf.errors.InvalidArgumentError, match="c has shape"):
            tf.train.Saver([a, others[1]]).restore(sess, path)
        with open(path + ".data-00000-of-00001", "r+b") as file:
            file.seek(5)
            file.write(b"!")
        with pytest.raises(tf.errors.DataLossError, match=r"m\.data-00000-of-00001.*body/weights"):
            tf.train.Saver({"a": a, "body/weights": others[0]}).restore(sess, path)
        assert not np.any(sess.run([a, *others]))


def test_a_missing_data_file_is_named():
    os.remove(save("d/m") + ".data-00000-of-00001")
    assert tf.train.list_variables("d") == [("w", [2])]
    with pytest.raises(tf.errors.NotFoundError, match=r"m\.data-00000-of-00001 is missing"):
        restore("d/m")


def test_remote_paths():
    root = f"memory://{os.path.basename(os.getcwd())}"
    variable, sess = tf.Variable([1.0, 2.0], name="w"), tf.Session()
    saver = tf.train.Saver(max_to_keep=1)
    sess.run(variable.initializer)
    for step in (1, 2, 2):
        saver.save(sess, f"{root}/run/m", step)
    assert tf.gfile.ListDirectory(f"{root}/run") == ["checkpoint", "m-2.data-00000-of-00001", "m-2.index", "m-2.meta"]
    assert restore(tf.train.latest_checkpoint(f"{root}/run")) == [[1, 2]]
    with tf.python_io.TFRecordWriter(f"{root}/r", "GZIP") as records, tf.summary.FileWriter(f"{root}/logs"):
        records.write(b"one")
    assert list(tf.python_io.tf_record_iterator(f"{root}/r", "GZIP")) == [b"one"]
    (events,) = tf.gfile.Glob(f"{root}/l*/events.*")
    tf.gfile.Copy(events, "local")
    assert [event.file_version for event in tf.train.summary_iterator("local")] == ["brain.Event:2"]
    tf.gfile.DeleteRecursively(root)
    with pytest.raises(tf.errors.NotFoundError):
        tf.gfile.Open(f"{root}/r").read()


def graph_of(text):
    return messages.parse(text.encode(), tf.GraphDef)


def test_a_graphs_faults_are_named_all_at_once():
    identity = 'node {{ name: "{}" op: "Identity" input: "{}" }}'.format
    with pytest.raises(tf.errors.NotFoundError, match="Odd, Strange"):
        tf.import_graph_def(graph_of('node { name: "a" op: "Strange" } node { name: "b" op: "Odd" }'))
    with pytest.raises(ValueError, match=r"(?s)'x'.*'y'"):
        tf.import_graph_def(graph_of(identity("a", "x") + identity("b", "y")))
    with pytest.raises(ValueError, match="cycle: a, b, c"):
        tf.import_graph_def(graph_of(identity("a", "b") + identity("b", "c") + identity("c", "a")))
    with pytest.raises(ValueError, match="not a valid node name"):
        tf.import_graph_def(graph_of('node { name: "exit()" op: "NoOp" }'))


def test_later_attributes_at_their_defaults_are_dropped():
    stored = tf.MetaGraphDef(graph_def=graph_of('node { name: "a" op: "NoOp" attr { key: "new" value { i: 1 } } }'))
    attr = stored.meta_info_def.stripped_op_list.op.add(name="NoOp").attr.add(name="new", default_value={"i": 1})
    tf.train.import_meta_graph(stored)
    attr.default_value.i = 2
    with pytest.raises(ValueError, match="'new'"):
        tf.train.import_meta_graph(stored)


def test_limits_on_graphs():
    shape = "tensor_shape { dim { size: 1000000 } dim { size: 1000000 } }"
    value = f'attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT {shape} float_val: 1 }} }} }}'
    with pytest.raises(ValueError, match=r"memory.*'huge'"):
        tf.import_graph_def(graph_of(f'node {{ name: "huge" op: "Const" {value} }}'))
    with pytest.raises(ValueError, match="nest more than 100"):
        graph_of("node { " + "attr { value { func { " * 1000 + "} } } " * 1000 + "}")


def test_saving_copies_no_variable_and_restoring_holds_one_copy(tier):
    size = 4 << 20
    variables = [tf.Variable(tf.fill([size // 4], float(i))) for i in range(4)]
    saver, sess = tf.train.Saver(), tf.Session()
    sess.run([variable.initializer for variable in variables])
    saver.restore(sess, saver.save(sess, "d/m"))
    peaks = []
    for action in (saver.save, saver.restore):
        tracemalloc.start()
        action(sess, "d/m")
        peaks.append(tracemalloc.get_traced_memory()[1] / (4 * size))
        tracemalloc.stop()
    shutil.rmtree("d")
    assert peaks[0] < 0.1 and peaks[1] < 1.1
    assert all(cell.buffer is None for cell in sess._runner.resources._named.values())  # XLA's copies are not traced
