"""Validation of the dependency trees of many sentences at once."""

from enum import StrEnum

import numpy as np

from gumun.arrays.segments import compute_offsets, compute_segment_positions, count_per_segment
from gumun.arrays.types import BoolArray, IntArray


class TreeConstraint(StrEnum):
    """Classes of single-rooted trees, most restrictive first."""

    HEAD_FINAL = "head-final"  # projective, with every head to the right of its dependent
    PROJECTIVE = "projective"
    NON_PROJECTIVE = "non-projective"


def find_ancestors(parents: IntArray, min_steps: int) -> IntArray:
    """Return the node that each node reaches in at least `min_steps` moves to its parent: a root, or one on a cycle."""
    for _ in range(min_steps.bit_length()):
        parents = parents.take(parents)
    return parents


class TreeBatch:
    """The heads of consecutive sentences: one-based, 0 for the root, and -1 where a head is missing.

    Attributes:
        parents: Each word's head as an index among all words. A root is its own parent.
    """

    def __init__(self, heads: IntArray, sentence_lengths: IntArray) -> None:
        self.heads = heads
        self.sentence_lengths = sentence_lengths
        self._word_indices = np.arange(len(heads))
        sentence_starts = np.repeat(compute_offsets(sentence_lengths)[:-1], sentence_lengths)
        self.parents = np.where(heads > 0, sentence_starts + heads - 1, self._word_indices)

    @property
    def local_head_indices(self) -> IntArray:
        """Each word's head as a zero-based index in its sentence. A root is its own head."""
        return np.where(self.heads > 0, self.heads - 1, compute_segment_positions(self.sentence_lengths))

    def count_words(self, mask: BoolArray) -> IntArray:
        """Return the number of words in each sentence for which `mask` is true."""
        return count_per_segment(mask, self.sentence_lengths)

    def satisfies_constraint(self, constraint: TreeConstraint) -> BoolArray:
        """Return which sentences are trees of the class `constraint`."""
        is_root = self.heads == 0
        is_invalid = ~is_root[find_ancestors(self.parents, int(self.sentence_lengths.max(initial=0)))]
        if constraint == TreeConstraint.HEAD_FINAL:
            is_invalid |= self.parents < self._word_indices
        if constraint != TreeConstraint.NON_PROJECTIVE:
            is_invalid |= self._find_crossing_arcs()
        return (self.count_words(is_root) == 1) & (self.count_words(is_invalid) == 0)

    def _find_crossing_arcs(self) -> BoolArray:
        """Return which arcs span the root, or a word whose head is outside the arc."""
        left = np.minimum(self._word_indices, self.parents)
        right = np.maximum(self._word_indices, self.parents)
        is_crossing = np.zeros(len(left), bool)
        if len(long_arcs := np.flatnonzero(right - left > 1)):
            parents = np.where(self.heads == 0, -1, self.parents)
            interior_bounds = np.stack([left[long_arcs] + 1, right[long_arcs]], 1).ravel()
            exits_left = np.minimum.reduceat(parents, interior_bounds)[::2] < left[long_arcs]
            exits_right = np.maximum.reduceat(parents, interior_bounds)[::2] > right[long_arcs]
            is_crossing[long_arcs] = exits_left | exits_right
        return is_crossing

    def find_tree_errors(self) -> dict[int, tuple[str, str]]:
        """Return an error code and message for each sentence that has words and is not a tree, by sentence index."""
        missing_counts = self.count_words(self.heads < 0)
        root_counts = self.count_words(self.heads == 0)
        is_invalid = ~self.satisfies_constraint(TreeConstraint.NON_PROJECTIVE) & (self.sentence_lengths > 0)
        errors = {}
        for index in np.flatnonzero(is_invalid).tolist():
            if missing_counts[index]:
                errors[index] = "invalid-head", "a HEAD is missing, or is not a word of the sentence"
            elif root_counts[index] > 1:
                errors[index] = "multiple-roots", f"expected 1 root, got {root_counts[index]}"
            else:
                errors[index] = "cycle", "the heads form a cycle"
        return errors
