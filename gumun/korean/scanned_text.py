"""Text as arrays of code points, in the normalized form in which token and sentence boundaries are found."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.types import BoolArray, ByteArray, IntArray
from gumun.korean.character_classes import CLASSES, HANGUL, INVISIBLE, JAMO, SPACE
from gumun.korean.syllables import FINAL_COUNT, FIRST_SYLLABLE, VOWEL_COUNT

type CodePointArray = NDArray[np.uint32]

_CONJOINING_ONSETS = range(0x1100, 0x1113)
_CONJOINING_VOWELS = range(0x1161, 0x1176)
_CONJOINING_FINALS = range(0x11A8, 0x11C3)


def decode_code_points(code_points: CodePointArray) -> str:
    return str(code_points.data, "utf-32-le", "surrogatepass")


def find_runs(mask: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the start and the end of each run of true elements. The first and the last element must be false."""
    edges = np.flatnonzero(mask[1:] != mask[:-1]) + 1
    return edges[::2].copy(), edges[1::2].copy()


class ScannedText:
    """Several texts, concatenated.

    The source has each text as it was written, between spaces. The normalized text has no zero-width characters, one
    space for each run of white space, and composed Hangul. Both start and end with a space, and have the same words.
    A run of only zero-width characters counts as white space.

    Attributes:
        text_starts: The offset of each text in `source`, followed by the length of `source`.
        source_starts: The offset of each word in `source`; `source_ends` is similar.
        word_offsets: The index of each text's first word, followed by the number of words.
        code_points: The normalized text, in which the words are from `word_starts` up to `word_ends`.
        classes: The class of each of `code_points`.
        source_offsets: The offset in `source` of each of `code_points`.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.source = " ".join(["", *texts, ""])
        self.text_starts = compute_offsets(compute_lengths(texts) + 1) + 1
        self.source_code_points = np.frombuffer(self.source.encode("utf-32-le", "surrogatepass"), np.uint32)
        classes = CLASSES.take(self.source_code_points, mode="clip")
        code_points = _compose_syllables(self.source_code_points, classes)

        starts, ends = find_runs(classes != SPACE)
        is_retained = classes > INVISIBLE
        if (classes == INVISIBLE).any():
            is_visible = np.logical_or.reduceat(is_retained, starts)
            starts = starts[is_visible]
            ends = ends[is_visible]
        self.source_starts = starts
        self.source_ends = ends
        self.word_offsets = np.searchsorted(starts, self.text_starts)

        is_retained[0] = True
        is_retained[ends] = True
        self.source_offsets = np.flatnonzero(is_retained)
        self.code_points = code_points.take(self.source_offsets)
        self.classes = classes.take(self.source_offsets)
        spaces = np.flatnonzero(self.classes == SPACE)
        self.code_points[spaces] = ord(" ")
        self.word_starts = spaces[:-1] + 1
        self.word_ends = spaces[1:]


def _compose_syllables(code_points: CodePointArray, classes: ByteArray) -> CodePointArray:
    """Return `code_points` with a syllable at each onset of NFD Hangul. In `classes`, make the other jamo invisible."""

    def is_in_range(indices: IntArray, jamo: range) -> BoolArray:
        return (code_points[indices] >= jamo.start) & (code_points[indices] < jamo.stop)

    onsets = np.flatnonzero(classes == JAMO)
    onsets = onsets[is_in_range(onsets, _CONJOINING_ONSETS) & is_in_range(onsets + 1, _CONJOINING_VOWELS)]
    if not len(onsets):
        return code_points
    has_final = is_in_range(onsets + 2, _CONJOINING_FINALS)
    onset_indices = code_points[onsets] - _CONJOINING_ONSETS.start
    vowel_indices = code_points[onsets + 1] - _CONJOINING_VOWELS.start
    final_indices = np.where(has_final, code_points[onsets + 2] - _CONJOINING_FINALS.start + 1, 0)
    composed = code_points.copy()
    composed[onsets] = FIRST_SYLLABLE + (onset_indices * VOWEL_COUNT + vowel_indices) * FINAL_COUNT + final_indices
    classes[onsets] = HANGUL
    classes[onsets + 1] = INVISIBLE
    classes[onsets[has_final] + 2] = INVISIBLE
    return composed
