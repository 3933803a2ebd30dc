"""A transformer's input sequences, built from the subword ids of tokens."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_offsets, concatenate_ranges
from gumun.arrays.types import BoolArray, IntArray
from gumun.features.subwords import split_windows
from gumun.features.vocabulary import PADDING_ID


class SubwordWindows(NamedTuple):
    """The windows of consecutive sentences, concatenated."""

    window_counts: IntArray  # [sentence_count]
    window_lengths: IntArray  # [window_count], including the special tokens
    input_ids: IntArray  # [position_count]
    is_selected: BoolArray  # [position_count]: one position for each subword, in the window where it is most central
    subword_counts: IntArray  # [token_count]


@dataclass(frozen=True)
class SubwordWindower:
    """Splits sentences into windows of at most `width` subwords, between special tokens such as [CLS] and [SEP]."""

    width: int
    prefix_token_ids: list[int]
    suffix_token_ids: list[int]

    def build_windows(self, subword_ids: np.ndarray, sentence_lengths: IntArray) -> SubwordWindows:
        """Return the windows for `subword_ids`, `[token_count, MAX_SUBWORDS]`. Each sentence must have a subword."""
        is_subword = subword_ids != PADDING_ID
        subwords = subword_ids[is_subword]
        subword_counts = is_subword.sum(1)
        sentence_offsets = compute_offsets(subword_counts)[compute_offsets(sentence_lengths)]
        windows = split_windows(np.diff(sentence_offsets), self.width)

        prefix_length = len(self.prefix_token_ids)
        suffix_length = len(self.suffix_token_ids)
        window_lengths = windows.lengths + prefix_length + suffix_length
        window_offsets = compute_offsets(window_lengths)
        body_starts = window_offsets[:-1] + prefix_length
        input_ids = np.empty(window_offsets[-1], np.int64)
        input_ids[window_offsets[:-1, None] + np.arange(prefix_length)] = self.prefix_token_ids
        input_ids[window_offsets[1:, None] + np.arange(-suffix_length, 0)] = self.suffix_token_ids
        body_ids = subwords[concatenate_ranges(windows.starts, windows.lengths)]
        input_ids[concatenate_ranges(body_starts, windows.lengths)] = body_ids

        is_selected = np.zeros(len(input_ids), bool)
        is_selected[(body_starts - windows.starts)[windows.subword_windows] + np.arange(len(subwords))] = True
        window_counts = np.diff(np.searchsorted(windows.starts, sentence_offsets))
        return SubwordWindows(window_counts, window_lengths, input_ids, is_selected, subword_counts)
