import numpy as np
import tensorflow as tf

from reference import Case, complexes, floats, positives, table

test_systems = table(
    Case(
        tf.matrix_triangular_solve,
        [positives(2, 3, 3), floats(2, 3, 2)],
        [complexes(4, 2, 2), complexes(4, 2, 1), False, True],
        [positives(4, 2, 2), floats(4, 2, 1), False],
        bad=[[np.float32([[0, 0], [1, 1]]), floats(2, 1)]],
    ),
)

test_decompositions = table(
    Case(tf.qr, [floats(2, 4, 3)], [floats(2, 3)], [floats(3, 2), True], [complexes(2, 2)]),
)
