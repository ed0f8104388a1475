"""Random tensors."""

from stillflow.ops.random import get_seed, random_normal, random_uniform, set_random_seed, truncated_normal
