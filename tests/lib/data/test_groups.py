"""A function gives the same results for a group of elements as for each alone."""

import numpy as np
import pytest
import tensorflow as tf

from stillflow.ops.data import mapping, vectorising

RNG = np.random.RandomState(0)
IMAGES, LABELS = RNG.rand(11, 6, 5, 3).astype(np.float32), RNG.randint(0, 4, 11)
FUNCTIONS = {
    "arithmetic": lambda x, n: (tf.exp(x) * [1, 2, 3] - x[0, 0, 0], tf.cast(n, tf.float32) / tf.ones([11]), 7),
    "reductions": lambda x, n: (tf.reduce_sum(x, [0, -1]), tf.reduce_max(x), tf.argmax(x, 1), tf.reduce_sum(n)),
    "views": lambda x, n: (x[1:, ::-2, None, 0], tf.transpose(x), tuple(tf.unstack(x, axis=2)), x[2, 1, 0], x[:0]),
    "copies": lambda x, n: (tf.tile(x, [1, 2, 1]), tf.pad(x[0], [[1, 0], [2, 1]], "REFLECT"), tf.pad([n], [[1, 2]])),
    "joining": lambda x, n: (tf.stack([x, tf.ones_like(x)], -1), tf.concat([x[0], np.ones([5, 2], "f")], 1)),
    "choosing": lambda x, n: (tf.where(n > 1, x, -x), tf.where(x[:, 0, 0] > 0.5, x, -x), tf.where_v2(x > 0.5, x, 0)),
    "labels": lambda x, n: (tf.one_hot(n, 4), tf.one_hot([n], 4, axis=0), tf.gather(np.eye(4), n), x[n]),
    "sizes": lambda x, n: (tf.reduce_sum(tf.range(n)), tf.shape(x[:n]), tf.size(x)),
    "strings": lambda x, n: (
        tf.string_to_number(tf.as_string(x[0])[1]),
        tf.decode_raw(tf.as_string(n * 5), tf.uint8)[0],
    ),
    "colours": lambda x, n: tf.image.per_image_standardization(
        tf.image.adjust_contrast(tf.image.adjust_hue(x, 0.1), 2)
    ),
    "random": lambda x, n: tf.image.random_flip_left_right(tf.random_crop(x, [3, 3, 3])) + tf.random_normal([3]),
    "branches": lambda x, n: tf.cond(n > 1, lambda: tf.cond(n > 2, lambda: x, lambda: 2 * x), lambda: -x),
    "decoding": lambda x, n: tf.image.decode_image(tf.image.encode_png(tf.cast(x * 255, tf.uint8))),
}


def elements(dataset):
    item, results = dataset.make_one_shot_iterator().get_next(), []
    with tf.Session() as sess:
        while True:
            try:
                results += tf.nest.flatten(sess.run(item))
            except tf.errors.InvalidArgumentError:
                results.append(np.array("failed"))
            except tf.errors.OutOfRangeError:
                return results


def both_ways(monkeypatch, dataset):
    groups, apply = [], vectorising.Vectoriser.apply
    monkeypatch.setattr(vectorising.Vectoriser, "apply", lambda *args: groups.append(apply(*args)) or groups[-1])
    grouped = elements(dataset)
    monkeypatch.setattr(mapping, "can_vectorise", lambda function: False)
    for ours, theirs in zip(grouped, elements(dataset), strict=True):
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
    return [group is not None for group in groups]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_same_results(monkeypatch, name):
    tf.set_random_seed(1)
    mapped = tf.data.Dataset.from_tensor_slices((IMAGES, LABELS)).map(FUNCTIONS[name], 1 + (name == "decoding"))
    assert set(both_ways(monkeypatch, mapped)) == {True}
    monkeypatch.undo()
    assert set(both_ways(monkeypatch, mapped.batch(6))) == {True}


def test_same_errors_and_random_numbers_around_them(monkeypatch):
    def pick(n):
        noise = tf.random_uniform([], seed=1)
        return tf.gather(noise + tf.zeros([9]), n)

    assert both_ways(monkeypatch, tf.data.Dataset.from_tensor_slices([0, 9, 1, 2, 3, 4]).map(pick)) == [False, True]
