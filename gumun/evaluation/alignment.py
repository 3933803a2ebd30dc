"""Alignment of gold and system words, by the rules of the CoNLL 2018 shared task's scorer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gumun.arrays.types import BoolArray, IntArray
from gumun.evaluation.streams import NO_PARENT, ROOT, TokenStream

UNALIGNED = -1


def match_spans(gold_starts: IntArray, gold_ends: IntArray, system_starts: IntArray, system_ends: IntArray) -> IntArray:
    """Return the index of the system span that equals each gold span, or `UNALIGNED`. Spans are in text order."""
    if np.array_equal(gold_starts, system_starts) and np.array_equal(gold_ends, system_ends):
        return np.arange(len(gold_starts))
    # An empty span can precede another with the same start.
    candidates = np.searchsorted(system_starts, gold_starts, side="right") - 1
    is_equal = (system_starts[candidates] == gold_starts) & (system_ends[candidates] == gold_ends)
    return np.where(is_equal & (gold_starts < gold_ends), candidates, UNALIGNED)


def align_words(gold: TokenStream, system: TokenStream) -> IntArray:
    """Return the index of each gold word's system word, or `UNALIGNED`."""
    if not gold.multiword_forms.any() and not system.multiword_forms.any():
        return match_spans(gold.starts, gold.ends, system.starts, system.ends)
    if all(
        np.array_equal(getattr(gold, name), getattr(system, name)) for name in ("starts", "ends", "multiword_forms")
    ):
        return np.arange(len(gold.starts))
    system_indices = np.full(len(gold.starts), UNALIGNED)
    for gold_index, system_index in _iterate_aligned_pairs(_WordCursor(gold), _WordCursor(system)):
        system_indices[gold_index] = system_index
    return system_indices


@dataclass(frozen=True)
class Alignment:
    """The system's analysis projected onto the gold words, and which words are scored.

    Attributes:
        system_indices: Each gold word's system word, or `UNALIGNED`.
        predicted_parents: The head of each gold word's system word, as a gold index, `ROOT` or `NO_PARENT`.
        predicted_label_ids: The label of each gold word's system word, or -1.
        gold_sentence_indices: The gold sentence in which each system word starts.
        is_gold_scored: Whether each gold word is scored, and `is_system_scored` likewise for each system word.
    """

    gold: TokenStream
    system: TokenStream
    system_indices: IntArray
    predicted_parents: IntArray
    predicted_label_ids: IntArray
    gold_sentence_indices: IntArray
    is_gold_scored: BoolArray
    is_system_scored: BoolArray

    @property
    def is_aligned(self) -> BoolArray:
        return self.system_indices != UNALIGNED

    @property
    def has_correct_head(self) -> BoolArray:
        return self.predicted_parents == self.gold.parents

    @property
    def has_correct_arc(self) -> BoolArray:
        """Which gold words have the correct head and label."""
        return self.has_correct_head & (self.predicted_label_ids == self.gold.label_ids)


def align_streams(gold: TokenStream, system: TokenStream, punctuation: bool) -> Alignment:
    """Align two streams of the same text. Without `punctuation`, punctuation is not scored."""
    system_indices = align_words(gold, system)
    is_aligned = system_indices != UNALIGNED
    # The last two entries map the negative indices `NO_PARENT` and `ROOT` to themselves.
    gold_indices = np.append(np.full(len(system.heads), NO_PARENT), [NO_PARENT, ROOT])
    gold_indices[system_indices[is_aligned]] = np.flatnonzero(is_aligned)

    gold_sentence_indices = np.searchsorted(gold.sentence_ends[:-1], system.starts, side="right")
    is_gold_scored = np.repeat(gold.is_scored, gold.sentence_lengths)
    is_system_scored = gold.is_scored[gold_sentence_indices]
    if not punctuation:
        is_system_punctuation = system.is_punctuation.copy()
        is_system_punctuation[system_indices[is_aligned]] = gold.is_punctuation[is_aligned]
        is_gold_scored &= ~gold.is_punctuation
        is_system_scored &= ~is_system_punctuation
    return Alignment(
        gold,
        system,
        system_indices,
        predicted_parents=np.where(is_aligned, gold_indices[system.parents][system_indices], NO_PARENT),
        predicted_label_ids=np.where(is_aligned, system.label_ids[system_indices], -1),
        gold_sentence_indices=gold_sentence_indices,
        is_gold_scored=is_gold_scored,
        is_system_scored=is_system_scored,
    )


