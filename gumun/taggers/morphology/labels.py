"""A morphological analysis as one label for each character.

A label lists the letters of the morphemes that its character stands for, separated by tabs. Each is `TAG/LETTER` if it
starts a morpheme, and `/LETTER` if it continues one. `LETTER` is one of:

- nothing, for the character itself;
- a vowel and a final consonant, for the character with those two replaced, where `=` keeps one and `-` is no final;
- any other single character, literally.

So 했 in 공부했다 has the label `XSV/ㅏ-<TAB>EP/였`, and 운 in 어려운 has `ETM/ㄴ`.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gumun.arrays.segments import compute_offsets, concatenate_ranges
from gumun.arrays.strings import NEWLINE, StringArray
from gumun.arrays.types import IntArray
from gumun.korean.morpheme_alignment import align_letters
from gumun.korean.syllables import compose_syllable, decompose_syllable

CONTINUATION = "/"  # the label of a character that only continues a morpheme
_UNCHANGED = "="
_NO_FINAL = "-"
_SEPARATOR = "\t"
_CODE_POINT_BITS = 21


def encode_analysis(form: str, morphemes: Sequence[str], tags: Sequence[str]) -> list[str] | None:
    """Return the label of each character of `form`, or None if the analysis cannot be aligned with it."""
    if len(morphemes) != len(tags) or not all(morphemes) or not all(tags):
        return None
    letters = "".join(morphemes)
    prefixes = [CONTINUATION] * len(letters)
    start = 0
    for morpheme, tag in zip(morphemes, tags, strict=True):
        prefixes[start] = f"{tag}/"
        start += len(morpheme)
    if letters == form:
        return prefixes
    letter_counts = align_letters(form, letters)
    if not letter_counts or not letter_counts[0]:
        return None
    labels = []
    start = 0
    for character, count in zip(form, letter_counts, strict=True):
        if count == 1 and letters[start] == character:
            labels.append(prefixes[start])
        else:
            parts = [prefixes[index] + letters[index] for index in range(start, start + count)]
            if parts:
                parts[0] = prefixes[start] + _encode_letter(character, letters[start])
            labels.append(_SEPARATOR.join(parts))
        start += count
    return labels


@lru_cache(maxsize=1 << 14)
def _encode_letter(character: str, letter: str) -> str:
    if letter == character:
        return ""
    source = decompose_syllable(character)
    target = decompose_syllable(letter)
    if not source or not target or source[0] != target[0]:
        return letter
    vowel = _UNCHANGED if source[1] == target[1] else target[1]
    final = _UNCHANGED if source[2] == target[2] else target[2] or _NO_FINAL
    return vowel + final


def _decode_letter(character: str, code: str) -> str:
    if len(code) < 2:
        return code or character
    source = decompose_syllable(character)
    if not source:
        return character
    vowel = source[1] if code[0] == _UNCHANGED else code[0]
    final = source[2] if code[1] == _UNCHANGED else code[1].strip(_NO_FINAL)
    return compose_syllable(source[0], vowel, final)


def _split_label(label: str) -> list[tuple[str, str]]:
    """Return the tag and the letter code of each part. A tag may contain a slash, and so may a literal letter."""
    parts = [(part[:-2], "/") if part.endswith("//") else part.rpartition("/")[::2] for part in label.split(_SEPARATOR)]
    return parts if label else []


def list_tags(label: str) -> list[str]:
    """Return the tags of the morphemes that start in `label`."""
    return [tag for tag, _ in _split_label(label) if tag]


def starts_morpheme(label: str) -> bool:
    """Return whether `label` is valid for the first character of a word."""
    return bool(label) and not label.startswith(CONTINUATION)


class LabelDecoder:
    """Converts the label ids of characters to LEMMA and XPOS."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._parts = [_split_label(label) for label in labels]
        self._tag_fragments = StringArray.from_strings(
            "".join(f"+{tag}" for tag, _ in parts if tag) for parts in self._parts
        )
        self._get_lemma_fragment = lru_cache(maxsize=1 << 16)(self._build_lemma_fragment)

    def _build_lemma_fragment(self, key: int) -> str:
        character = chr(key & ((1 << _CODE_POINT_BITS) - 1))
        parts = self._parts[key >> _CODE_POINT_BITS]
        return "".join(("+" if tag else "") + _decode_letter(character, code) for tag, code in parts)

    def decode_words(
        self, code_points: IntArray, label_ids: IntArray, word_lengths: IntArray
    ) -> tuple[StringArray, StringArray]:
        """Return LEMMA and XPOS. Each word has at least one character, and its first label starts a morpheme."""
        keys, key_ids = np.unique(label_ids.astype(np.int64) << _CODE_POINT_BITS | code_points, return_inverse=True)
        lemma_fragments = StringArray.from_strings(map(self._get_lemma_fragment, keys.tolist()))
        word_offsets = compute_offsets(word_lengths)
        lemmas = _join_fragments(lemma_fragments[key_ids], word_offsets)
        return lemmas, _join_fragments(self._tag_fragments[label_ids], word_offsets)


def _join_fragments(fragments: StringArray, word_offsets: IntArray) -> StringArray:
    """Return the concatenated fragments of each word, without the `+` that starts the first."""
    lengths = fragments.lengths
    data = fragments.buffer.take(concatenate_ranges(fragments.starts, lengths))
    data[compute_offsets(lengths)[word_offsets[:-1]]] = NEWLINE
    return StringArray.from_lines(data[1:].tobytes() + b"\n" if len(data) else b"")
