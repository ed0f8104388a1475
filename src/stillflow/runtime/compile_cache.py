"""Executables kept on disk, so that the next run of a script skips its compiles.

An entry is machine code, so the folder is private to the user and an entry is keyed by the processor too. Damage,
a full disk and other processes can cost a compile, and nothing more.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import platform
import tempfile
from pathlib import Path
from typing import Any

import jax
import jaxlib
from jax.experimental import serialize_executable

from stillflow.base import settings

_LIMIT_BYTES = 512 * 2**20


@functools.cache
def _machine() -> str:
    features = platform.processor()
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        features = "".join(sorted({line for line in lines if line.startswith(("flags", "Features", "model name"))}))
    return repr((platform.machine(), features, os.cpu_count(), jax.__version__, jaxlib.__version__))


def _private_folder() -> Path | None:
    folder = settings.cache_folder("executables")
    if folder is None:
        return None
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    return folder if os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077) else None


def compiled(lowered: Any, options: dict[str, Any], device: Any) -> Any:
    folder = _private_folder()
    if folder is None:
        return lowered.compile(compiler_options=options)
    setting = (_machine(), device.device_kind, device.id, options, os.environ.get("XLA_FLAGS"), lowered.in_tree)
    path = folder / hashlib.sha256((repr(setting) + lowered.as_text()).encode()).hexdigest()
    with contextlib.suppress(Exception):
        data = path.read_bytes()
        if hashlib.sha256(data[32:]).digest() == data[:32]:
            path.touch()
            return serialize_executable.deserialize_and_load(
                data[32:], lowered.in_tree, lowered.out_tree, execution_devices=[device]
            )
    executable = lowered.compile(compiler_options=options)
    with contextlib.suppress(Exception):
        _store(path, serialize_executable.serialize(executable)[0])
    return executable


def _store(path: Path, payload: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(hashlib.sha256(payload).digest() + payload)
    os.replace(file.name, path)
    total = 0
    for status, entry in sorted(((x.stat(), x.path) for x in os.scandir(path.parent)), key=lambda x: -x[0].st_mtime):
        total += status.st_size
        if total > _LIMIT_BYTES:
            os.unlink(entry)
