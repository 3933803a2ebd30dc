"""A parser's encoded training data: feature ids, with the heads and labels to predict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gumun.arrays.types import IntArray
from gumun.document.trees import TreeConstraint

if TYPE_CHECKING:
    from gumun.parsers.treebank import Treebank


class ArcTargets(NamedTuple):
    """Target distributions, each `[word_count, choice_count]`. The first choice is the tree's.

    The field names are stored in a teacher's cached labels.
    """

    heads: np.ndarray  # zero-based within the sentence; a root is its own head
    head_weights: np.ndarray  # a word's weights sum to 1
    labels: np.ndarray  # label ids, conditional on the first head
    label_weights: np.ndarray

    @classmethod
    def from_treebank(cls, treebank: Treebank, label_names: list[str]) -> ArcTargets:
        """Return the trees of `treebank`. The words of a sentence without a tree have weights of 0."""
        heads = treebank.trees.local_head_indices.astype(np.int16)
        weights = (treebank.heads >= 0).astype(np.float16)[:, None]
        return cls(heads[:, None], weights, treebank.encode_labels(label_names).clip(0)[:, None], weights)

    @classmethod
    def concatenate(cls, chunks: Sequence[ArcTargets]) -> ArcTargets:
        """Join `chunks`, padding those that have fewer choices with weights of 0."""
        choice_count = max(chunk.heads.shape[1] for chunk in chunks)

        def pad_choices(array: np.ndarray) -> np.ndarray:
            return np.pad(array, ((0, 0), (0, choice_count - array.shape[1])))

        return cls._make(np.concatenate(list(map(pad_choices, arrays))) for arrays in zip(*chunks, strict=True))

    def select_words(self, word_indices: IntArray) -> ArcTargets:
        return ArcTargets(
            self.heads[word_indices],
            self.head_weights[word_indices],
            self.labels[word_indices],
            self.label_weights[word_indices],
        )


class DecoderSpec(NamedTuple):
    """What one decoder predicts, and its dev set."""

    name: str
    labels: list[str]
    constraint: TreeConstraint
    dev: Treebank
