"""The morphology arrays of a joint parser's requests and results. This module does not import PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_offsets, compute_segment_ids
from gumun.arrays.types import IntArray
from gumun.features.syllable_features import EncodedForms
from gumun.inference.backend import ArrayBatch, Level

# In a request. A word that is not to be analyzed has no characters.
CHARACTER_COUNTS = "character_counts"
CHARACTER_FEATURE_IDS = "character_feature_ids"
# In a result. They index the lists of `MorphologyConfig`, and are 0 for a word that was not analyzed.
CHARACTER_LABEL_IDS = "character_label_ids"
UPOS_IDS = "upos_ids"
FEATS_IDS = "feats_ids"


class CharacterLayout[Array](NamedTuple):
    """How consecutive characters belong to consecutive words, each of which has at least one."""

    word_indices: Array  # [character_count]
    is_first: Array  # [character_count], 1 for the first character of a word
    first_indices: Array  # [word_count]
    last_indices: Array  # [word_count]


#: From word indices, their characters' feature ids and their layout to label ids, UPOS ids and FEATS ids.
type MorphologyFunction = Callable[[IntArray, np.ndarray, CharacterLayout[IntArray]], Sequence[np.ndarray]]


def compute_character_layout(character_counts: IntArray) -> CharacterLayout[IntArray]:
    offsets = compute_offsets(character_counts)
    is_first = np.zeros(offsets[-1], np.int64)
    is_first[offsets[:-1]] = 1
    return CharacterLayout(compute_segment_ids(character_counts), is_first, offsets[:-1], offsets[1:] - 1)


def add_characters(request: ArrayBatch, forms: EncodedForms) -> ArrayBatch:
    """Return `request` with the characters of the words that are to be analyzed."""
    sentence_boundaries = compute_offsets(forms.character_counts)[compute_offsets(request.sentence_lengths)]
    return request.add_arrays(Level.TOKEN, character_counts=forms.character_counts).add_arrays(
        Level.CHARACTER, np.diff(sentence_boundaries), character_feature_ids=forms.character_feature_ids
    )


def needs_morphology(request: ArrayBatch) -> bool:
    return CHARACTER_COUNTS in request.arrays and len(request[CHARACTER_FEATURE_IDS]) > 0


def add_morphology(result: ArrayBatch, request: ArrayBatch, predict: MorphologyFunction, max_words: int) -> ArrayBatch:
    """Return `result` with the morphology that `request` asks for, predicted for `max_words` words at a time."""
    character_counts = request[CHARACTER_COUNTS]
    character_offsets = compute_offsets(character_counts)
    label_ids = np.zeros(character_offsets[-1], np.int16)
    upos_ids, feats_ids = np.zeros((2, request.token_count), np.int16)
    analyzed_indices = np.flatnonzero(character_counts)
    for start in range(0, len(analyzed_indices), max_words):
        word_indices = analyzed_indices[start : start + max_words]
        characters = slice(character_offsets[word_indices[0]], character_offsets[word_indices[-1] + 1])
        layout = compute_character_layout(character_counts[word_indices])
        outputs = predict(word_indices, request[CHARACTER_FEATURE_IDS][characters], layout)
        label_ids[characters], upos_ids[word_indices], feats_ids[word_indices] = outputs
    return result.add_arrays(Level.TOKEN, upos_ids=upos_ids, feats_ids=feats_ids).add_arrays(
        Level.CHARACTER, request.row_counts[Level.CHARACTER], character_label_ids=label_ids
    )
