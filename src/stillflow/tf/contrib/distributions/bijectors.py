"""`tf.contrib.distributions.bijectors`."""

from stillflow.lib.distributions.bijector import Bijector, Chain, Inline, Invert
from stillflow.lib.distributions.flow_networks import (
    masked_autoregressive_default_template,
    masked_dense,
    real_nvp_default_template,
)
from stillflow.lib.distributions.scalar_bijectors import (
    AffineScalar,
    Exp,
    Identity,
    Sigmoid,
    Softplus,
    Softsign,
    Square,
)
from stillflow.lib.distributions.vector_bijectors import (
    Affine,
    AffineLinearOperator,
    MaskedAutoregressiveFlow,
    Permute,
    RealNVP,
    SoftmaxCentered,
)
