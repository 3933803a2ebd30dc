"""The features of the `joint` preset, which depend only on a word's form."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_offsets, compute_segment_ids, compute_segment_positions, concatenate_ranges
from gumun.arrays.strings import NEWLINE, PADDING_BYTES, StringArray, factorize_hashes, find_character_starts
from gumun.arrays.types import BoolArray, IntArray
from gumun.features.value_selection import select_vocabulary
from gumun.features.vocabulary import Vocabulary
from gumun.korean.syllables import FINAL_COUNT, FIRST_SYLLABLE, SYLLABLE_COUNT, VOWEL_COUNT, normalize_spelling

# These features identify a word or a character. Any other value is redundant if it occurs in only one form.
_IDENTITY_FEATURES = ("form", "0:1")
_REDUNDANCY_DISCOUNT = 0.9
_MAX_AFFIX_LENGTH = 4
_MAX_PUNCTUATION_LENGTH = 2
_MAX_FORM_LENGTH = 12
_MAX_SHAPE_LENGTH = 8
_MAX_POSITION = 4
# Digits are all alike, and so is letter case. A line break becomes the space that n-grams see at a word's edges.
_FOLDING_TABLE = bytes.maketrans(b"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ\n", b"000000000abcdefghijklmnopqrstuvwxyz ")
_SCRIPT_STARTS = np.array([0x30, 0x3A, 0x41, 0x5B, 0x61, 0x7B, 0x2000, 0x3040, 0x3130, 0x3190, 0x3400, 0xA000, 0x1F000])
_PUNCTUATION = np.array([ord(character) for character in ".,?!:;\"'()[]{}<>“”‘’「」『』《》〈〉【】…·ㆍ~/-"])
_SYLLABLE_WINDOWS = [(0, 1), (-1, 1), (0, 2), (-1, 2), (-2, 1), (0, 3), (0, 4), (-3, 1)]


class FormCharacters:
    """The characters of normalized word forms. Form `i` has those from `offsets[i]` up to `offsets[i + 1]`."""

    def __init__(self, forms: StringArray) -> None:
        text = normalize_spelling(forms.join_lines().decode())
        data = f"\n{text}".encode()
        self._buffer = np.frombuffer(data.translate(_FOLDING_TABLE) + bytes(PADDING_BYTES), np.uint8)
        # The indices below count the separator that precedes each form.
        self._byte_offsets = find_character_starts(self._buffer)
        self._code_points = np.frombuffer(f"\n{text}".encode("utf-32-le"), np.uint32).astype(np.int64)
        separators = np.flatnonzero(self._code_points == NEWLINE)
        self._starts = separators[:-1] + 1
        self._ends = separators[1:]
        self.lengths: IntArray = self._ends - self._starts
        self.offsets = compute_offsets(self.lengths)

    @cached_property
    def _indices(self) -> IntArray:
        return concatenate_ranges(self._starts, self.lengths)

    @property
    def code_points(self) -> IntArray:
        return self._code_points[self._indices]

    def _slice(self, starts: IntArray, ends: IntArray) -> StringArray:
        return StringArray(self._buffer, self._byte_offsets[starts], self._byte_offsets[ends])

    def _find_content(self) -> tuple[IntArray, IntArray]:
        """Return the start and end of each form without the punctuation at its edges, unless it has nothing else."""
        content_indices = np.flatnonzero(~np.isin(self._code_points, _PUNCTUATION, kind="table"))
        starts = content_indices[np.searchsorted(content_indices, self._starts)]
        ends = content_indices[np.searchsorted(content_indices, self._ends) - 1] + 1
        has_content: BoolArray = starts < self._ends
        return np.where(has_content, starts, self._starts), np.where(has_content, ends, self._ends)

    def extract_word_features(self) -> Iterator[tuple[str, StringArray]]:
        """Yield each feature's name and its value for each form. The examples are for `"공부했다."`."""
        starts, ends = self._find_content()
        lengths = ends - starts
        yield "opening", self._slice(self._starts, np.minimum(starts, self._starts + _MAX_PUNCTUATION_LENGTH))  # "
        yield "closing", self._slice(ends, np.minimum(self._ends, ends + _MAX_PUNCTUATION_LENGTH))  # ."
        yield "form", self._slice(starts, np.minimum(ends, starts + _MAX_FORM_LENGTH))  # 공부했다
        for count in range(1, _MAX_AFFIX_LENGTH + 1):
            affix_lengths = np.where(lengths >= count, count, 0)
            yield f"prefix{count}", self._slice(starts, starts + affix_lengths)  # 공, 공부, ...
            yield f"suffix{count}", self._slice(ends - affix_lengths, ends)  # 다, 했다, ...
        for count in (2, 3):
            syllable_starts = np.maximum(ends - count, starts)
            yield f"syllable-{count}", self._slice(syllable_starts, syllable_starts + (lengths >= count))  # 했, 부
        finals = _classify_characters(self._code_points[ends - 1], FINAL_COUNT)
        yield "shape", StringArray.from_integers(finals * _MAX_SHAPE_LENGTH + lengths.clip(1, _MAX_SHAPE_LENGTH) - 1)

    def extract_character_features(self) -> Iterator[tuple[str, StringArray]]:
        """Yield each feature's name and its value for each character: n-grams in its word, its rhyme, its position."""
        form_ids = compute_segment_ids(self.lengths)
        left_limits = self._starts[form_ids] - 1
        right_limits = self._ends[form_ids] + 1
        for start, end in _SYLLABLE_WINDOWS:
            starts = self._indices + start
            ends = self._indices + end
            fits = (starts >= left_limits) & (ends <= right_limits)  # otherwise a shorter window has the same n-gram
            yield f"{start}:{end}", self._slice(starts * fits, ends * fits)
        yield "rhyme", StringArray.from_integers(_classify_characters(self.code_points, VOWEL_COUNT * FINAL_COUNT))
        positions = compute_segment_positions(self.lengths)
        remaining = np.minimum(self.lengths[form_ids] - positions - 1, _MAX_POSITION)
        position_ids = np.minimum(positions, _MAX_POSITION) * (_MAX_POSITION + 1) + remaining
        yield "position", StringArray.from_integers(position_ids)


