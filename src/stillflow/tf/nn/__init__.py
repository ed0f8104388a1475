"""`tf.nn`."""

from stillflow.lib.nn.dense import relu_layer, xw_plus_b
from stillflow.lib.nn.dropout import dropout
from stillflow.lib.nn.embeddings import embedding_lookup, embedding_lookup_sparse
from stillflow.lib.nn.losses import (
    compute_average_loss,
    log_poisson_loss,
    scale_regularization_loss,
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits,
    weighted_cross_entropy_with_logits,
)
from stillflow.lib.nn.moments import (
    batch_norm_with_global_normalization,
    batch_normalization,
    l2_normalize,
    moments,
    normalize_moments,
    sufficient_statistics,
    weighted_moments,
    zero_fraction,
)
from stillflow.lib.nn.sampled_losses import nce_loss, sampled_softmax_loss
from stillflow.ops.activations import crelu, elu, leaky_relu, relu, relu6, selu, softplus, softsign, swish
from stillflow.ops.bias import bias_add
from stillflow.ops.candidates import (
    all_candidate_sampler,
    compute_accidental_hits,
    fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    uniform_candidate_sampler,
)
from stillflow.ops.elementwise import sigmoid, tanh
from stillflow.ops.l2_loss import l2_loss
from stillflow.ops.ranking import in_top_k, top_k
from stillflow.ops.softmax import log_softmax, softmax
