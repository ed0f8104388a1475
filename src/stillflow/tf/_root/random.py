"""Random tensors."""

from stillflow.lib.cropping import random_crop
from stillflow.ops.random import get_seed, random_normal, random_uniform, set_random_seed, truncated_normal
from stillflow.ops.random_choices import multinomial, random_shuffle
from stillflow.ops.random_rejection import random_gamma, random_poisson
