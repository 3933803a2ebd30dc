"""Ids of each word's morphemes, with each morpheme's tag and syllables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_offsets, concatenate_ranges
from gumun.arrays.strings import NEWLINE, PADDING_BYTES, StringArray, find_character_starts
from gumun.arrays.types import IntArray
from gumun.features.vocabulary import PADDING_ID, Vocabulary, count_values
from gumun.features.word_columns import MorphemeSplits, WordColumns, normalize_column

UNITS = ("morpheme", "tag", "syllable")
# A longer word or morpheme is truncated in the middle.
MAX_MORPHEMES = 8  # in a word
MAX_SYLLABLES = 6  # in a morpheme
MORPHEME_FEATURE_COUNT = MAX_MORPHEMES * (2 + MAX_SYLLABLES)


class MorphemeUnits(NamedTuple):
    units: dict[str, StringArray]  # for each of `UNITS`: all the morphemes, their tags, and their syllables
    morpheme_counts: IntArray  # [word_count]
    syllable_counts: IntArray  # [morpheme_count]


def split_morpheme_units(words: WordColumns) -> MorphemeUnits:
    """Split words into morphemes, tags and syllables. A word with too few tags has its last tag repeated."""
    lemma_splits = MorphemeSplits(normalize_column(words.lemmas))
    tag_splits = MorphemeSplits(normalize_column(words.tags))
    morpheme_counts = lemma_splits.last_indices - lemma_splits.first_indices + 1
    tag_indices = np.minimum(
        concatenate_ranges(tag_splits.first_indices, morpheme_counts),
        np.repeat(tag_splits.last_indices, morpheme_counts),
    )
    buffer = StringArray.from_lines(lemma_splits.morphemes.join_lines()).buffer
    byte_offsets = find_character_starts(buffer[:-PADDING_BYTES])
    is_newline = buffer.take(byte_offsets) == NEWLINE
    units = {
        "morpheme": lemma_splits.morphemes,
        "tag": tag_splits.morphemes[tag_indices],
        "syllable": StringArray(buffer, byte_offsets[~is_newline], np.roll(byte_offsets, -1)[~is_newline]),
    }
    return MorphemeUnits(units, morpheme_counts, np.diff(np.flatnonzero(is_newline), prepend=-1) - 1)


def _pad_segments(values: np.ndarray, segment_lengths: IntArray, width: int) -> np.ndarray:
    """Return `[segment_count, width, ...]`, with each segment padded by `PADDING_ID` or truncated in the middle."""
    positions = np.arange(width)
    retained_lengths = np.minimum(segment_lengths, width)
    skipped_counts = np.where(positions < width // 2, 0, (segment_lengths - retained_lengths)[:, None])
    indices = compute_offsets(segment_lengths)[:-1, None] + positions + skipped_counts
    padded_values = np.concatenate([values, np.full((1, *values.shape[1:]), PADDING_ID)], dtype=np.int32)
    return padded_values[np.where(positions < retained_lengths[:, None], indices, -1)]


class MorphemeVocabularies(dict[str, Vocabulary]):
    """A vocabulary for each of `UNITS`, in order of descending frequency."""

    @classmethod
    def build(
        cls,
        corpora: Iterable[Iterable[WordColumns]],
        min_count: int,
        extra_values: Mapping[str, Iterable[str]] | None = None,
    ) -> MorphemeVocabularies:
        """Return the values that occur at least `min_count` times, as `count_values` counts, then `extra_values`."""
        counts = count_values((split_morpheme_units(words).units for words in variants) for variants in corpora)
        vocabularies = cls()
        for unit in UNITS:
            values = [value for value, count in counts[unit].most_common() if count >= min_count]
            values.extend((extra_values or {}).get(unit, ()))
            vocabularies[unit] = Vocabulary.from_values({unit: values})
        return vocabularies

    @classmethod
    def load(cls, model_directory: Path, prefix: str = "") -> MorphemeVocabularies:
        return cls({unit: Vocabulary((model_directory / f"{prefix}{unit}s.txt").read_bytes()) for unit in UNITS})

    def serialize_files(self, prefix: str = "") -> dict[str, bytes]:
        """Return the content of each file that `load` reads, by name."""
        return {f"{prefix}{unit}s.txt": vocabulary.text for unit, vocabulary in self.items()}

    def encode_words(self, words: WordColumns) -> IntArray:
        """Return `[word_count, MORPHEME_FEATURE_COUNT]`: each morpheme's id, tag id and syllable ids."""
        units, morpheme_counts, syllable_counts = split_morpheme_units(words)
        ids = {unit: self[unit].look_up(unit, units[unit]) for unit in UNITS}
        syllable_ids = _pad_segments(ids["syllable"], syllable_counts, MAX_SYLLABLES)
        morpheme_ids = np.column_stack([ids["morpheme"], ids["tag"], syllable_ids])
        return _pad_segments(morpheme_ids, morpheme_counts, MAX_MORPHEMES).reshape(-1, MORPHEME_FEATURE_COUNT)
