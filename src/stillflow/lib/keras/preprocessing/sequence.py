"""Padding sequences, and cutting training examples from them."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from stillflow.lib.keras.sequences import Sequence


def pad_sequences(
    sequences: Any,
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> np.ndarray:
    """One array of the sequences, each filled up or cut at its start ("pre") or end ("post")."""
    if not hasattr(sequences, "__len__") or not all(hasattr(x, "__len__") for x in sequences):
        raise ValueError("`sequences` must be a list of sequences.")
    if not {padding, truncating} <= {"pre", "post"}:
        raise ValueError(f"`padding` and `truncating` must be 'pre' or 'post', not {padding!r} and {truncating!r}.")
    if isinstance(value, str) and np.dtype(dtype).kind not in "OU":
        raise ValueError(f"The text {value!r} cannot fill an array of {dtype}. Use `dtype=object`.")
    maxlen = max(map(len, sequences), default=0) if maxlen is None else maxlen
    item = next((np.shape(x)[1:] for x in sequences if len(x)), ())
    result = np.full((len(sequences), maxlen, *item), value, dtype)
    for place, sequence in enumerate(sequences):
        kept = np.asarray(
            sequence[max(len(sequence) - maxlen, 0) :] if truncating == "pre" else sequence[:maxlen], dtype
        )
        if len(kept) and kept.shape[1:] != item:
            raise ValueError(f"The steps of sequence {place} have shape {kept.shape[1:]}, and the first's {item}.")
        if len(kept):
            result[place, slice(-len(kept), None) if padding == "pre" else slice(len(kept))] = kept
    return result


def make_sampling_table(size: int, sampling_factor: float = 1e-5) -> np.ndarray:
    """word2vec's chance of keeping the word of each rank, with frequencies by Zipf's law."""
    rank = np.maximum(np.arange(size), 1)
    rarity = rank * (np.log(rank) + 0.577) + 0.5 - 1 / (12 * rank)
    return np.minimum(1.0, np.sqrt(sampling_factor * rarity))


def skipgrams(
    sequence: Any,
    vocabulary_size: int,
    window_size: int = 4,
    negative_samples: float = 1.0,
    shuffle: bool = True,
    categorical: bool = False,
    sampling_table: Any = None,
    seed: int | None = None,
) -> tuple[list[Any], list[Any]]:
    """Pairs of words, with 1 for those that were near each other and 0 for random ones. Word 0 is passed over."""
    pairs = []
    for place, word in enumerate(sequence):
        if word and (sampling_table is None or sampling_table[word] >= random.random()):
            near = [*sequence[max(place - window_size, 0) : place], *sequence[place + 1 : place + window_size + 1]]
            pairs += [[word, other] for other in near if other]
    found, words = len(pairs), [pair[0] for pair in pairs]
    if negative_samples > 0:
        random.shuffle(words)
        pairs += [
            [words[i % found], random.randint(1, vocabulary_size - 1)] for i in range(int(found * negative_samples))
        ]
    labels = [[int(i >= found), int(i < found)] if categorical else int(i < found) for i in range(len(pairs))]
    if shuffle:
        seed = random.randint(0, 10**7) if seed is None else seed
        for items in (pairs, labels):
            random.seed(seed)
            random.shuffle(items)
    return pairs, labels


class TimeseriesGenerator(Sequence):
    """Batches of windows of `length` steps, each with the target of the step that follows it."""

    def __init__(
        self,
        data: Any,
        targets: Any,
        length: int,
        sampling_rate: int = 1,
        stride: int = 1,
        start_index: int = 0,
        end_index: int | None = None,
        shuffle: bool = False,
        reverse: bool = False,
        batch_size: int = 128,
    ) -> None:
        self.data, self.targets, self.length, self.sampling_rate = data, targets, length, sampling_rate
        self.stride, self.shuffle, self.reverse, self.batch_size = stride, shuffle, reverse, batch_size
        self.start_index, self.end_index = start_index + length, len(data) - 1 if end_index is None else end_index
        if len(data) != len(targets):
            raise ValueError(f"There are {len(data)} steps of data, but {len(targets)} targets.")
        if self.start_index > self.end_index:
            raise ValueError(f"No window of {length} steps fits between {start_index} and {self.end_index}.")

    def __len__(self) -> int:
        return (self.end_index - self.start_index) // (self.batch_size * self.stride) + 1

    def __getitem__(self, index: int) -> Any:
        ends: Any = range(self.start_index, self.end_index + 1, self.stride)
        ends = ends[index * self.batch_size : (index + 1) * self.batch_size]
        if self.shuffle:
            ends = np.random.randint(self.start_index, self.end_index + 1, self.batch_size)
        windows = np.array([self.data[end - self.length : end : self.sampling_rate] for end in ends])
        return windows[:, ::-1] if self.reverse else windows, np.array([self.targets[end] for end in ends])
