"""Arrays to and from TensorProto messages."""

import math
from typing import Any

import numpy as np

from stillflow import proto
from stillflow.base import dtypes, literals, settings
from stillflow.base.dtypes import DType

_FIELDS = {
    dtypes.float16: "half_val",
    dtypes.bfloat16: "half_val",
    dtypes.float32: "float_val",
    dtypes.float64: "double_val",
    dtypes.int64: "int64_val",
    dtypes.uint32: "uint32_val",
    dtypes.uint64: "uint64_val",
    dtypes.complex64: "scomplex_val",
    dtypes.complex128: "dcomplex_val",
    dtypes.bool: "bool_val",
    dtypes.string: "string_val",
}
_LISTED = {dtypes.float16, dtypes.bfloat16, dtypes.complex64, dtypes.complex128, dtypes.bool, dtypes.string}
MESSAGE_LIMIT = 2**31


def field_of(dtype: DType) -> str:
    """The repeated field that holds elements of this type."""
    return _FIELDS.get(dtype, "int_val")


def encode(array: np.ndarray, dtype: DType) -> Any:
    if array.nbytes >= MESSAGE_LIMIT:
        raise ValueError("Cannot create a tensor proto whose content is larger than 2GB.")
    message = proto.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape={"dim": [{"size": n} for n in array.shape]})
    if array.size > 1 and dtype not in _LISTED:
        message.tensor_content = array.tobytes()
        return message
    field, flat = field_of(dtype), np.ascontiguousarray(array).reshape(-1)
    if field == "half_val" or dtype.is_complex:
        flat = flat.view(dtype.real_dtype.numpy if dtype.is_complex else np.uint16)
    getattr(message, field).extend(flat.tolist())
    return message


def encode_content(array: np.ndarray, dtype: DType) -> Any:
    """As kernels encode: numbers of any type and count go as their bytes."""
    if dtype is dtypes.string:
        return encode(array, dtype)
    shape = {"dim": [{"size": size} for size in array.shape]}
    return proto.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=shape, tensor_content=array.tobytes())


def claimed_bytes(tensor: Any) -> int:
    size = dtypes.as_dtype(tensor.dtype).size if tensor.dtype else 0
    return size * math.prod(max(dim.size, 0) for dim in tensor.tensor_shape.dim[:64])


def most_bytes() -> int:
    """The most that stored constants may take."""
    return settings.memory() // 2


def make_ndarray(tensor: Any) -> np.ndarray:
    """The array that a TensorProto holds."""
    dtype = dtypes.as_dtype(tensor.dtype).base_dtype
    shape = tuple(dim.size for dim in tensor.tensor_shape.dim)
    if not dtype.is_numpy_compatible:
        raise TypeError(f"A tensor of type {dtype.name} has no NumPy form")
    if min(shape, default=0) < 0:
        raise ValueError(f"A stored tensor has a negative size in its shape {list(shape)}")
    if len(shape) > 64 or claimed_bytes(tensor) > most_bytes():
        raise ValueError(f"A stored tensor of shape {list(shape[:65])} is too large for this machine's memory")
    content = tensor.tensor_content
    if content:
        if dtype is dtypes.string or len(content) != math.prod(shape) * dtype.size:
            raise ValueError(f"{len(content)} bytes cannot hold a {dtype.name} tensor of shape {list(shape)}")
        return np.frombuffer(content, dtype.numpy).reshape(shape).copy()
    field = field_of(dtype)
    items = list(getattr(tensor, field))
    if dtype is dtypes.string:
        flat = literals.string_array(items)
    elif field == "half_val" or dtype.is_complex:
        flat = np.array(items).astype(dtype.real_dtype.numpy if dtype.is_complex else np.uint16).view(dtype.numpy)
    else:
        flat = np.array(items, np.int64).astype(dtype.numpy) if field == "int_val" else np.array(items, dtype.numpy)
    return literals.fit(flat, shape)


def make_tensor_proto(
    values: Any, dtype: Any = None, shape: Any = None, verify_shape: bool = False, allow_broadcast: bool = False
) -> Any:
    """The TensorProto of `tf.constant(values, dtype, shape)`."""
    if isinstance(values, proto.TensorProto):
        return values
    if allow_broadcast and verify_shape:
        raise ValueError("allow_broadcast and verify_shape cannot both be set.")
    if allow_broadcast and shape is not None and np.size(values) not in (1, math.prod(map(int, shape))):
        raise TypeError(f"Expected Tensor's shape: {tuple(shape)}, got {np.shape(values)}.")
    return encode(*literals.make_array(values, dtype, shape, verify_shape))
