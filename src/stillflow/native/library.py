"""Compiles the kernel, keeps it on disk for the next process, and calls it from either tier."""

from __future__ import annotations

import concurrent.futures
import ctypes
import functools
import hashlib
import importlib.util
import os
import re
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from stillflow.base import code_cache
from stillflow.graph.backend import Array, Backend
from stillflow.native.jobs import OUT_OF_MEMORY, SHARED_WORDS, C

_KNOWN_MAJOR_VERSION = 0


def interface_version() -> tuple[int, int]:
    """The version of XLA's foreign function interface, from jaxlib's header, so that JAX need not be imported."""
    spec: Any = importlib.util.find_spec("jaxlib")
    header = Path(spec.submodule_search_locations[0], "include/xla/ffi/api/c_api.h").read_text()
    found = dict(re.findall(r"#define XLA_FFI_API_(MAJOR|MINOR) (\d+)", header))
    if int(found["MAJOR"]) != _KNOWN_MAJOR_VERSION:
        raise RuntimeError(
            f"XLA's foreign function interface has the unknown version {found['MAJOR']}.{found['MINOR']}"
        )
    return int(found["MAJOR"]), int(found["MINOR"])


def host_machine() -> tuple[int, int]:
    """The floats in a vector register, and the number of those registers."""
    features = llvm.get_host_cpu_features()
    if features.get("avx512f"):
        return 16, 32
    return (
        (8, 16)
        if features.get("avx")
        else (4, 32 if llvm.get_process_triple().startswith(("aarch64", "arm64")) else 16)
    )


def _object_code(target: Any, machine: tuple[int, int], version: tuple[int, int]) -> bytes:
    from stillflow.native import entry_points, products

    module = llvm.parse_assembly(str(entry_points.emit_module(products.Machine(*machine), version)))
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = False
    passes = llvm.create_pass_builder(target, options)
    passes.getModulePassManager().run(module, passes)
    return target.emit_object(module)


@functools.cache
def _helpers(process: int) -> concurrent.futures.Executor:
    """Threads do not survive a fork, so each process has a pool of its own."""
    return concurrent.futures.ThreadPoolExecutor(thread_name_prefix="stillflow-kernel")


class Library:
    """The kernel, for one width of vector. A width that the processor lacks still runs, more slowly."""

    def __init__(self, machine: tuple[int, int] | None = None) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self.machine, version = machine or host_machine(), interface_version()
        processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        target = llvm.Target.from_default_triple().create_target_machine(processor, features, opt=2, jit=True)
        source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        key = hashlib.sha256(
            repr((self.machine, version, processor, features, llvmlite.__version__)).encode() + source
        ).hexdigest()
        code = code_cache.load(key)
        if code is None:
            code = _object_code(target, self.machine, version)
            code_cache.store(key, code)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
        self._work, self._lead, self._handler = (
            entry(self._engine.get_function_address(x)) for x in ("work", "lead", "handler")
        )
        self._target_name: str | None = None

    def run(self, xp: Backend, job: np.ndarray, a: Array, b: Array, shape: tuple[int, ...], threads: int) -> Array:
        """The array C, of `shape`, that `job` makes of `a` and `b`."""
        if xp.traced:
            result = xp.jax.ShapeDtypeStruct(shape, np.float32)
            return xp.jax.ffi.ffi_call(self._registered(xp.jax), result)(job, a, b, np.int64(threads))
        arrays = [job, np.ascontiguousarray(a), np.ascontiguousarray(b), np.empty(shape, np.float32)]
        shared = (ctypes.c_int64 * SHARED_WORDS)(*[array.ctypes.data for array in arrays], job[0])
        for _ in range(min(threads, job[0]) - 1):
            _helpers(os.getpid()).submit(self._work, shared)
        self._lead(shared)
        if shared[OUT_OF_MEMORY]:
            raise MemoryError("no memory for a convolution's working space")
        return arrays[C]

    def _registered(self, jax: Any) -> str:
        if self._target_name is None:
            name = "stillflow_product_{}_{}".format(*self.machine)
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(self._handler), platform="cpu")
            self._target_name = name
        return self._target_name
