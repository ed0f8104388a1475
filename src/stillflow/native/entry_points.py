"""The code that shares a job's tasks among threads, and the handler through which XLA calls it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import NamedTuple

from llvmlite import ir

from stillflow.native.emitter import BYTE, INT, INT32, POINTER, Code, Int, Pointer
from stillflow.native.jobs import DONE, HOLDERS, MOST_SHARES, OUT_OF_MEMORY, POINTERS, SHARES, TAKEN, TASKS

# Byte offsets in the structures of XLA's foreign function interface, which keeps them within a major version.
_FRAME_EXTENSION, _FRAME_API, _FRAME_CONTEXT, _FRAME_ARGUMENTS, _FRAME_RESULTS = 8, 16, 24, 72, 112
_BUFFER_DATA, _API_ERROR_CREATE, _API_ERROR_DESTROY, _API_SCHEDULE = 24, 48, 64, 136
_EXTENSION_TYPE, _EXTENSION_METADATA, _METADATA = 8, 24, 1
_RESOURCE_EXHAUSTED = 8


class Kernel(NamedTuple):
    """The first input is the job. XLA may pass further inputs, which only put the call in its order."""

    inputs: int
    results: int
    emit_task: Callable[[ir.Module], Code]  # `task(pointers, number, scratch)`
    scratch_bytes: Callable[[Pointer], Int]


def _pointer_at(place: Pointer, offset: int) -> Pointer:
    return (place + offset).to(POINTER)[0]


def _processor(code: Code) -> Int:
    if sys.platform != "linux":
        return Int(code, INT(0))
    return Int(code, code.builder.zext(code.call("sched_getcpu", result=INT32), INT))


def _emit_work(module: ir.Module, kernel: Kernel) -> Code:
    """`work(shared)`: do tasks until none is left. A thread that comes too late touches nothing but `shared`.

    The tasks are cut into shares, and each processor begins with its own, so that from one call to the next it
    mostly meets data that its caches hold.
    """
    task = kernel.emit_task(module)
    code = Code(module, "work", [[INT]])
    (shared,), number, scratch = code.arguments, code.local(INT), code.local(POINTER)
    pointers, shares = (shared + POINTERS).to(POINTER), code.least(shared[SHARES], MOST_SHARES)
    scratch[0], own = ir.Constant(POINTER, None), _processor(code)
    with code.counting(own, own + shares) as turn:
        share = turn - turn // shares * shares
        first, end = (shared[TASKS] * (share + i) // shares for i in (0, 1))
        number[0] = first + (shared + TAKEN + share).fetch_add(1)
        with code.repeating(lambda: number[0] < end):
            with code.when(scratch.to(INT)[0].equals(0)):
                scratch[0] = code.call("aligned_alloc", 64, kernel.scratch_bytes(pointers[0].to(INT)), result=POINTER)
            with code.either(scratch.to(INT)[0].equals(0)) as (failed, allocated):
                with failed:
                    shared[OUT_OF_MEMORY] = 1
                with allocated:
                    code.call(task, pointers, number[0], scratch[0])
            (shared + DONE).fetch_add(1)
            number[0] = first + (shared + TAKEN + share).fetch_add(1)
    code.call("free", scratch[0])
    return code.finish()


def _emit_lead(module: ir.Module, work: Code) -> Code:
    """`lead(shared)`: work, and then wait for the tasks that other threads took."""
    code = Code(module, "lead", [[INT]])
    (shared,) = code.arguments
    code.call(work, shared)
    with code.repeating(lambda: (shared + DONE).fetch_add(0) < shared[TASKS]):
        code.call("sched_yield", result=INT32)
    return code.finish()


def _release(code: Code, shared: Pointer) -> None:
    with code.when((shared + HOLDERS).fetch_add(-1).equals(1)):
        code.call("free", shared)


def _call_api(code: Code, api: Pointer, offset: int, *fields: object) -> Pointer:
    """XLA's functions take a structure that starts with its own size and a pointer to extensions."""
    structure = code.local(INT, 2 + len(fields))
    for place, field in enumerate([8 * (2 + len(fields)), 0, *fields]):
        (structure if isinstance(field, int) else structure.to(POINTER))[place] = field
    return Pointer(code, code.call_address(_pointer_at(api, offset), structure, result=POINTER), BYTE)


def _is_set(code: Code, pointer: Pointer) -> object:
    return code.builder.icmp_unsigned("!=", pointer.value, ir.Constant(POINTER, None))


def _emit_handler(module: ir.Module, kernel: Kernel, work: Code, lead: Code, version: tuple[int, int]) -> None:
    """XLA calls it for each run, and once beforehand to ask for its version."""
    helper = Code(module, "help", [[INT]])
    helper.call(work, helper.arguments[0])
    _release(helper, helper.arguments[0])
    helper.finish()
    code = Code(module, "handler", [[BYTE]], POINTER)
    (frame,), null = code.arguments, ir.Constant(POINTER, None)
    extension, api = _pointer_at(frame, _FRAME_EXTENSION), _pointer_at(frame, _FRAME_API)
    with code.when(_is_set(code, extension)), code.when((extension + _EXTENSION_TYPE).to(INT32)[0].equals(_METADATA)):
        metadata = _pointer_at(extension, _EXTENSION_METADATA)
        metadata.to(INT)[1], metadata.to(INT)[2] = 24, 0  # the size of the version's structure, and no extensions
        for place, number in enumerate([*version, 0], 6):  # the version, and no traits
            metadata.to(INT32)[place] = number
        code.finish(null)
    job, *_ = pointers = [
        _pointer_at(_pointer_at(_pointer_at(frame, field), 8 * i), _BUFFER_DATA)
        for field, count in ((_FRAME_ARGUMENTS, kernel.inputs), (_FRAME_RESULTS, kernel.results))
        for i in range(count)
    ]
    shared = Pointer(code, code.call("calloc", POINTERS + len(pointers), 8, result=POINTER), INT)
    for place, pointer in enumerate(pointers, POINTERS):
        shared.to(POINTER)[place] = pointer
    count = code.least(job.to(INT)[1], job.to(INT)[0])
    shared[TASKS], shared[SHARES], shared[HOLDERS] = job.to(INT)[0], count, count
    with code.counting(1, count):
        error = _call_api(code, api, _API_SCHEDULE, _pointer_at(frame, _FRAME_CONTEXT), helper.function, shared)
        with code.when(_is_set(code, error)):  # there is no pool, so this thread does it all
            _call_api(code, api, _API_ERROR_DESTROY, error)
            _release(code, shared)
    code.call(lead, shared)
    out_of_memory = shared[OUT_OF_MEMORY]
    _release(code, shared)
    with code.when(out_of_memory > 0):
        text = bytearray(b"no memory for a kernel's working space\0")
        message = ir.GlobalVariable(module, ir.ArrayType(BYTE, len(text)), "no_memory")
        message.initializer, message.global_constant = ir.Constant(message.value_type, text), True
        code.finish(_call_api(code, api, _API_ERROR_CREATE, message, _RESOURCE_EXHAUSTED))
    code.finish(null)


def emit_module(kernel: Kernel, interface_version: tuple[int, int]) -> ir.Module:
    module = ir.Module()
    work = _emit_work(module, kernel)
    _emit_handler(module, kernel, work, _emit_lead(module, work), interface_version)
    return module
