"""Tensors to and from TensorInfo messages."""

from stillflow.lib.saving.signatures import build_tensor_info, get_tensor_from_tensor_info
