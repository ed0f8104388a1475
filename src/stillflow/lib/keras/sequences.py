"""Batches by index, and making batches ahead of their use."""

from __future__ import annotations

import collections
import itertools
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_END = object()


class Sequence:
    """A subclass gives its number of batches in `__len__`, and each of them in `__getitem__`."""

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define `__getitem__`.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define `__len__`.")

    def on_epoch_end(self) -> None:
        """Called after each pass over the batches."""

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


class SequenceEnqueuer:
    """Makes batches in threads, whatever `use_multiprocessing` says. With no workers, makes each when it is needed."""

    def __init__(self, sequence: Any, use_multiprocessing: bool = False) -> None:
        self.sequence, self.use_multiprocessing = sequence, use_multiprocessing
        self._pool: ThreadPoolExecutor | None = None
        self._running, self._ahead = False, 0

    def is_running(self) -> bool:
        return self._running

    def start(self, workers: int = 1, max_queue_size: int = 10) -> None:
        self._pool = ThreadPoolExecutor(workers) if workers else None
        self._running, self._ahead = True, max_queue_size

    def stop(self, timeout: float | None = None) -> None:
        self._running = False
        if self._pool:
            self._pool.shutdown(wait=timeout is None, cancel_futures=True)

    def _made(self, make: Callable[[Any], Any], keys: Iterable[Any]) -> Iterator[Any]:
        if self._pool is None:
            yield from map(make, keys)
            return
        pending: collections.deque[Any] = collections.deque()
        for key in keys:
            pending.append(self._pool.submit(make, key))
            if len(pending) > self._ahead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)

    def get(self) -> Iterator[Any]:
        raise NotImplementedError


class OrderedEnqueuer(SequenceEnqueuer):
    """Goes through a Sequence again and again."""

    def __init__(self, sequence: Any, use_multiprocessing: bool = False, shuffle: bool = False) -> None:
        super().__init__(sequence, use_multiprocessing)
        self.shuffle = shuffle

    def get(self) -> Iterator[Any]:
        order = list(range(len(self.sequence)))
        while self._running and order:
            if self.shuffle:
                random.shuffle(order)
            for count, batch in enumerate(self._made(self.sequence.__getitem__, order), 1):
                if count == len(order):
                    self.sequence.on_epoch_end()
                yield batch


class GeneratorEnqueuer(SequenceEnqueuer):
    """`random_seed` has no effect: it was for other processes."""

    def __init__(self, sequence: Any, use_multiprocessing: bool = False, random_seed: int | None = None) -> None:
        super().__init__(sequence, use_multiprocessing)
        self._turn = threading.Lock()

    def _next(self, _: Any) -> Any:
        with self._turn:
            return next(self.sequence, _END)

    def get(self) -> Iterator[Any]:
        made = self._made(self._next, itertools.takewhile(lambda _: self._running, itertools.count()))
        return itertools.takewhile(lambda batch: batch is not _END, made)
