"""Sentence boundaries in running text: a linear classifier over candidates, and rules that exclude some of them."""

from collections.abc import Iterator

import numpy as np

from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import BoolArray, IntArray
from gumun.korean.boundary_model import BoundaryContext, Feature, combine_features, compute_logits
from gumun.korean.character_classes import EMOJI, HANGUL, JAMO, TERMINATOR, build_character_mask
from gumun.korean.enclosures import find_enclosed_characters
from gumun.korean.scanned_text import ScannedText

# The logits above which a candidate is a boundary, chosen on the dev sets. The training data has unmarked boundaries
# after terminators, and a false boundary in edited prose costs more than a missed one in unpunctuated text.
_DEFAULT_THRESHOLD = -0.5
_THRESHOLD_AFTER_TERMINATOR = -2.0
_THRESHOLD_IN_EDITED_PROSE = 1.0
_MIN_EDITED_SENTENCES = 3
_IS_TRAILING_SYMBOL = build_character_mask(",:;^~)]}”’」』》〉】")
_IS_INFORMAL_ENDING = build_character_mask("요줘네냐죠봐ㅋㅎㅠㅜ~^!")
_STYLE_WINDOW_WORDS = 80
_COUNT_BUCKETS = np.array([0, 1, 2, 3, 3, 4, 4, 4, 5], np.uint32)
_DISTANCE_BUCKETS = np.array([0, 1, 2, 3, 4, 4, 5, 5, 5, 6, 6, 6, 6, 6, 6, *[7] * 10, 8], np.uint32)


class SentenceCandidates:
    """The offsets at which a sentence may start: each word, and Hangul that directly follows a terminator or an emoji.

    Args:
        block_words: The index of each word that is known to start a sentence, followed by the number of words.
        is_in_url: The result of `find_url_interiors`.

    Attributes:
        starts: The offsets, in the normalized text.
        is_allowed: Which of them the classifier decides. It is false for the start of a block.
        thresholds: The logit above which each is a boundary.
    """

    def __init__(self, text: ScannedText, block_words: IntArray, is_in_url: BoolArray) -> None:
        classes = text.classes
        inner_starts = np.flatnonzero((classes == TERMINATOR) | (classes == EMOJI)) + 1
        inner_starts = inner_starts[(classes[inner_starts] == HANGUL) & ~is_in_url[inner_starts]]
        word_indices = np.searchsorted(text.word_ends, inner_starts)
        self.starts = np.insert(text.word_starts, word_indices + 1, inner_starts)
        ends = np.insert(text.word_ends, word_indices, inner_starts)

        block_offsets = np.append(text.word_starts, len(classes))[block_words]
        block_indices = np.searchsorted(self.starts, block_offsets)
        block_sizes = np.diff(block_indices)
        left_limits = np.repeat(block_offsets[:-1] - 1, block_sizes)
        right_limits = np.repeat(block_offsets[1:] - 1, block_sizes)
        left_starts = np.append(0, self.starts[:-1])
        left_ends = np.append(1, ends[:-1])
        self._context = BoundaryContext(text, left_starts, left_ends, self.starts, ends, left_limits, right_limits)
        self._left_distances, self._right_distances = _measure_distances(classes[ends - 1] == TERMINATOR, block_indices)
        formal_counts, informal_counts = _count_nearby_endings(text, ends, block_indices)
        self._style = combine_features(formal_counts, informal_counts)

        is_edited = (formal_counts >= _MIN_EDITED_SENTENCES) & (informal_counts == 0)
        self.thresholds = np.where(is_edited, _THRESHOLD_IN_EDITED_PROSE, _DEFAULT_THRESHOLD)
        indices = np.flatnonzero(classes.take(left_ends - 1) == TERMINATOR)
        is_spaced = left_ends[indices] < self.starts[indices]
        self.thresholds[indices[is_spaced & (classes[left_ends[indices] - 2] == HANGUL)]] = _THRESHOLD_AFTER_TERMINATOR

        # An emoji, ㅋㅋ or closing punctuation stays with the word before it.
        first_classes = classes[self.starts]
        is_trailing = (first_classes >= TERMINATOR) & (first_classes <= JAMO)
        is_trailing |= _IS_TRAILING_SYMBOL.take(text.code_points[self.starts], mode="clip")
        is_trailing &= self._context.next_letters >= ends
        has_letters = self._context.has_left_letter & (self._context.next_letters < right_limits)
        is_enclosed = find_enclosed_characters(text, block_offsets)[self.starts]
        self.is_allowed = has_letters & ~is_trailing & ~is_enclosed

    def iterate_features(self) -> Iterator[Feature]:
        """Yield the values of each feature template. The weights depend on their order."""
        context = self._context
        suffixes = context.suffixes
        prefixes = context.prefixes
        yield from (context.tail, suffixes[0], suffixes[1], suffixes[2], suffixes[4], prefixes[2], prefixes[4])
        for feature in (*suffixes[:4], context.inflection, self._left_distances, self._right_distances):
            yield combine_features(feature, context.last_symbol)
        for feature in (prefixes[0], prefixes[1]):
            yield combine_features(feature, context.tail)
            yield combine_features(feature, suffixes[1])
        yield combine_features(context.right_suffix, context.has_tail)
        yield combine_features(self._left_distances, self._right_distances, context.has_tail)
        last_letter = combine_features(suffixes[0], context.has_tail)
        for feature in (*prefixes[:3], context.right_last_symbol, context.left_length):
            yield combine_features(feature, last_letter)
        for feature in (self._left_distances, self._right_distances):
            yield combine_features(last_letter, feature)
        for feature in (context.has_tail, last_letter, combine_features(self._right_distances, context.has_tail)):
            yield combine_features(feature, self._style)
        yield context.last_symbol


