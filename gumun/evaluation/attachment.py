"""Attachment scores of two analyses of the same words."""

from collections.abc import Sequence

import numpy as np

from gumun.arrays.types import BoolArray, IntArray
from gumun.evaluation.match_counts import compute_percentage


def strip_subtype(label: str) -> str:
    """Return the universal part of a dependency label: `nmod` for `nmod:poss`."""
    return label.partition(":")[0]


class LabelVocabulary:
    """Assigns ids to the dependency labels of all compared files. Without `subtypes`, `nmod:poss` is `nmod`."""

    def __init__(self, subtypes: bool) -> None:
        self._subtypes = subtypes
        self._ids: dict[str, int] = {}

    @property
    def names(self) -> list[str]:
        """The label of each id."""
        return list(self._ids)

    def encode_labels(self, labels: Sequence[str]) -> IntArray:
        """Return the id of each label, adding those that are new."""
        names = labels if self._subtypes else map(strip_subtype, labels)
        return np.array([self._ids.setdefault(name, len(self._ids)) for name in names], np.int64)


def match_arcs(
    gold_heads: IntArray,
    gold_label_ids: IntArray,
    gold_label_names: Sequence[str],
    system_heads: IntArray,
    system_label_ids: IntArray,
    system_label_names: Sequence[str],
) -> BoolArray:
    """Return `[2, word_count]`: whether each word's head is correct, and whether its label is too.

    Each array of label ids indexes the corresponding label names. Label subtypes are ignored.
    """
    vocabulary = LabelVocabulary(subtypes=False)
    gold_labels = vocabulary.encode_labels(gold_label_names)[gold_label_ids]
    system_labels = vocabulary.encode_labels(system_label_names)[system_label_ids]
    has_correct_head = gold_heads == system_heads
    return np.stack([has_correct_head, has_correct_head & (gold_labels == system_labels)])


def compute_attachment_scores(correct_masks: BoolArray) -> dict[str, float]:
    """Return `UAS` and `LAS` of the result of `match_arcs`, in percent with two decimals."""
    return {
        name: round(compute_percentage(int(mask.sum()), len(mask)), 2)
        for name, mask in zip(("UAS", "LAS"), correct_masks, strict=True)
    }
