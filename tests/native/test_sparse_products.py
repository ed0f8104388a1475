import numpy as np
import pytest

from stillflow.native import sparse_products


@pytest.mark.parametrize("width", [1, 7, 8, 33, 200])
@pytest.mark.parametrize("transposed", [False, True])
def test_unordered_and_repeated_entries_give_the_dense_product(width, transposed):
    rng = np.random.RandomState(width)
    indices, values = rng.randint([37, 50], size=(6000, 2)), np.float32(rng.randint(-3, 4, 6000))
    whole = np.zeros((37, 50), np.float32)
    np.add.at(whole, tuple(indices.T), values)
    whole = whole.T if transposed else whole
    dense = np.float32(rng.randint(-3, 4, (whole.shape[1], width)))
    np.testing.assert_array_equal(
        sparse_products.product(indices, values, len(whole), dense, transposed), whole @ dense
    )


@pytest.mark.parametrize("pair", [[2, 0], [0, 3], [-1, 0], [0, -1]])
def test_an_index_out_of_range_is_left_to_the_plain_kernel(pair):
    assert sparse_products.product(np.array([pair]), np.ones(1, "f"), 2, np.ones((3, 2), "f"), False) is None
