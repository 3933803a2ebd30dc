"""Linear classifiers over hashed features of the text around a boundary. `recipes/sentence_splitter.py` trains them."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gumun.arrays.types import IntArray
from gumun.korean.character_classes import HANGUL, SYMBOLS
from gumun.korean.scanned_text import ScannedText
from gumun.korean.syllables import FINAL_COUNT, FIRST_SYLLABLE

type Feature = NDArray[np.uint32]  # one value for each boundary

WEIGHTS_PATH = Path(__file__).with_name("boundary_weights.npz")
#: A logit is stored as this multiple of it, in int8.
WEIGHT_SCALE = 24
_MULTIPLIER = np.uint32(0x9E3779B1)  # a prime near 2**32 divided by the golden ratio
_TEMPLATE_STEP = 0x85EBCA6B
_CONTEXT_LENGTH = 5
_MAX_WORD_LENGTH = 6


def combine_features(first: Feature, *others: Feature) -> Feature:
    """Return a hash of the conjunction of the features."""
    for other in others:
        first = first * _MULTIPLIER
        first += other
    return first


def compute_weight_indices(features: Iterable[Feature], weight_count: int) -> Iterable[Feature]:
    """Yield the index of each feature value's weight. `weight_count` is a power of 2."""
    shift = np.uint32(33 - weight_count.bit_length())
    for template_index, feature in enumerate(features, 1):
        odd_salt = np.uint32(template_index * _TEMPLATE_STEP % 2**32 | 1)
        indices = feature ^ odd_salt
        indices *= odd_salt
        indices >>= shift
        yield indices


@cache
def load_weights(name: str) -> NDArray[np.int8]:
    with np.load(WEIGHTS_PATH) as arrays:
        weights: NDArray[np.int8] = arrays[name]
    return weights


def compute_logits(features: Iterable[Feature], model_name: str) -> NDArray[np.float32]:
    """Return each boundary's logit under the model `sentences` or `lines`."""
    weights = load_weights(model_name)
    terms = map(weights.take, compute_weight_indices(features, len(weights)))
    total = next(terms).astype(np.int16)
    for term in terms:
        total += term
    return (total / np.float32(WEIGHT_SCALE)).astype(np.float32, copy=False)


class BoundaryContext:
    """The features that both models read. All offsets are in the normalized text.

    Args:
        left_starts: The start of the word before each boundary; `left_ends` is its end.
        right_starts: The start of the word after each boundary; `right_ends` is its end.
        left_limits: The offset of a space, before which nothing is read. `right_limits` is similar.

    Attributes:
        suffixes: Element `n` is a hash of the `n + 1` symbols that end at the last letter before the boundary.
        prefixes: Element `n` is a hash of the `n + 1` symbols after the boundary.
        tail: A hash of the punctuation and emoji between that letter and the boundary.
        last_symbol: The last of those, or 0, with whether the boundary is at a space.
        inflection: The last letter with the final consonant before it, such as the ㅆ of a past tense.
        has_left_letter: Whether there is a letter between the left limit and the boundary.
        next_letters: The offset of the first letter after the boundary, or the length of the text.
    """

    def __init__(
        self,
        text: ScannedText,
        left_starts: IntArray,
        left_ends: IntArray,
        right_starts: IntArray,
        right_ends: IntArray,
        left_limits: IntArray,
        right_limits: IntArray,
    ) -> None:
        symbols = SYMBOLS.take(text.code_points, mode="clip")
        last_letters, self.next_letters = _find_nearest_letters(text, left_ends - 1, right_starts)
        self.has_left_letter = last_letters > left_limits
        last_letters = np.maximum(last_letters, left_limits)

        left = [symbols.take(np.maximum(last_letters - distance, left_limits)) for distance in range(_CONTEXT_LENGTH)]
        right = [symbols.take(np.minimum(right_starts + distance, right_limits)) for distance in range(_CONTEXT_LENGTH)]
        self.suffixes = _hash_ngrams(left)
        self.prefixes = _hash_ngrams(right)
        is_syllable = left[1] >= FIRST_SYLLABLE
        self.inflection = combine_features(left[0], np.where(is_syllable, (left[1] - FIRST_SYLLABLE) % FINAL_COUNT, 99))

        tail_lengths = left_ends - 1 - last_letters
        self.has_tail = (tail_lengths > 0).astype(np.uint32)
        self.last_symbol = symbols.take(left_ends - 1) * self.has_tail * 2 + (left_ends < right_starts)
        first_symbol = symbols.take(last_letters + 1) * self.has_tail
        self.tail = combine_features(self.last_symbol, first_symbol, symbols.take(left_ends - 2) * (tail_lengths > 1))

        self.left_length = np.minimum(left_ends - left_starts, _MAX_WORD_LENGTH).astype(np.uint32)
        self.right_last_symbol = symbols.take(right_ends - 1)
        self.right_suffix = combine_features(self.right_last_symbol, symbols.take(right_ends - 2))


def _hash_ngrams(symbols: list[Feature]) -> list[Feature]:
    ngrams = symbols[:1]
    for symbol in symbols[1:]:
        ngrams.append(combine_features(ngrams[-1], symbol))
    return ngrams


def _find_nearest_letters(text: ScannedText, lefts: IntArray, rights: IntArray) -> tuple[IntArray, IntArray]:
    """Return the offset of the last letter up to each of `lefts`, and of the first from each of `rights` on."""
    is_letter = text.classes >= HANGUL
    is_letter[0] = True
    is_letter = np.append(is_letter, True)
    # Each run of other characters is between two edges: the letter before it, and its own last character.
    edges = np.flatnonzero(is_letter[1:] != is_letter[:-1])
    last_letters = lefts.copy()
    indices = np.flatnonzero(~is_letter.take(lefts))
    last_letters[indices] = edges[np.searchsorted(edges, lefts[indices]) - 1]
    next_letters = rights.copy()
    indices = np.flatnonzero(~is_letter.take(rights))
    next_letters[indices] = edges[np.searchsorted(edges, rights[indices])] + 1
    return last_letters, next_letters
