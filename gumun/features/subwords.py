"""The subword ids of a pretrained transformer, and overlapping windows over long sentences."""

from __future__ import annotations

import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from gumun.arrays.segments import compute_offsets, compute_segment_positions
from gumun.arrays.strings import StringArray
from gumun.arrays.types import IntArray
from gumun.features.character_features import CharacterSequences
from gumun.features.morpheme_features import split_morpheme_units
from gumun.features.vocabulary import PADDING_ID
from gumun.features.word_columns import WordColumns
from gumun.model_store.config import TransformerSettings

_TOKENIZER_FILE = "tokenizer.json"
MAX_SUBWORDS = 24  # in a word. A longer one, such as a URL, is truncated in the middle.


class SubwordTokenizer:
    """A Hugging Face tokenizer, applied to words or to characters.

    Args:
        text: The content of a `tokenizer.json`.
        subword_input: What is tokenized: `words`, `morphemes` or `tagged-morphemes`.

    Attributes:
        prefix_token_ids: The special tokens before a sentence, such as [CLS].
        suffix_token_ids: The special tokens after it, such as [SEP].
        marker_id: A token that occurs in no word, and so can mark one.
    """

    def __init__(self, text: bytes, subword_input: str) -> None:
        self.text = text
        self._subword_input = subword_input
        self._tokenizer = Tokenizer.from_buffer(text)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in the input is ordinary text
        sample = self._tokenizer.encode("가")
        text_indices = [index for index, sequence_id in enumerate(sample.sequence_ids) if sequence_id is not None]
        self.prefix_token_ids: list[int] = sample.ids[: text_indices[0]]
        self.suffix_token_ids: list[int] = sample.ids[text_indices[-1] + 1 :]
        self._fallback_ids = self._tokenizer.encode(" _", add_special_tokens=False).ids
        self.marker_id: int = [*self.suffix_token_ids, *self.prefix_token_ids, *self._fallback_ids][0]
        self.needs_morphemes = subword_input != "words"

    @classmethod
    def load(cls, model_directory: Path, settings: TransformerSettings) -> SubwordTokenizer:
        return cls((model_directory / _TOKENIZER_FILE).read_bytes(), settings.subword_input)

    def serialize_files(self) -> dict[str, bytes]:
        """Return the content of each file that `load` reads, by name."""
        return {_TOKENIZER_FILE: self.text}

    def _format_words(self, words: WordColumns) -> StringArray:
        if not self.needs_morphemes:
            return words.forms
        units, morpheme_counts, _ = split_morpheme_units(words)
        morphemes = units["morpheme"].tolist()
        if self._subword_input == "tagged-morphemes":
            morphemes = [f"{morpheme}/{tag}" for morpheme, tag in zip(morphemes, units["tag"].tolist(), strict=True)]
        offsets = compute_offsets(morpheme_counts).tolist()
        return StringArray.from_strings(" ".join(morphemes[start:end]) for start, end in pairwise(offsets))

    def encode_words(self, words: WordColumns) -> np.ndarray:
        """Return `[word_count, MAX_SUBWORDS]`, padded by `PADDING_ID`. Every word has at least one subword."""
        distinct_texts, codes = self._format_words(words).factorize()
        subword_ids = np.full((len(distinct_texts), MAX_SUBWORDS), PADDING_ID, np.int32)
        for row, text in zip(subword_ids, distinct_texts, strict=True):
            spaced_text = f" {unicodedata.normalize('NFC', text)}"  # byte-level BPE marks a word's start by a space
            ids = self._tokenizer.encode(spaced_text, add_special_tokens=False).ids or self._fallback_ids
            if len(ids) > MAX_SUBWORDS:
                ids = ids[: MAX_SUBWORDS // 2] + ids[-MAX_SUBWORDS // 2 :]
            row[: len(ids)] = ids
        return subword_ids[codes]

    def encode_characters(self, characters: CharacterSequences) -> np.ndarray:
        """Return the subwords that start at each character: `[character_count, MAX_SUBWORDS]`.

        A line's first character always has one.
        """
        subword_ids = np.full((len(characters.indices), MAX_SUBWORDS), PADDING_ID, np.int32)
        line_offsets = compute_offsets(characters.lengths).tolist()
        for line, (line_start, line_end) in zip(characters.lines, pairwise(line_offsets), strict=True):
            encoding = self._tokenizer.encode(f" {line}", add_special_tokens=False)
            indices = characters.indices[line_start:line_end]
            subword_starts = np.array([start - 1 for start, _ in encoding.offsets] or [0]) + indices[0]
            positions = np.searchsorted(indices, np.maximum.accumulate(subword_starts))
            positions = np.where(positions == positions[0], 0, np.minimum(positions, len(indices) - 1))
            slots = np.minimum(np.arange(len(positions)) - np.searchsorted(positions, positions), MAX_SUBWORDS - 1)
            subword_ids[line_start + positions, slots] = encoding.ids or self._fallback_ids[:1]
        return subword_ids


class Windows(NamedTuple):
    starts: IntArray  # [window_count]: indices among the subwords of all sentences
    lengths: IntArray  # [window_count]
    subword_windows: IntArray  # [subword_count]: the window in which each subword is nearest the middle


def split_windows(subword_counts: IntArray, width: int) -> Windows:
    """Return windows of at most `width` subwords over consecutive sentences. They overlap by half or more."""
    stride = max(1, width // 2)
    excess_counts = np.maximum(subword_counts - width, 0)
    window_counts = -(-excess_counts // stride) + 1
    local_starts = np.minimum(
        compute_segment_positions(window_counts) * stride, np.repeat(excess_counts, window_counts)
    )
    starts = np.repeat(compute_offsets(subword_counts)[:-1], window_counts) + local_starts
    # A window supplies the states from the middle of its overlap with the previous one.
    boundaries = np.where(local_starts == 0, starts, (starts + np.roll(starts, 1) + width) // 2)
    subword_windows = np.searchsorted(boundaries, np.arange(subword_counts.sum()), side="right") - 1
    return Windows(starts, np.repeat(np.minimum(subword_counts, width), window_counts), subword_windows)
