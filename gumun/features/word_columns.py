"""The input of every word-level encoder: columns of forms, lemmas and tags."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gumun.arrays.strings import NEWLINE, StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.korean.jamo import COMPATIBILITY_JAMO

MAX_WORDS = 1000  # in a sentence. Arc scores are quadratic in its length, and exact decoding is cubic.
TOO_LONG_CODE = "sentence-too-long"
TOO_LONG_MESSAGE = f"a sentence of over {MAX_WORDS:,} words"
_CONJOINING_JAMO_FIRST_BYTE = 0xE1


class WordColumns(NamedTuple):
    """FORM, LEMMA and XPOS of consecutive words."""

    forms: StringArray
    lemmas: StringArray
    tags: StringArray

    @classmethod
    def concatenate(cls, chunks: Iterable[WordColumns]) -> WordColumns:
        """Return the words of all `chunks`, in new buffers that hold nothing else."""
        joined_chunks = [[column.join_lines() for column in chunk] for chunk in chunks]
        return cls(*(StringArray.from_lines(b"".join(column)) for column in zip(*joined_chunks, strict=True)))

    def select(self, index: IntArray | BoolArray | slice) -> WordColumns:
        return WordColumns(*(column[index] for column in self))


def normalize_column(column: StringArray) -> StringArray:
    """Return `column` in a buffer that holds nothing else, with composed syllables and compatibility jamo."""
    column = StringArray.from_lines(column.join_lines())
    jamo_offsets = np.flatnonzero(column.buffer == _CONJOINING_JAMO_FIRST_BYTE)
    if not len(jamo_offsets):
        return column
    indices = np.unique(np.searchsorted(column.ends, jamo_offsets))
    text = unicodedata.normalize("NFC", column[indices].join_lines().decode()).translate(COMPATIBILITY_JAMO)
    return StringArray.from_lines(column.replace_at(indices, StringArray.from_lines(text.encode())).join_lines())


class MorphemeSplits:
    """A column from `normalize_column`, split at `+` and at spaces.

    Attributes:
        morphemes: The morphemes, or the tags, of all the words.
        first_indices: The index in `morphemes` of each word's first one.
        last_indices: The index of each word's last one.
    """

    def __init__(self, column: StringArray) -> None:
        buffer = column.buffer
        is_end = buffer == NEWLINE
        candidates = np.flatnonzero((buffer == ord("+")) | (buffer == ord(" ")))
        # A morpheme is never empty, so every second character in a run of separators is a morpheme: 1+++1.
        run_starts = np.maximum.accumulate(np.where(np.diff(candidates, prepend=-2) > 1, candidates, 0))
        run_starts_word = (run_starts == 0) | is_end.take(run_starts - 1)
        is_separator = ((candidates - run_starts + run_starts_word) % 2 == 0) & ~is_end.take(candidates + 1)
        is_end[candidates[is_separator]] = True
        self.morphemes = StringArray.from_separators(buffer, np.flatnonzero(is_end))
        self.last_indices = np.flatnonzero(buffer.take(self.morphemes.ends) == NEWLINE)
        self.first_indices = np.append(0, self.last_indices + 1)[:-1]

    def select(self, indices: IntArray, is_present: BoolArray | bool = True) -> StringArray:
        """Return the morphemes at `indices`, with the empty string where `is_present` is false."""
        starts = self.morphemes.starts.take(indices, mode="clip")
        ends = np.where(is_present, self.morphemes.ends.take(indices, mode="clip"), starts)
        return StringArray(self.morphemes.buffer, starts, ends)
