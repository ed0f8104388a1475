"""JAX itself: how it is set up, which device it uses, and how arrays and executables get there."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

# Memory is taken from a GPU as it is needed, and given back. JAX reads these when it first touches a device.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async")

import jax

from stillflow.ops.cells import Cell
from stillflow.runtime import compile_cache

logging.getLogger("jax._src.xla_bridge").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", "Some donated buffers were not usable")
warnings.filterwarnings("ignore", r"os\.fork\(\) was called", RuntimeWarning)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # handing a call to another thread costs 0.1 ms

DEVICE = jax.local_devices()[0]
wide_types = jax.enable_x64
_GPU_OPTIONS = {"xla_gpu_exclude_nondeterministic_ops": True, "xla_gpu_enable_triton_gemm": False}
_constants: dict[int, Any] = {}


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    with wide_types(True), jax.default_matmul_precision("highest"), np.errstate(all="ignore"):
        yield


def compile_function(function: Callable[..., Any], arguments: Sequence[Any], donated: int) -> Any:
    """An executable for `function`, which may reuse the memory of its first `donated` arguments."""
    options = _GPU_OPTIONS if DEVICE.platform == "gpu" else {}
    with tracing():
        # Unused arguments are kept, so that the program's text, which is its key in the cache, says which is which.
        lowered = jax.jit(function, donate_argnums=tuple(range(donated)), keep_unused=True).lower(*arguments)
        return compile_cache.compiled(lowered, options, DEVICE)


def abstract(shape: Sequence[int], dtype: Any) -> Any:
    return jax.ShapeDtypeStruct(tuple(shape), dtype)


def aligned_zeros(shape: Sequence[int], dtype: Any) -> np.ndarray:
    """An array that XLA can read where it is, without a copy."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def to_device(array: np.ndarray) -> Any:
    """A buffer with memory of its own."""
    return jax.device_put(array, may_alias=False)


def resident(cell: Cell, to_donate: bool = False) -> Any:
    """The variable's buffer on the device, where its value stays from now on."""
    if cell.buffer is None:
        cell.buffer, cell.host = to_device(cell.host), None
    elif to_donate:
        cell.host = None  # a view of the buffer would keep it from being reused
    return cell.buffer


def resident_constant(array: np.ndarray) -> Any:
    if id(array) not in _constants:
        _constants[id(array)] = to_device(array)
        weakref.finalize(array, _constants.pop, id(array), None)
    return _constants[id(array)]
