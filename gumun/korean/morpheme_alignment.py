"""Alignment of a word's morphemes with the characters of its form."""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from heapq import heappop, heappush
from itertools import accumulate

import numpy as np

from gumun.arrays.segments import compute_offsets, compute_segment_positions
from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.offsets import encode_code_points
from gumun.korean.jamo import COMPATIBILITY_JAMO

# The alignment of the part that differs takes cubic time, and real contractions are a few characters long.
_MAX_DIFFERING_LENGTH = 24
_MAX_LETTERS_PER_CHARACTER = 5
_ONSET_MISMATCH_COST = 2.5
_UNALIGNED_CHARACTER_COST = 6


def align_letters(form: str, letters: str) -> Sequence[int] | None:
    """Return how many of `letters`, the concatenated morphemes, each character of `form` stands for.

    For `form="했다"` and `letters="하였다"`, the result is `[2, 1]`. It is None if the two differ too much to align.
    """
    if form == letters:
        return [1] * len(form)
    prefix_length = _count_common_prefix(form, letters)
    if prefix_length == len(form):  # an ending that leaves no trace, as in 가+아, belongs to the last character
        prefix_length -= 1
    suffix_length = _count_common_prefix(form[prefix_length:][::-1], letters[prefix_length:][::-1])
    if prefix_length + suffix_length == len(form):
        if prefix_length:
            prefix_length -= 1
        else:
            suffix_length -= 1
    differing_form = form[prefix_length : len(form) - suffix_length]
    differing_letters = letters[prefix_length : len(letters) - suffix_length]
    if not form or max(len(differing_form), len(differing_letters)) > _MAX_DIFFERING_LENGTH:
        return None
    counts = _align_differing_part(differing_form, differing_letters)
    return None if counts is None else [*[1] * prefix_length, *counts, *[1] * suffix_length]


def compute_morpheme_spans(form: str, morphemes: Sequence[str]) -> list[tuple[int, int]]:
    """Return the start and end of each morpheme in `form`. Contracted morphemes, as in 했 = 하+였, overlap.

    If the morphemes cannot be aligned, each one spans the whole form.
    """
    letter_counts = align_letters(form, "".join(morphemes)) if all(morphemes) else None
    if letter_counts is None:
        return [(0, len(form))] * len(morphemes)
    character_indices = [index for index, count in enumerate(letter_counts) for _ in range(count)]
    ends = accumulate(map(len, morphemes))
    return [
        (character_indices[end - len(morpheme)], character_indices[end - 1] + 1)
        for morpheme, end in zip(morphemes, ends, strict=True)
    ]


def find_single_contractions(forms: StringArray, letters: StringArray) -> tuple[BoolArray, IntArray, IntArray]:
    """Do what `align_letters` does for the usual case, in which one character of a form differs from its `letters`.

    Returns:
        Which words are of that kind, the index of that character, and the number of letters that it stands for.
    """
    form_characters, form_starts, form_lengths = _encode_lines(forms)
    letter_characters, letter_starts, letter_lengths = _encode_lines(letters)

    def count_matches(form_indices: IntArray, letter_indices: IntArray, step: int, limits: IntArray) -> IntArray:
        steps = step * compute_segment_positions(limits + 1)
        is_equal = (
            form_characters[np.repeat(form_indices, limits + 1) + steps]
            == letter_characters[np.repeat(letter_indices, limits + 1) + steps]
        )
        offsets = compute_offsets(limits + 1)
        is_equal[offsets[1:] - 1] = False
        mismatches = np.flatnonzero(~is_equal)
        return mismatches[np.searchsorted(mismatches, offsets[:-1])] - offsets[:-1]

    shorter_lengths = np.minimum(form_lengths, letter_lengths)
    prefix_lengths = count_matches(
        form_starts, letter_starts, 1, np.minimum(shorter_lengths, (form_lengths - 1).clip(0))
    )
    suffix_lengths = count_matches(
        form_starts + form_lengths - 1, letter_starts + letter_lengths - 1, -1, shorter_lengths - prefix_lengths
    )
    differing_lengths = form_lengths - prefix_lengths - suffix_lengths
    letter_counts = letter_lengths - form_lengths + 1
    is_single = (differing_lengths <= 1) & (form_lengths > 0) & (letter_counts <= _MAX_LETTERS_PER_CHARACTER)
    return is_single, (prefix_lengths - (differing_lengths == 0)).clip(0), letter_counts


def _encode_lines(strings: StringArray) -> tuple[np.ndarray, IntArray, IntArray]:
    """Return the code points of `strings`, each followed by a line break, and each string's start and length."""
    code_points = encode_code_points(strings.join_lines().decode())
    ends = np.flatnonzero(code_points == ord("\n"))
    starts = np.append(0, ends + 1)[:-1]
    return code_points, starts, ends - starts


def _count_common_prefix(first: str, second: str) -> int:
    length = 0
    for first_character, second_character in zip(first, second, strict=False):
        if first_character != second_character:
            break
        length += 1
    return length


@lru_cache(maxsize=1 << 16)
def _align_differing_part(form: str, letters: str) -> tuple[int, ...] | None:
    """Return the alignment with the lowest total `_compute_cost`, by Dijkstra's algorithm."""
    queue: list[tuple[float, tuple[int, ...], int]] = [(0, (), 0)]  # the cost, the counts and their sum
    visited = set()
    while queue:
        cost, counts, start = heappop(queue)
        index = len(counts)
        if index == len(form):
            return counts
        if (index, start) in visited:
            continue
        visited.add((index, start))
        min_end = max(start, len(letters) - _MAX_LETTERS_PER_CHARACTER * (len(form) - index - 1))
        for end in range(min_end, min(len(letters), start + _MAX_LETTERS_PER_CHARACTER) + 1):
            heappush(queue, (cost + _compute_cost(form[index], letters[start:end]), (*counts, end - start), end))
    return None


@lru_cache(maxsize=1 << 16)
def _compute_cost(character: str, letters: str) -> float:
    if not letters:
        return _UNALIGNED_CHARACTER_COST
    character_jamo = _decompose(character)
    letter_jamo = "".join(map(_decompose, letters))
    onset_cost = 0 if character_jamo[0] == letter_jamo[0] else _ONSET_MISMATCH_COST
    return len(set(character_jamo) ^ set(letter_jamo)) + onset_cost


@cache
def _decompose(character: str) -> str:
    return unicodedata.normalize("NFD", character).translate(COMPATIBILITY_JAMO)
