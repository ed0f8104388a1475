"""Preparing NumPy arrays, and reading large ones from disk."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


def to_categorical(y: Any, num_classes: int | None = None, dtype: Any = "float32") -> np.ndarray:
    """A row of zeros and a one for each label. A last axis of size 1 is dropped first."""
    labels = np.array(y, int)
    labels = labels[..., 0] if labels.ndim > 1 and labels.shape[-1] == 1 else labels
    rows = np.zeros((labels.size, num_classes or labels.max() + 1), dtype)
    rows[np.arange(labels.size), labels.ravel()] = 1
    return rows.reshape(*labels.shape, rows.shape[1])


def normalize(x: Any, axis: int = -1, order: Any = 2) -> np.ndarray:
    norms = np.atleast_1d(np.linalg.norm(x, order, axis))
    return x / np.expand_dims(np.where(norms == 0, 1, norms), axis)


class HDF5Matrix:
    """The rows from `start` to `end` of a dataset in a file, which are read as they are asked for."""

    def __init__(
        self, datapath: Any, dataset: str, start: int = 0, end: Any = None, normalizer: Callable[..., Any] | None = None
    ) -> None:
        import h5py

        self.data, self.normalizer = h5py.File(datapath, "r")[dataset], normalizer
        self.start, self.end = start, len(self.data) if end is None else end
        first = self[:1]
        self.shape, self.dtype, self.ndim = (len(self), *first.shape[1:]), first.dtype, first.ndim
        self.size = np.prod(self.shape)

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, key: Any) -> Any:
        rows = range(self.start, self.end)
        if isinstance(key, slice):
            found = self.data[rows[key].start : rows[key].stop : rows[key].step]
        elif np.ndim(key):
            ordered, places = np.unique([rows[index] for index in key], return_inverse=True)
            found = self.data[ordered][places]
        else:
            found = self.data[rows[key]]
        return self.normalizer(found) if self.normalizer else found
