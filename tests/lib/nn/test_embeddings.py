import numpy as np
import tensorflow as tf

from reference import Case, floats, ints, nodes, positives, recorded, run, table

SHARDS = [floats(3, 2), floats(3, 2), floats(2, 2)]
CHOSEN = (np.int64([1, 4, 7]), positives(4, 2), positives(3))


def bags(table, weights, combiner):
    indices = [[0, 0], [0, 1], [1, 0], [2, 0], [2, 1]]
    ids = tf.SparseTensor(indices, np.int64([3, 0, 2, 3, 3]), [3, 2])
    return [
        tf.nn.embedding_lookup_sparse(table, ids, w, combiner=combiner)
        for w in (None, tf.SparseTensor(indices, weights, [3, 2]))
    ]


test_lookups = table(
    Case(
        tf.nn.embedding_lookup,
        [floats(5, 3), ints(2, 2, high=5)],
        [floats(5, 3), ints(4, high=5), {"max_norm": 1.5}],
        [SHARDS, ints(2, 3, high=8)],
        [SHARDS, np.arange(8), "div", {"max_norm": 1.0}],
        bad=[[floats(2, 2), np.int32([2])], [SHARDS, [0], "other"], [[], [0]]],
    ),
    Case(
        bags,
        [floats(4, 2), positives(5), "sum"],
        [SHARDS, positives(5), None],
        [floats(4, 2), positives(5), "sqrtn"],
        same_nodes=False,
    ),
    Case(
        tf.nn.nce_loss,
        [floats(9, 3), floats(9), ints(4, 2, high=9), floats(4, 3), 3, 9, 2, CHOSEN, True],
        same_nodes=False,
    ),
    Case(
        tf.nn.sampled_softmax_loss,
        [floats(9, 3), floats(9), ints(4, 2, high=9), floats(4, 3), 3, 9, 2, CHOSEN],
        same_nodes=False,
    ),
)


@recorded
def test_candidates_follow_the_graph_seed():
    tf.set_random_seed(1)
    weights = tf.get_variable("weights", [20, 3], use_resource=True)
    inputs = tf.nn.embedding_lookup(weights, [3, 5])
    before = nodes()
    return before, run(tf.nn.nce_loss(weights, tf.zeros([20]), tf.constant([[1], [7]]), inputs, 4, 20))