class _WordCursor:
    """A position among a stream's words. After the last word, `start` and `end` are infinite."""

    def __init__(self, stream: TokenStream) -> None:
        self._stream = stream
        is_multiword = map(bool, stream.multiword_forms)
        self._words: list[tuple[float, float, bool]] = list(
            zip(stream.starts.tolist(), stream.ends.tolist(), is_multiword, strict=True)
        )
        self._words.append((math.inf, math.inf, False))
        self.index = 0
        self.start, self.end, self.is_multiword = self._words[0]

    def advance(self) -> None:
        self.index += 1
        self.start, self.end, self.is_multiword = self._words[self.index]

    def is_before(self, end: float) -> bool:
        """Return whether the word belongs to a multiword region that ends at `end`."""
        return self.start < end if self.is_multiword else self.end <= end

    def get_forms_since(self, first_index: int) -> list[str]:
        """Return the lower-case forms from word `first_index` up to the current one."""
        stream = self._stream
        return [
            stream.multiword_forms[index]
            or stream.text[stream.starts[index] : stream.ends[index]].tobytes().decode().lower()
            for index in range(first_index, self.index)
        ]


def _iterate_aligned_pairs(gold: _WordCursor, system: _WordCursor) -> Iterator[tuple[int, int]]:
    """Align ordinary words by span, and the words in a region of multiword tokens by form."""
    while gold.start < math.inf and system.start < math.inf:
        if gold.is_multiword or system.is_multiword:
            yield from _align_multiword_region(gold, system)
        elif (gold.start, gold.end) == (system.start, system.end):
            yield gold.index, system.index
            gold.advance()
            system.advance()
        elif gold.start <= system.start:
            gold.advance()
        else:
            system.advance()


def _align_multiword_region(gold: _WordCursor, system: _WordCursor) -> Iterator[tuple[int, int]]:
    multiword_cursor, other_cursor = (gold, system) if gold.is_multiword else (system, gold)
    if not other_cursor.is_multiword and other_cursor.start < multiword_cursor.start:
        other_cursor.advance()
    first_gold_index = gold.index
    first_system_index = system.index
    region_end = max(multiword_cursor.end, multiword_cursor.start + 0.5)  # the region must contain an empty token
    while gold.is_before(region_end) or system.is_before(region_end):
        cursor = gold if gold.start <= system.start else system
        if cursor.is_multiword:
            region_end = max(region_end, cursor.end)
        cursor.advance()
    gold_forms = gold.get_forms_since(first_gold_index)
    system_forms = system.get_forms_since(first_system_index)
    for gold_offset, system_offset in _find_common_subsequence(gold_forms, system_forms):
        yield first_gold_index + gold_offset, first_system_index + system_offset


def _find_common_subsequence(left: list[str], right: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of a longest common subsequence. Like the official scorer, prefer to skip in `left`."""
    from rapidfuzz.distance.LCSseq import similarity

    left_index = 0
    right_index = 0
    while left_index < len(left) and right_index < len(right):
        remaining_right = right[right_index:]
        if left[left_index] == right[right_index]:
            yield left_index, right_index
            left_index += 1
            right_index += 1
        elif similarity(left[left_index + 1 :], remaining_right) == similarity(left[left_index:], remaining_right):
            left_index += 1
        else:
            right_index += 1
