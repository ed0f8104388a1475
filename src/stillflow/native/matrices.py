"""Matrix products as jobs for the kernel. Either operand may be transposed, at little cost."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from stillflow.base import settings
from stillflow.graph.backend import Array, Backend
from stillflow.native import availability
from stillflow.native.convolution import COLUMN_UNIT, pieces
from stillflow.native.jobs import Header, Item, Tables

_LEAST_FLOPS_PER_THREAD = 2e6
_COPIED_BAND = 128
_BAND = 192  # rows of A that share each panel of B


@functools.lru_cache(256)
def _job(batch: int, m: int, k: int, n: int, flip_a: bool, flip_b: bool, cores: int) -> np.ndarray:
    threads = max(1, min(cores, int(2 * batch * m * k * n / _LEAST_FLOPS_PER_THREAD)))
    tables, (a_step, k_step), wanted = (
        Tables(),
        (1, m) if flip_a else (k, 1),
        1 if threads == 1 else -(-4 * threads // batch),
    )
    columns = pieces(n, wanted, COLUMN_UNIT if n > 4 * COLUMN_UNIT else 16)
    bands = pieces(m, max(-(-m // _BAND), min(wanted // len(columns), m // 48)), 6)
    # Rows of a transposed A whose length is a power of two would evict each other, so each band is copied first.
    copied = _COPIED_BAND if flip_a and m % (2 * _COPIED_BAND) == 0 and 64 <= k <= 2048 and n >= 64 else 0
    if copied:
        bands, k_step = pieces(m, m // copied), copied + 8
        columns = pieces(n, -(-wanted // len(bands)), COLUMN_UNIT)
    fixed = {"padded_count": k if copied else 0, "row_count": 1, "c_start": 0, "adds": 0}
    fixed |= {"taps": tables.add_narrow(np.arange(k) * k_step), "tap_count": k}
    items, sources = [], list[np.ndarray]()
    for i, (low, high) in itertools.product(range(batch), bands):
        first_row = len(sources) * k if copied else 0
        sources.append(i * m * k + low + np.arange(k if copied else 0) * m)
        starts = tables.add(np.array([first_row * k_step if copied else i * m * k + low * a_step, (i * m + low) * n]))
        places = {
            "first_padded": first_row,
            "a_rows": starts,
            "c_rows": starts + 1,
            "width": high - low,
            "b_start": i * k * n,
        }
        items += [Item(first_column=first, end_column=end, **places, **fixed) for first, end in columns]
    b_row, b_column = (1, k) if flip_b and k > 1 else (n, 1)
    most = max(item.width for item in items)
    copying = (copied, 0, k_step, tables.add(np.concatenate(sources)), k) if copied else (0, 0, 0, 0, 0)
    return tables.job(Header(len(items), threads, 1, 0, 0, a_step, n, b_row, b_column, *copying, most), items)


def product(xp: Backend, a: Array, b: Array, flip_a: bool, flip_b: bool) -> Array | None:
    """Of two matrices, or two batches of the same size. None where another kernel is the better."""
    (m, k), n = a.shape[-2:][:: -1 if flip_a else 1], b.shape[-2 if flip_b else -1]
    batch = a.size // max(m * k, 1)
    if not xp.on_cpu or a.dtype != np.float32 or b.dtype != np.float32 or a.shape[:-2] != b.shape[:-2]:
        return None
    if not _suits(batch, m, k, n) or max(m * k, m * n) >= 2**31 or not (library := availability.library(xp)):
        return None
    return library.run(xp, _job(batch, m, k, n, flip_a, flip_b, settings.cores()), a, b, (*a.shape[:-2], m, n))


def _suits(batch: int, m: int, k: int, n: int) -> bool:
    """XLA is the better at vectors, and at products so large that both operands must be packed."""
    return min(m, k, n) >= 4 and 0 < batch <= 1024 and m * k * n > 4096 and (m * k * n <= 2**29 or m <= _BAND)
