"""Machine code kept on disk, so that the next run of a script skips its compiles.

Whoever can write an entry can run code in this process, so the folder must be the user's alone. Damage, a full disk
and other processes can cost a compile, and nothing more.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from stillflow.base import settings

LIMIT_BYTES = 512 * 2**20


def folder() -> Path | None:
    """None if the cache is off, or its folder cannot be made or is open to others."""
    place = settings.cache_folder("executables")
    if place is None:
        return None
    try:
        place.mkdir(0o700, parents=True, exist_ok=True)
        status = place.stat()
    except OSError:
        return None
    return place if os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077) else None


def load(key: str) -> bytes | None:
    if place := folder():
        with contextlib.suppress(OSError):
            data = (place / key).read_bytes()
            if hashlib.sha256(data[32:]).digest() == data[:32]:
                os.utime(place / key)
                return data[32:]
    return None


def store(key: str, code: bytes) -> None:
    """Also drops the entries that were used longest ago, if the cache has outgrown its limit."""
    if place := folder():
        with contextlib.suppress(OSError):
            with tempfile.NamedTemporaryFile(dir=place, delete=False) as file:
                file.write(hashlib.sha256(code).digest() + code)
            os.replace(file.name, place / key)
            total = 0
            for status, path in sorted(((x.stat(), x.path) for x in os.scandir(place)), key=lambda x: -x[0].st_mtime):
                total += status.st_size
                if total > LIMIT_BYTES:
                    os.unlink(path)
