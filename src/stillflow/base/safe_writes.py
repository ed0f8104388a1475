"""Writing a file so that nobody ever sees half of it."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import time
import zlib
from collections.abc import Iterator
from typing import Any

from stillflow.base import files
from stillflow.base.errors import OpError

_DRAFT = re.compile(r"\.stillflow-draft-([0-9a-f]{8})-(\d{1,9})-[0-9a-f]+")
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_DAY = 24 * 3600
_in_use: set[str] = set()


@contextlib.contextmanager
def draft_beside(path: str) -> Iterator[str]:
    """A new hidden name in the folder of `path`. Whatever still has that name at the end is deleted."""
    name = f".stillflow-draft-{_HOST}-{os.getpid()}-{os.urandom(6).hex()}"
    draft = os.path.join(os.path.dirname(path), name)
    _in_use.add(name)
    try:
        yield draft
    except OpError as error:
        raise type(error)(None, None, error.message.replace(draft, path), error.error_code) from None
    finally:
        _in_use.discard(name)
        discard(draft)


def discard(path: str) -> None:
    with contextlib.suppress(OpError):
        files.remove(path)


def write_whole(path: Any, content: bytes) -> None:
    """Replace the file's contents in one step."""
    path = files.as_path(path)
    with draft_beside(path) as draft:
        files.write_bytes(draft, content)
        files.rename(draft, path, overwrite=True)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def is_abandoned_draft(path: str) -> bool:
    """Whether a writer that was killed left this file. One from another machine is given a day."""
    found = _DRAFT.fullmatch(os.path.basename(path))
    if found is None:
        return False
    if found[1] == _HOST and os.name == "posix":
        return found[0] not in _in_use if int(found[2]) == os.getpid() else not _is_running(int(found[2]))
    return is_stale(path)


def is_stale(path: str) -> bool:
    with contextlib.suppress(OpError):
        return 0 < files.stat(path).mtime_nsec / 1e9 < time.time() - _DAY
    return False


@contextlib.contextmanager
def locked(folder: str, shared: bool = False) -> Iterator[None]:
    """Keep other processes out of a series of renames, where the file system has locks."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder or ".", os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
        yield