def _classify_characters(code_points: IntArray, class_count: int) -> IntArray:
    """Return a Hangul syllable's index modulo `class_count`, and a higher number for each other script."""
    syllable_indices = code_points - FIRST_SYLLABLE
    is_syllable = (syllable_indices >= 0) & (syllable_indices < SYLLABLE_COUNT)
    scripts = np.searchsorted(_SCRIPT_STARTS, code_points, side="right")
    return np.where(is_syllable, syllable_indices % class_count, class_count + scripts)


_NO_CHARACTERS = FormCharacters(StringArray.from_strings([]))
WORD_FEATURE_NAMES = list(dict(_NO_CHARACTERS.extract_word_features()))
CHARACTER_FEATURE_NAMES = list(dict(_NO_CHARACTERS.extract_character_features()))


class EncodedForms(NamedTuple):
    """The inputs of a joint network. Only the words that are to be analyzed have characters."""

    feature_ids: np.ndarray  # [word_count, feature_count]
    character_counts: IntArray  # [word_count]
    character_feature_ids: np.ndarray  # [character_count, feature_count]
    code_points: IntArray  # [character_count]


def look_up_features(vocabulary: Vocabulary, features: Iterable[tuple[str, StringArray]]) -> np.ndarray:
    """Return the int32 ids `[item_count, feature_count]`."""
    return np.stack([vocabulary.look_up(name, values).astype(np.int32) for name, values in features], 1)


def encode_forms(
    forms: StringArray, vocabulary: Vocabulary, character_vocabulary: Vocabulary, analysis_mask: BoolArray
) -> EncodedForms:
    """Encode `forms`, and the characters of those in `analysis_mask`. Each distinct form is processed once."""
    distinct_indices, form_ids = factorize_hashes(forms.compute_hashes())
    characters = FormCharacters(forms[distinct_indices])
    feature_ids = look_up_features(vocabulary, characters.extract_word_features()).take(form_ids, 0)
    character_counts = np.where(analysis_mask, characters.lengths[form_ids], 0)
    if not analysis_mask.any():
        no_ids = np.empty((0, len(CHARACTER_FEATURE_NAMES)), np.int32)
        return EncodedForms(feature_ids, character_counts, no_ids, np.empty(0, np.int64))
    indices = concatenate_ranges(characters.offsets[form_ids], character_counts)
    character_ids = look_up_features(character_vocabulary, characters.extract_character_features())
    return EncodedForms(feature_ids, character_counts, character_ids.take(indices, 0), characters.code_points[indices])


def build_syllable_vocabulary(
    features: Iterable[tuple[str, StringArray]],
    counts: np.ndarray,
    min_count: int,
    max_size: int,
    initial: Vocabulary | None,
) -> Vocabulary:
    """Return the values that occur `min_count` times, preferring those that are frequent in several forms.

    `counts` has the frequency of each distinct form, or of each of their characters.
    """
    candidates = {}
    for name, values in features:
        distinct_indices, codes = factorize_hashes(values.compute_hashes())
        totals = np.bincount(codes, counts)
        max_counts = np.zeros_like(totals)
        if name not in _IDENTITY_FEATURES:
            np.maximum.at(max_counts, codes, counts)
        is_frequent = totals >= min_count
        candidates[name] = (
            values[distinct_indices[is_frequent]],
            (totals - _REDUNDANCY_DISCOUNT * max_counts)[is_frequent],
        )
    return select_vocabulary(candidates, max_size, initial)