def _measure_distances(has_terminator: BoolArray, block_indices: IntArray) -> tuple[Feature, Feature]:
    """Return the bucketed number of words to the previous and to the next terminator or edge of the block.

    The values also say which of the two it is, and so whether the writer punctuates sentences.
    """
    follows_terminator = np.append(False, has_terminator)
    is_edge = follows_terminator.copy()
    is_edge[block_indices] = True
    is_inner_edge = is_edge.copy()
    is_inner_edge[block_indices] = False
    edges = np.flatnonzero(is_edge)
    segment_lengths = np.diff(edges)
    indices = np.arange(len(has_terminator))
    next_edges = np.repeat(edges[1:], segment_lengths)
    previous_edges = np.append(0, np.repeat(edges[:-1], segment_lengths)[:-1])
    left = _DISTANCE_BUCKETS.take(indices - previous_edges, mode="clip") * 2 + is_inner_edge.take(previous_edges)
    right = _DISTANCE_BUCKETS.take(next_edges - indices, mode="clip") * 2 + follows_terminator.take(next_edges)
    return left, right


def _count_nearby_endings(text: ScannedText, ends: IntArray, block_indices: IntArray) -> tuple[Feature, Feature]:
    """Return the bucketed numbers of nearby words that end as in edited prose (다.) and as in chat (요, ㅋ)."""
    indices = np.arange(len(ends))
    block_sizes = np.diff(block_indices)
    window_starts = np.maximum(indices - _STYLE_WINDOW_WORDS, np.repeat(block_indices[:-1], block_sizes))
    window_ends = np.minimum(indices + _STYLE_WINDOW_WORDS, np.repeat(block_indices[1:], block_sizes))

    def count_nearby(mask: BoolArray) -> Feature:
        totals = compute_offsets(mask.astype(np.int64))
        other_counts = totals.take(window_ends) - totals.take(window_starts) - np.append(False, mask[:-1])
        return _COUNT_BUCKETS.take(other_counts, mode="clip")

    last_characters = text.code_points.take(ends - 1)
    is_formal = (last_characters == ord(".")) & (text.code_points.take(ends - 2) == ord("다"))
    is_informal = _IS_INFORMAL_ENDING.take(last_characters, mode="clip")
    return count_nearby(is_formal), count_nearby(is_informal)


def find_sentence_starts(text: ScannedText, block_words: IntArray, is_in_url: BoolArray) -> IntArray:
    """Return the offset in the normalized text of each sentence that is not the first of its block."""
    candidates = SentenceCandidates(text, block_words, is_in_url)
    logits = compute_logits(candidates.iterate_features(), "sentences")
    starts: IntArray = candidates.starts[candidates.is_allowed & (logits > candidates.thresholds)]
    return starts
