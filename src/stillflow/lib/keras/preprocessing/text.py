"""Turning texts into lists of word indices."""

from __future__ import annotations

import collections
import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

_MARKS = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'


def text_to_word_sequence(text: str, filters: str = _MARKS, lower: bool = True, split: str = " ") -> list[str]:
    spaced = (text.lower() if lower else text).translate(str.maketrans(dict.fromkeys(filters, split)))
    return list(filter(None, spaced.split(split)))


def _md5(word: str) -> int:
    return int(hashlib.md5(word.encode()).hexdigest(), 16)


def hashing_trick(
    text: str, n: int, hash_function: Any = None, filters: str = _MARKS, lower: bool = True, split: str = " "
) -> list[int]:
    """A number from 1 to `n - 1` for each word. Python's `hash`, the default, differs from process to process."""
    number = _md5 if hash_function == "md5" else hash_function or hash
    return [number(word) % (n - 1) + 1 for word in text_to_word_sequence(text, filters, lower, split)]


def one_hot(text: str, n: int, filters: str = _MARKS, lower: bool = True, split: str = " ") -> list[int]:
    return hashing_trick(text, n, hash, filters, lower, split)


class Tokenizer:
    """Numbers words from 1, the most frequent first. Only indices below `num_words` are given out."""

    def __init__(
        self,
        num_words: int | None = None,
        filters: str = _MARKS,
        lower: bool = True,
        split: str = " ",
        char_level: bool = False,
        oov_token: Any = None,
        document_count: int = 0,
        **kwargs: Any,
    ) -> None:
        self.num_words = kwargs.pop("nb_words", num_words)
        if kwargs:
            raise TypeError(f"Unrecognized keyword arguments: {sorted(kwargs)}")
        self.filters, self.lower, self.split, self.char_level = filters, lower, split, char_level
        self.oov_token, self.document_count = oov_token, document_count
        self.word_counts: dict[Any, int] = collections.OrderedDict()
        self.word_docs: dict[Any, int] = collections.defaultdict(int)
        self.index_docs: dict[int, int] = collections.defaultdict(int)
        self.word_index: dict[Any, int] = {}
        self.index_word: dict[int, Any] = {}

    def _words(self, text: Any) -> Any:
        if isinstance(text, list):
            return [word.lower() for word in text] if self.lower else text
        if self.char_level:
            return text.lower() if self.lower else text
        return text_to_word_sequence(text, self.filters, self.lower, self.split)

    def fit_on_texts(self, texts: Iterable[Any]) -> None:
        for words in map(self._words, texts):
            self.document_count += 1
            for word, count in collections.Counter(words).items():
                self.word_counts[word] = self.word_counts.get(word, 0) + count
                self.word_docs[word] += 1
        ranked = sorted(self.word_counts, key=lambda word: -self.word_counts[word])
        self.word_index = {x: i for i, x in enumerate([self.oov_token] * (self.oov_token is not None) + ranked, 1)}
        self.index_word = {index: word for word, index in self.word_index.items()}
        self.index_docs.update({self.word_index[word]: count for word, count in self.word_docs.items()})

    def fit_on_sequences(self, sequences: Any) -> None:
        self.document_count += len(sequences)
        for index in (index for sequence in sequences for index in set(sequence)):
            self.index_docs[index] += 1

    def _kept(self, indices: Iterable[Any]) -> list[int]:
        unknown = self.word_index.get(self.oov_token)
        found = (x if x is not None and x < (self.num_words or math.inf) else unknown for x in indices)
        return [index for index in found if index is not None]

    def texts_to_sequences_generator(self, texts: Iterable[Any]) -> Iterator[list[int]]:
        return (self._kept(map(self.word_index.get, self._words(text))) for text in texts)

    def texts_to_sequences(self, texts: Iterable[Any]) -> list[list[int]]:
        return list(self.texts_to_sequences_generator(texts))

    def sequences_to_texts_generator(self, sequences: Iterable[Any]) -> Iterator[str]:
        for sequence in sequences:
            yield " ".join(
                self.index_word[i] for i in self._kept(x if x in self.index_word else None for x in sequence)
            )

    def sequences_to_texts(self, sequences: Iterable[Any]) -> list[str]:
        return list(self.sequences_to_texts_generator(sequences))

    def texts_to_matrix(self, texts: Iterable[Any], mode: str = "binary") -> np.ndarray:
        return self.sequences_to_matrix(self.texts_to_sequences(texts), mode)

    def sequences_to_matrix(self, sequences: Any, mode: str = "binary") -> np.ndarray:
        """A row for each sequence and a column for each word. `mode` is "binary", "count", "freq" or "tfidf"."""
        if mode not in ("binary", "count", "freq", "tfidf"):
            raise ValueError(f"Unknown vectorization mode: {mode!r}")
        if not (self.num_words or self.word_index) or (mode == "tfidf" and not self.document_count):
            raise ValueError("Fit the Tokenizer on some texts first.")
        matrix = np.zeros((len(sequences), self.num_words or len(self.word_index) + 1))
        for row, sequence in zip(matrix, sequences):
            for index, count in collections.Counter(x for x in sequence if x < len(row)).items():
                rarity = math.log1p(self.document_count / (1 + self.index_docs.get(index, 0)))
                scores = {"count": count, "freq": count / len(sequence), "tfidf": (1 + math.log(count)) * rarity}
                row[index] = scores.get(mode, 1)
        return matrix

    def get_config(self) -> dict[str, Any]:
        return {key: json.dumps(value) if isinstance(value, dict) else value for key, value in vars(self).items()}

    def to_json(self, **kwargs: Any) -> str:
        return json.dumps({"class_name": type(self).__name__, "config": self.get_config()}, **kwargs)
