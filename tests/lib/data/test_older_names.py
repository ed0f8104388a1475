"""Names of earlier releases and private paths, and results that their user changes."""

import numpy as np
import tensorflow as tf
from tensorflow.contrib.slim.python.slim import queues
from tensorflow.contrib.slim.python.slim.data import data_decoder, parallel_reader, tfexample_decoder
from tensorflow.python.data.ops import dataset_ops
from tensorflow.python.data.util import nest
from tensorflow.python.ops import data_flow_ops


def test_contrib_dataset(tmp_path):
    (tmp_path / "lines").write_text("1\nx\n2\n3\n")
    lines = tf.contrib.data.TextLineDataset(str(tmp_path / "lines"))
    numbers = lines.map(lambda x: tf.string_to_number(x, tf.int64), num_threads=2, output_buffer_size=4).ignore_errors()
    pairs = tf.contrib.data.Dataset.zip((numbers, numbers))
    iterator = tf.contrib.data.Iterator.from_dataset(
        pairs.group_by_window(lambda a, b: a % 2, lambda k, w: w.batch(2), 2)
    )
    with tf.Session() as sess:
        sess.run(iterator.initializer)
        assert sess.run(iterator.get_next())[0].tolist() == [1, 3]


def test_private_paths():
    slim = tf.contrib.slim
    assert queues.QueueRunners is slim.queues.QueueRunners
    assert issubclass(tfexample_decoder.TFExampleDecoder, data_decoder.DataDecoder)
    assert parallel_reader.parallel_read is slim.parallel_reader.parallel_read
    assert dataset_ops.DatasetV2 is dataset_ops.Dataset is tf.data.Dataset
    assert data_flow_ops.StagingArea is tf.contrib.staging.StagingArea
    assert nest.flatten(([1, 2], {"a": 3})) == [[1, 2], 3]


def test_a_dataset_shares_no_memory_with_feeds_or_results():
    rows, fed = tf.placeholder(tf.float32, [None, 2]), np.ones((1, 2), np.float32)
    iterator = (
        tf.data.Dataset.from_tensor_slices(rows)
        .repeat(2)
        .map(tf.negative)
        .cache()
        .repeat()
        .make_initializable_iterator()
    )
    item = iterator.get_next()
    with tf.Session() as sess:
        sess.run(iterator.initializer, {rows: fed})
        fed[...] = 5
        for _ in range(5):
            result = sess.run(item)
            assert result.tolist() == [-1, -1]
            result[...] = 0
