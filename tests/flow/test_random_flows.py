import numpy as np
import pytest
import tensorflow as tf
from flow import random_flows

from reference.tiers import on_tier


@pytest.mark.parametrize("seed", range(8))
def test_tiers_agree_on_values_and_gradients(seed):
    random_flows.build(seed)
    found = []
    for tier in ("numpy", "xla"):
        with on_tier(tier), tf.Session() as sess:
            found.append([value for values in random_flows.results(sess) for value in values])
    for a, b in zip(*found):
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12)
