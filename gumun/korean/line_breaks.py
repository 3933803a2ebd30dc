"""Which line breaks end a sentence. The decision depends only on the two lines around a break."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from gumun.arrays.types import BoolArray, IntArray
from gumun.korean.boundary_model import BoundaryContext, Feature, combine_features, compute_logits
from gumun.korean.character_classes import (
    HANGUL,
    LINE_BREAKS,
    TERMINATOR,
    TERMINATORS,
    build_character_mask,
)
from gumun.korean.scanned_text import ScannedText, decode_code_points

# Lines are joined only if the classifier is sure.
MAX_WRAPPED_LOGIT = -1.0
_IS_LINE_BREAK = build_character_mask(LINE_BREAKS)
_IS_OPENING_BRACKET = build_character_mask("([<【〈")
_IS_CLOSING_BRACKET = build_character_mask(")]>】〉")
_TERMINATORS = tuple(TERMINATORS)
# A bullet, an item number, a heading, a table row, or the speaker in a chat log.
_ITEM_MARKER = re.compile(
    r"[-*+>|] |#{1,6} |[•◦▪■□●○◆◇▶▷※①-⑳]|\(?(?:\d{1,2}|[a-z가나다라마바])\) |(?:\d{1,2}|[가나])\. (?!\d)"
    r"|\[[^\]]{1,20}\] |[^\s:]{1,10} ?: "
)
_MAX_MARKER_LENGTH = 24
_MIN_WRAPPED_WORDS = 2
_WIDTH_BUCKETS = np.array([8, 11, 14, 17, 21, 26, 32, 40, 50, 65, 85, 120])
_RATIO_BUCKETS = np.array([0.3, 0.5, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2, 3])
_SLACK_BUCKETS = np.array([-20, -10, -6, -3, -1, 0, 1, 2, 4, 8, 16])


class LinePairs:
    """Each line and the next one.

    Args:
        line_words: The index of each line's first word, followed by the number of words. No line is empty.
    """

    def __init__(self, text: ScannedText, line_words: IntArray) -> None:
        self._text = text
        self._line_words = line_words
        self._starts = text.word_starts[line_words[:-1]]
        self._ends = text.word_ends[line_words[1:] - 1]
        self._has_final_terminator = text.classes[self._ends - 1] == TERMINATOR

    def iterate_features(self) -> Iterator[Feature]:
        """Yield the values of each feature template. The weights depend on their order."""
        text = self._text
        starts = self._starts
        ends = self._ends
        first_words = self._line_words[1:-1]
        first_word_ends = text.word_ends[first_words]
        context = BoundaryContext(
            text, text.word_starts[first_words - 1], ends[:-1], starts[1:], first_word_ends, starts[:-1] - 1, ends[1:]
        )
        widths = ends - starts
        width = np.searchsorted(_WIDTH_BUCKETS, widths[:-1]).astype(np.uint32)
        ratio = np.searchsorted(_RATIO_BUCKETS, widths[1:] / widths[:-1]).astype(np.uint32)
        # A wrapped line had no room for the next word, so with that word it would be longer than the next line.
        slack = np.searchsorted(_SLACK_BUCKETS, widths[1:] - (first_word_ends - starts[:-1])).astype(np.uint32)
        periods = np.flatnonzero(text.code_points == ord("."))
        periods = periods[(text.classes[periods - 1] == HANGUL) & (text.code_points[periods + 1] == ord(" "))]
        has_period = (np.searchsorted(periods, ends - 1) > np.searchsorted(periods, starts)).astype(np.uint32)
        punctuation = has_period[:-1] * 4 + has_period[1:] * 2 + self._has_final_terminator[1:]
        right_ending = combine_features(text.code_points[ends[1:] - 1], text.code_points[ends[1:] - 2])

        yield from (context.tail, *context.suffixes[:4], context.inflection, *context.prefixes[:3], right_ending)
        yield context.right_suffix
        for feature in (width, ratio, slack, context.suffixes[0], context.last_symbol):
            yield combine_features(feature, punctuation)
        for feature in (ratio, slack):
            yield combine_features(feature, width)
        yield combine_features(context.suffixes[0], context.left_length)

    def find_wrapped(self) -> BoolArray:
        """Return whether each line but the last was wrapped in mid-sentence."""
        is_wrapped = ~self._has_final_terminator[:-1] & (np.diff(self._line_words)[:-1] >= _MIN_WRAPPED_WORDS)
        code_points = self._text.code_points
        is_caption = _IS_OPENING_BRACKET.take(code_points[self._starts], mode="clip")
        is_caption &= _IS_CLOSING_BRACKET.take(code_points[self._ends - 1], mode="clip")
        is_wrapped &= ~(is_caption[:-1] | is_caption[1:])
        if is_wrapped.any():
            is_wrapped &= compute_logits(self.iterate_features(), "lines") < MAX_WRAPPED_LOGIT
        normalized_text = decode_code_points(code_points) if is_wrapped.any() else ""
        indices = np.flatnonzero(is_wrapped)
        starts = self._starts[indices + 1]
        ends = np.minimum(self._ends[indices + 1], starts + _MAX_MARKER_LENGTH)
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        is_wrapped[indices] = [not _ITEM_MARKER.match(normalized_text, start, end) for start, end in spans]
        return is_wrapped


def find_block_words(text: ScannedText, line_breaks: str) -> IntArray:
    """Return the index of each word that starts a text or follows a sentence-ending line break, then the word count."""
    source = text.source_code_points
    offsets = np.flatnonzero(_IS_LINE_BREAK.take(source, mode="clip"))
    offsets = offsets[(source[offsets] != ord("\n")) | (source[offsets - 1] != ord("\r"))]
    next_words = np.searchsorted(text.source_starts, offsets)
    is_block_start = np.zeros(len(text.source_starts) + 1, bool)
    is_block_start[text.word_offsets] = True
    is_block_start[next_words[1:][np.diff(next_words) == 0]] = True  # after a blank line
    if line_breaks != "join" and not is_block_start[next_words].all():
        is_line_start = is_block_start.copy()
        is_line_start[next_words] = True
        line_words = np.flatnonzero(is_line_start)
        if line_breaks == "auto":
            line_words = line_words[1:-1][~LinePairs(text, line_words).find_wrapped()]
        is_block_start[line_words] = True
    return np.flatnonzero(is_block_start)


def can_continue(line: str, line_breaks: str) -> bool:
    """Return whether the last sentence of `line` could continue on the next line, whatever that is."""
    return line_breaks == "join" or (line_breaks == "auto" and not ends_with_terminator(line))


def ends_with_terminator(line: str) -> bool:
    return line.rstrip().endswith(_TERMINATORS)


def find_joined_lines(lines: Sequence[str], line_breaks: str) -> list[bool]:
    """Return whether each of `lines` but the last is joined to the next one. No line matches `BLANK_LINE`."""
    is_joined = np.array([can_continue(line, line_breaks) for line in lines[:-1]], bool)
    if line_breaks == "auto" and is_joined.any():
        indices = np.flatnonzero(np.append(is_joined, False) | np.append(False, is_joined))
        text = ScannedText([lines[index] for index in indices.tolist()])
        is_joined[indices[:-1]] &= LinePairs(text, text.word_offsets).find_wrapped()
    return list(is_joined.tolist())
