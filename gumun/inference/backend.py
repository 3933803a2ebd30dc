"""The interface between a component and whatever runs its network. It does not import PyTorch.

A request and its result are both an `ArrayBatch`. A process that serves several workers can therefore concatenate
their requests and split the result without knowing the task.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import Protocol

import numpy as np

from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import IntArray

FEATURE_IDS = "feature_ids"  # request: [token_count, feature_count]
CONTINUES_TOKEN = "continues_token"  # optional in a tagger's request: where no span may start or end
TAG_IDS = "tag_ids"  # a tagger's result: [token_count]


class Level(StrEnum):
    """What one row of an array describes."""

    SENTENCE = "sentence"
    TOKEN = "token"  # one position of the encoder: a word, or a character for the entity tagger
    CHARACTER = "character"  # for a network that predicts characters from the states of words
    WINDOW = "window"  # one input sequence of a transformer
    SUBWORD = "subword"  # one position of a window


@dataclass(frozen=True)
class ArrayBatch:
    """Named arrays that describe consecutive sentences.

    An index that an array holds must be relative to its sentence, so that it survives `concatenate` and `split`.

    Attributes:
        row_counts: For each level in use, the number of rows that each sentence has, as `[sentence_count]`.
        arrays: The arrays by name. `batch[name]` is the same.
        levels: The level of each array.
    """

    row_counts: dict[Level, IntArray]
    arrays: dict[str, np.ndarray]
    levels: dict[str, Level]

    @classmethod
    def create(cls, sentence_lengths: IntArray, **token_arrays: np.ndarray) -> ArrayBatch:
        """Return a batch of arrays that have one row for each token."""
        return cls({Level.TOKEN: sentence_lengths}, token_arrays, dict.fromkeys(token_arrays, Level.TOKEN))

    @classmethod
    def concatenate(cls, batches: Sequence[ArrayBatch]) -> ArrayBatch:
        """Join one or more batches that have the same array names."""
        first = batches[0]
        if len(batches) == 1:
            return first
        row_counts = {
            level: np.concatenate([batch.row_counts[level] for batch in batches]) for level in first.row_counts
        }
        arrays = {name: np.concatenate([batch[name] for batch in batches]) for name in first.arrays}
        return cls(row_counts, arrays, first.levels)

    @property
    def sentence_lengths(self) -> IntArray:
        """The number of tokens in each sentence."""
        return self.row_counts[Level.TOKEN]

    @property
    def sentence_count(self) -> int:
        return len(self.sentence_lengths)

    @property
    def token_count(self) -> int:
        return int(self.sentence_lengths.sum())

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def add_arrays(self, level: Level, row_counts: IntArray | None = None, **arrays: np.ndarray) -> ArrayBatch:
        """Return a copy that also has `arrays`. `row_counts` is required for the first arrays of a ragged `level`."""
        if level == Level.SENTENCE:
            row_counts = np.ones(self.sentence_count, np.int64)
        elif row_counts is None:
            row_counts = self.row_counts[level]
        levels = self.levels | dict.fromkeys(arrays, level)
        return ArrayBatch(self.row_counts | {level: row_counts}, self.arrays | arrays, levels)

    def split(self, sentence_counts: Sequence[int]) -> list[ArrayBatch]:
        """Return views of consecutive runs of sentences. This is the inverse of `concatenate`."""
        offsets = {level: compute_offsets(counts) for level, counts in self.row_counts.items()}
        batches = []
        for start, end in pairwise(compute_offsets(np.array(sentence_counts, np.int64)).tolist()):
            rows = {level: slice(bounds[start], bounds[end]) for level, bounds in offsets.items()}
            row_counts = {level: counts[start:end] for level, counts in self.row_counts.items()}
            arrays = {name: array[rows[self.levels[name]]] for name, array in self.arrays.items()}
            batches.append(ArrayBatch(row_counts, arrays, self.levels))
        return batches


class Backend(Protocol):
    """Runs a network and decodes its scores. Several threads may call one backend at once.

    What a result holds is fixed when the backend is created, so any two requests to it can be concatenated.

    Attributes:
        uses_all_cores: Whether one call keeps every core busy, so that concurrent calls gain nothing.
    """

    uses_all_cores: bool

    def predict_batch(self, request: ArrayBatch) -> ArrayBatch:
        """Return predictions for the sentences of `request`, in order. Each must have at least one token."""
