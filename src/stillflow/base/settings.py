"""The environment variables that change how stillflow behaves."""

import contextlib
import functools
import os
from pathlib import Path

most_threads = 0
"""Set by the first session whose config limits its threads."""


def choice(name: str, *allowed: str) -> str:
    """The value of STILLFLOW_<name>. The first allowed value is the default."""
    value = os.environ.get(f"STILLFLOW_{name}", "").strip().lower() or allowed[0]
    if value not in allowed:
        raise ValueError(f"STILLFLOW_{name} is {value!r}; it must be one of {', '.join(allowed)}.")
    return value


def switch(name: str) -> bool:
    return choice(name, "0", "1") == "1"


def tier() -> str:
    return choice("TIER", "auto", "numpy", "xla")


def cores() -> int:
    """How many processors this process may use."""
    if most_threads:
        return most_threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def memory() -> int:
    """How many bytes of memory this machine or container has."""
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 1 << 36
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            size = min(size, int(Path(limit).read_text()))
    return size


def cache_folder(purpose: str) -> Path | None:
    """Where to keep one kind of thing between processes, or None if STILLFLOW_CACHE is `off`."""
    import platformdirs

    root = os.environ.get("STILLFLOW_CACHE") or platformdirs.user_cache_dir("stillflow")
    return None if root == "off" else Path(root, purpose)
