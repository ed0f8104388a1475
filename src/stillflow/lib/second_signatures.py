"""Functions under the signatures that they have in TensorFlow 2, which 1.15's private modules also hold."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from stillflow.flow import assertions
from stillflow.graph.building import raw
from stillflow.graph.tensor import Tensor
from stillflow.lib.losses import weights
from stillflow.lib.nn import embeddings, losses, moments, sampled_losses, transposed_convolutions
from stillflow.ops import softmax


def _taking(function: Callable[..., Any], order: str, **presets: Any) -> Callable[..., Any]:
    """`function` with only the parameters in `order`. `presets` are defaults for those, and values for the others."""
    old = inspect.signature(function).parameters
    new = inspect.Signature([old[name].replace(default=presets.get(name, old[name].default)) for name in order.split()])

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(**(presets | new.bind(*args, **kwargs).arguments))

    vars(call).update(__signature__=new)
    call.__name__, call.__doc__ = function.__name__, function.__doc__
    return call


_TWO, _ONE = "x y message summarize name", "x message summarize name"
assert_equal_v2 = _taking(assertions.assert_equal, _TWO)
assert_less_v2 = _taking(assertions.assert_less, _TWO)
assert_less_equal_v2 = _taking(assertions.assert_less_equal, _TWO)
assert_greater_v2 = _taking(assertions.assert_greater, _TWO)
assert_greater_equal_v2 = _taking(assertions.assert_greater_equal, _TWO)
assert_none_equal_v2 = _taking(assertions.assert_none_equal, "x y summarize message name")
assert_near_v2 = _taking(assertions.assert_near, "x y rtol atol message summarize name")
assert_negative_v2 = _taking(assertions.assert_negative, _ONE)
assert_positive_v2 = _taking(assertions.assert_positive, _ONE)
assert_non_negative_v2 = _taking(assertions.assert_non_negative, _ONE)
assert_non_positive_v2 = _taking(assertions.assert_non_positive, _ONE)
assert_rank_v2 = _taking(assertions.assert_rank, "x rank message name")
assert_rank_at_least_v2 = _taking(assertions.assert_rank_at_least, "x rank message name")
assert_rank_in_v2 = _taking(assertions.assert_rank_in, "x ranks message name")
assert_scalar_v2 = _taking(assertions.assert_scalar, "tensor message name")
assert_type_v2, assert_integer_v2 = assertions.assert_type, assertions.assert_integer

confusion_matrix = _taking(weights.confusion_matrix, "labels predictions num_classes weights dtype name")
l2_normalize_v2 = _taking(moments.l2_normalize, "x axis epsilon name")
moments_v2 = _taking(moments.moments, "x axes shift keepdims name")
softmax_v2 = _taking(softmax.softmax, "logits axis name")
log_softmax_v2 = _taking(softmax.log_softmax, "logits axis name")
softmax_cross_entropy_with_logits_v2 = _taking(losses.softmax_cross_entropy_with_logits_v2, "labels logits axis name")

_TRANSPOSED = "input filters output_shape strides padding data_format dilations name"
conv2d_transpose_v2 = _taking(transposed_convolutions.conv2d_transpose, _TRANSPOSED)
conv3d_transpose_v2 = _taking(transposed_convolutions.conv3d_transpose, _TRANSPOSED)

# TF: in version 2, a table in several parts is always split into stretches of ids.
_SAMPLED = "weights biases labels inputs num_sampled num_classes num_true sampled_values remove_accidental_hits"
nce_loss_v2 = _taking(sampled_losses.nce_loss, f"{_SAMPLED} name", partition_strategy="div")
sampled_softmax_loss_v2 = _taking(
    sampled_losses.sampled_softmax_loss, f"{_SAMPLED} seed name", partition_strategy="div"
)
embedding_lookup_v2 = _taking(embeddings.embedding_lookup, "params ids max_norm name", partition_strategy="div")
safe_embedding_lookup_sparse_v2 = _taking(
    embeddings.safe_embedding_lookup_sparse,
    "embedding_weights sparse_ids sparse_weights combiner default_id max_norm name",
    partition_strategy="div",
)


def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: Any = None, name: str | None = None
) -> Tensor:
    """With `fixed_length`, each string is first cut, or padded with zeros, to that many bytes."""
    if fixed_length is None:
        return raw.DecodeRaw(input_bytes, out_type=out_type, little_endian=little_endian, name=name)
    return raw.DecodePaddedRaw(input_bytes, fixed_length, out_type=out_type, little_endian=little_endian, name=name)
