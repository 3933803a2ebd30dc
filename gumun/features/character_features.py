"""A fixed number of features of each character that is not white space. The feature names are stored in models."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.strings import PADDING_BYTES, StringArray, find_character_starts
from gumun.arrays.types import BoolArray, IntArray
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.korean.tagsets import UNKNOWN_TAG

CHARACTER = "character"
# These features have one value for each word, which all its characters share.
WORD_CONTEXT_FEATURES = ("prefix", "suffix", "prev-prefix", "prev-suffix", "next-prefix")
_AFFIX_LENGTH = 2  # characters of a word's prefix or suffix
_LINE_PADDING = "  "  # around each line, so that no feature includes a character of another line
_MAX_CONTEXT = 8  # characters of a word or morpheme, in either direction
# A line has at most 1,000 characters. It ends at a sentence boundary if possible, or else at a word boundary.
_LINE = re.compile(r"(?=\S)(?:.{1,1000}\Z|.{1,999}(?:[.?!](?= )|。)|.{1,1000}(?= )|.{1000})")
_SENTENCE_BREAK = re.compile(r" (?<=[가-힣][.?!] )")
_IS_SPACE = np.array([chr(code_point).isspace() for code_point in range(0x3002)])
_FOLD_ASCII = bytes.maketrans(b"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", b"000000000abcdefghijklmnopqrstuvwxyz")
# The shape of the characters from each of these code points up to the next.
_SHAPES = {
    0: " ", 0x21: ".", 0x30: "0", 0x3A: ".", 0x41: "A", 0x5B: ".", 0x61: "a", 0x7B: ".", 0xC0: "a", 0x2000: ".",
    0x3040: "k", 0x3130: "j", 0x3190: ".", 0x3400: "C", 0xA000: ".", 0xAC00: "H", 0xD7A4: ".", 0xF900: "C", 0xFB00: ".",
}  # fmt: skip
_SENTENCE_FINAL_BYTES = list(b".?!")
_MORPHEME_POSITIONS = "IBESX"  # inside, begin, end, single, or outside any morpheme


def _encode_code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _compose_characters(text: str) -> tuple[str, IntArray]:
    """Return `text` with the sequences that NFC makes one character composed, and each one's offset in `text`."""
    characters: list[str] = []
    starts = []
    for start, character in enumerate(text):
        if characters and len(composed := unicodedata.normalize("NFC", characters[-1] + character)) == 1:
            characters[-1] = composed
        else:
            normalized = unicodedata.normalize("NFC", character)
            characters.append(normalized if len(normalized) == 1 else character)
            starts.append(start)
    return "".join(characters), np.array(starts, np.int64)


def _shift_strings(strings: StringArray, shift: int, is_empty: BoolArray) -> StringArray:
    """Return `strings` moved by `shift` elements, with empty strings at `is_empty`."""
    starts = np.roll(strings.starts, shift)
    return StringArray(strings.buffer, starts, np.where(is_empty, starts, np.roll(strings.ends, shift)))


