"""Counts of the sentences, words, labels and tags of a corpus."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gumun.arrays.strings import StringArray
from gumun.document.trees import TreeBatch, TreeConstraint
from gumun.document.word_table import Column, WordTable
from gumun.korean.tagsets import detect_tag_set


def _count_values(column: StringArray) -> dict[str, int]:
    """Return the number of occurrences of each non-empty cell."""
    values, codes = column[~column.is_empty()].factorize()
    return dict(zip(values, np.bincount(codes).tolist(), strict=True))


def count_tags(xpos: StringArray) -> Counter[str]:
    """Return the number of occurrences of each morpheme tag in an XPOS column."""
    tag_counts: Counter[str] = Counter()
    for joined_tags, count in _count_values(xpos).items():
        for tag in joined_tags.split("+"):
            tag_counts[tag] += count
    return tag_counts


def _sort_by_frequency(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


@dataclass
class CorpusStatistics:
    """Histograms of one or more files.

    Attributes:
        length_counts: The number of sentences of each length.
        tree_counts: The number of sentences that satisfy each tree constraint.
    """

    length_counts: Counter[int] = field(default_factory=Counter)
    label_counts: Counter[str] = field(default_factory=Counter)
    tag_counts: Counter[str] = field(default_factory=Counter)
    tree_counts: Counter[TreeConstraint] = field(default_factory=Counter)

    @classmethod
    def merge(cls, statistics: Iterable[CorpusStatistics]) -> CorpusStatistics:
        """Return the sum of `statistics`."""
        total = cls()
        for addend in statistics:
            total.length_counts.update(addend.length_counts)
            total.label_counts.update(addend.label_counts)
            total.tag_counts.update(addend.tag_counts)
            total.tree_counts.update(addend.tree_counts)
        return total

    def add_words(self, words: WordTable) -> None:
        """Count the sentences of `words`."""
        self.length_counts.update(words.sentence_lengths[words.sentence_lengths > 0].tolist())
        self.label_counts.update(_count_values(words.get_column(Column.DEPREL)))
        self.tag_counts.update(count_tags(words.get_column(Column.XPOS)))
        trees = TreeBatch(words.heads, words.sentence_lengths)
        for constraint in TreeConstraint:
            self.tree_counts[constraint] += int(trees.satisfies_constraint(constraint).sum())

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `gumun check --json` prints."""
        sentence_count = self.length_counts.total()
        word_count = sum(length * count for length, count in self.length_counts.items())
        tree_count = self.tree_counts[TreeConstraint.NON_PROJECTIVE]
        lengths = sorted(self.length_counts) or [0]
        cumulative_counts = np.cumsum([self.length_counts[length] for length in lengths])
        return {
            "sentences": sentence_count,
            "words": word_count,
            "length": {
                "min": lengths[0],
                "median": lengths[np.searchsorted(cumulative_counts, sentence_count / 2)],
                "mean": word_count / max(sentence_count, 1),
                "max": lengths[-1],
            },
            "trees": tree_count,
            "head_final_percent": 100 * self.tree_counts[TreeConstraint.HEAD_FINAL] / max(tree_count, 1),
            "projective_percent": 100 * self.tree_counts[TreeConstraint.PROJECTIVE] / max(tree_count, 1),
            "tag_set": detect_tag_set(self.tag_counts),
            "labels": _sort_by_frequency(self.label_counts),
            "tags": _sort_by_frequency(self.tag_counts),
        }
