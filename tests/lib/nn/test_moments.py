import numpy as np
import tensorflow as tf

from reference import Case, floats, ints, nodes, positives, recorded, run, table

nn = tf.nn

test_statistics = table(
    Case(nn.moments, [floats(2, 3, 2), [0, 1]], [floats(4, 2, dtype=np.float16), [0], {"keep_dims": True}]),
    Case(nn.weighted_moments, [floats(3, 2), [0], positives(3, 1)]),
    Case(
        "from sufficient statistics",
        lambda x, shift: nn.normalize_moments(*nn.sufficient_statistics(x, [0, 1], shift)),
        [floats(2, 3, 2), None],
        [floats(2, 3, 2), [0.5, -1.0]],
    ),
    Case(
        nn.batch_normalization,
        [floats(2, 3), floats(3), positives(3), floats(3), floats(3), 1e-3],
        [floats(2, 3), floats(3), positives(3), None, None, 1e-3],
    ),
    Case(nn.batch_norm_with_global_normalization, [floats(2, 3), floats(3), positives(3), floats(3), 2.0, 0.1, False]),
    Case(nn.l2_normalize, [floats(2, 3), 1], [np.zeros(2, np.float32)]),
    Case(nn.zero_fraction, [ints(3, 4, high=3)]),
    Case(
        nn.dropout,
        [floats(3, 4), 0.6, {"seed": 1}],
        [floats(3, 4), {"rate": np.array(0.3, np.float32), "noise_shape": [3, 1], "seed": 2}],
        [floats(2), 1.0],
        bad=[[floats(2), 0], [floats(2)], [ints(2), 0.5], [floats(2), "half"], [floats(2), 0.5, {"rate": 0.5}]],
    ),
)


@recorded
def test_dropout_with_only_a_graph_seed():
    tf.set_random_seed(3)
    x, keep = tf.ones([2, 3, 4]), tf.placeholder(tf.float32)
    labels = tf.placeholder(tf.int32, [None, None])
    nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=x)
    ys = [nn.dropout(x, keep), nn.dropout(x, 0.5, [None, 1, 4]), nn.dropout(x, keep, [tf.shape(x)[0], 3, 1])]
    return nodes(), run(ys, {keep: 0.7})
