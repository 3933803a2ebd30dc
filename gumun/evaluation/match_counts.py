"""Precision, recall and F1."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any


def compute_percentage(numerator: float, denominator: float) -> float:
    """Return the ratio in percent, or 0 if `denominator` is 0."""
    return float(100 * numerator / denominator) if denominator else 0.0


@dataclass(frozen=True)
class MatchCounts:
    """The numbers of gold items, of predicted items, and of items in both. Scores are in percent."""

    gold: int = 0
    predicted: int = 0
    correct: int = 0

    def __add__(self, other: MatchCounts) -> MatchCounts:
        return MatchCounts(self.gold + other.gold, self.predicted + other.predicted, self.correct + other.correct)

    @staticmethod
    def _compute_percentage(numerator: int, denominator: int) -> float:
        return compute_percentage(numerator, denominator)

    @property
    def precision(self) -> float:
        return self._compute_percentage(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return self._compute_percentage(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return self._compute_percentage(2 * self.correct, self.gold + self.predicted)

    def to_dict(self) -> dict[str, Any]:
        return {
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "gold": self.gold,
            "predicted": self.predicted,
            "correct": self.correct,
        }


def count_matches_by_class[T: Hashable](confusions: Iterable[tuple[T, T, int]]) -> dict[T, MatchCounts]:
    """Return the counts of each class that occurs in `confusions`: (gold class, predicted class, count) triples."""
    counts: dict[T, MatchCounts] = {}
    for gold_class, predicted_class, count in confusions:
        correct_count = count if gold_class == predicted_class else 0
        counts[gold_class] = counts.get(gold_class, MatchCounts()) + MatchCounts(gold=count, correct=correct_count)
        counts[predicted_class] = counts.get(predicted_class, MatchCounts()) + MatchCounts(predicted=count)
    return counts


def compute_macro_f1(class_counts: Iterable[MatchCounts]) -> float:
    """Return the unweighted mean of the classes' F1, or 0 if there is no class."""
    scores = [counts.f1 for counts in class_counts]
    return sum(scores) / max(len(scores), 1)
