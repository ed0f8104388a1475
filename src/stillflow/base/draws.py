"""Keeping our own work out of the program's random numbers."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np


@contextlib.contextmanager
def private_draws() -> Iterator[None]:
    """A block in which this thread's `np.random.rand` leaves NumPy's global generator alone.

    Putting the generator's state back afterwards would not do, since other threads may be drawing from it.
    """
    shared, own, thread = np.random.rand, np.random.RandomState().rand, threading.get_ident()

    def rand(*sizes: int) -> Any:
        return (own if threading.get_ident() == thread else shared)(*sizes)

    np.random.rand = rand  # type: ignore[assignment]
    try:
        yield
    finally:
        np.random.rand = shared