class CharacterSequences:
    """The positions that a character model labels: the composed characters of `texts` that are not white space.

    Attributes:
        text_offsets: The start of each text when all are joined by one character.
        starts: The start of each position in the joined texts.
        ends: The end of each position in the joined texts.
        offsets: Text `i` has the positions from `offsets[i]` up to `offsets[i + 1]`.
        lines: The sequences that the model reads, in NFC and with single spaces. A long text has several.
        lengths: The number of positions in each line.
    """

    def __init__(self, texts: Sequence[str], splits_sentences: bool = False) -> None:
        """With `splits_sentences`, a line also ends where a Hangul syllable, `.?!` and a space follow each other."""
        self.text_offsets = compute_offsets(compute_lengths(texts) + 1)
        is_nonspace = ~_IS_SPACE.take(_encode_code_points("\n".join([*texts, ""])), mode="clip")
        is_start = is_nonspace.copy()
        self.lines: list[str] = []
        for text_offset, text in zip(self.text_offsets, texts, strict=False):
            if not unicodedata.is_normalized("NFC", text):
                text_mask = is_start[text_offset : text_offset + len(text)]
                text, character_starts = _compose_characters(text)
                text_mask &= np.bincount(character_starts, minlength=len(text_mask)) > 0
            text = " ".join(text.split())
            for segment in _SENTENCE_BREAK.split(text) if splits_sentences else [text]:
                self.lines += _LINE.findall(segment)
        self.starts = np.flatnonzero(is_start)
        self.ends = np.flatnonzero(is_nonspace[:-1] & (is_start | ~is_nonspace)[1:]) + 1
        self.offsets = np.searchsorted(self.starts, self.text_offsets)
        self.lengths = np.array([len(line) - line.count(" ") for line in self.lines], np.int64)

    @cached_property
    def _padded_text(self) -> str:
        return _LINE_PADDING.join(["", *self.lines, ""])

    @cached_property
    def indices(self) -> IntArray:
        """The index of each position in the padded and joined lines."""
        return np.flatnonzero(_encode_code_points(self._padded_text) != ord(" "))

    @cached_property
    def line_starts(self) -> IntArray:
        """The element of `indices` at which each line starts."""
        return self.indices[compute_offsets(self.lengths)[:-1]]

    @cached_property
    def is_word_start(self) -> BoolArray:
        return np.diff(self.indices, prepend=0) > 1

    @cached_property
    def word_indices(self) -> IntArray:
        """The index of each position's word."""
        return np.cumsum(self.is_word_start) - 1

    def extract_features(
        self, names: Sequence[str], analyzer: KiwiAnalyzer | None = None, cache: dict[str, Any] | None = None
    ) -> dict[str, StringArray]:
        """Return each named feature's value at every position. The examples are for the 울 of `서울에서`.

        `WORD_CONTEXT_FEATURES` have one value for each word instead. The features `morpheme` and `place` need
        `analyzer`. `cache` is `DocumentBatch.cache`.
        """
        data = self._padded_text.encode(errors="replace") + bytes(PADDING_BYTES)
        buffer = np.frombuffer(data, np.uint8)
        folded_buffer = np.frombuffer(data.translate(_FOLD_ASCII), np.uint8)
        byte_offsets = find_character_starts(buffer)
        indices = self.indices

        def slice_folded(starts: IntArray, ends: IntArray) -> StringArray:
            return StringArray(folded_buffer, byte_offsets[starts], byte_offsets[ends])

        word_starts = indices[self.is_word_start]
        word_ends = indices[np.roll(self.is_word_start, -1)] + 1
        context_starts = np.maximum(word_starts[self.word_indices] - 1, indices - _MAX_CONTEXT)
        context_ends = np.minimum(word_ends[self.word_indices], indices + _MAX_CONTEXT)
        shape_indices = np.searchsorted(list(_SHAPES), _encode_code_points(self._padded_text), side="right") - 1
        shapes = np.pad(np.frombuffer("".join(_SHAPES.values()).encode(), np.uint8)[shape_indices], (0, PADDING_BYTES))
        features = {
            CHARACTER: StringArray(buffer, byte_offsets[indices], byte_offsets[indices + 1]),  # 울
            "spacing": StringArray(np.where(shapes == ord(" "), shapes, ord("x")), indices - 1, indices + 2),  # xxx
            "shape": StringArray(shapes, indices - 1, indices + 2),  # HHH
            "pair-left": slice_folded(indices - 1, indices + 1),  # 서울
            "pair-right": slice_folded(indices, indices + 2),  # 울에
            "triple": slice_folded(indices - 1, indices + 2),  # 서울에
            "word-start": slice_folded(context_starts, indices + 1),  # 서울
            "word-rest": slice_folded(indices + 1, context_ends),  # 에서
        }
        if not set(names).isdisjoint(WORD_CONTEXT_FEATURES):
            prefixes = slice_folded(word_starts, np.minimum(word_starts + _AFFIX_LENGTH, word_ends))
            suffixes = slice_folded(np.maximum(word_ends - _AFFIX_LENGTH, word_starts), word_ends)
            # Context stops at the end of a sentence, so that a paragraph has the features of its sentences.
            ends_sentence = np.isin(folded_buffer[suffixes.ends - 1], _SENTENCE_FINAL_BYTES)
            ends_sentence |= folded_buffer[suffixes.ends + 1] == ord(" ")  # the padding after a line
            features["prefix"] = prefixes  # 서울
            features["suffix"] = suffixes  # 에서
            features["prev-prefix"] = _shift_strings(prefixes, 1, np.roll(ends_sentence, 1))
            features["prev-suffix"] = _shift_strings(suffixes, 1, np.roll(ends_sentence, 1))
            features["next-prefix"] = _shift_strings(prefixes, -1, ends_sentence)
        if analyzer:
            starts, ends, tags = self._find_morphemes(analyzer, cache)
            position_codes = np.where(
                indices >= ends, _MORPHEME_POSITIONS.index("X"), (indices == starts) + 2 * (indices == ends - 1)
            )
            distinct_tags, tag_codes = tags.factorize()
            position_tags = StringArray.from_strings(
                f"{position}-{tag}" for tag in distinct_tags for position in _MORPHEME_POSITIONS
            )
            clipped_ends = np.clip(ends, indices + 1, indices + _MAX_CONTEXT)
            features["morpheme"] = slice_folded(np.minimum(starts, indices), clipped_ends)  # 서울
            features["place"] = position_tags[len(_MORPHEME_POSITIONS) * tag_codes + position_codes]  # E-NNP
        return {name: features[name] for name in names}

    def _find_morphemes(
        self, analyzer: KiwiAnalyzer, cache: dict[str, Any] | None
    ) -> tuple[IntArray, IntArray, StringArray]:
        """Return the start, end and tag of each position's morpheme: the first of those that start nearest before."""
        analysis = analyzer.analyze_texts(self.lines, cache)
        shifts = len(_LINE_PADDING) + (len(_LINE_PADDING) - 1) * analysis.text_indices
        unanalyzed_starts = self.line_starts[np.bincount(analysis.text_indices, minlength=len(self.lines)) == 0]
        starts = np.append(analysis.starts + shifts, unanalyzed_starts)
        ends = np.append(analysis.ends + shifts, unanalyzed_starts)
        tags = StringArray.from_strings(analysis.tags + [UNKNOWN_TAG] * len(unanalyzed_starts))
        distinct_starts, first_indices = np.unique(starts, return_index=True)
        selected = first_indices[np.maximum(np.searchsorted(distinct_starts, self.indices, side="right") - 1, 0)]
        return starts[selected], ends[selected], tags[selected]
