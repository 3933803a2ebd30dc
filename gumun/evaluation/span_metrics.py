"""Precision, recall and F1 of labeled spans, such as entities or arguments, overall and by label."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Set
from itertools import zip_longest
from typing import Any, Protocol

from gumun.document.entities import normalize_for_comparison
from gumun.errors import GumunError
from gumun.evaluation.match_counts import MatchCounts

#: The label and the position of each span.
type LabeledSpans = Set[tuple[str, Hashable]]

_EXCERPT_LENGTH = 200


class _SpanMatchCounts(MatchCounts):
    """Scores that are 100 times seqeval's fractions, to the last bit."""

    @staticmethod
    def _compute_percentage(numerator: int, denominator: int) -> float:
        return 100 * (numerator / max(denominator, 1))


class SpanCounts:
    """The numbers of gold, predicted and correct spans of each label."""

    def __init__(self) -> None:
        self._gold: Counter[str] = Counter()
        self._predicted: Counter[str] = Counter()
        self._correct: Counter[str] = Counter()

    def add_spans(self, gold: LabeledSpans, system: LabeledSpans) -> None:
        """Count the spans of one sentence."""
        for counter, spans in ((self._gold, gold), (self._predicted, system), (self._correct, gold & system)):
            for label, _ in spans:
                counter[label] += 1

    @property
    def total(self) -> MatchCounts:
        """The counts of all labels, which give the micro average."""
        return _SpanMatchCounts(self._gold.total(), self._predicted.total(), self._correct.total())

    @property
    def by_label(self) -> dict[str, MatchCounts]:
        return {
            label: _SpanMatchCounts(self._gold[label], self._predicted[label], self._correct[label])
            for label in sorted(self._gold | self._predicted)
        }

    def to_dict(self) -> dict[str, Any]:
        by_label = {label: counts.to_dict() for label, counts in self.by_label.items()}
        return self.total.to_dict() | {"by_label": by_label}

    def compute_dev_scores(self) -> tuple[float, dict[str, float]]:
        """Return the F1 that selects the best epoch, and the rounded scores that training reports."""
        total = self.total
        scores = {"precision": total.precision, "recall": total.recall, "F1": total.f1}
        return total.f1, {name: round(score, 2) for name, score in scores.items()}


class _HasText(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def line(self) -> int: ...


def pair_sentences[T: _HasText](
    gold: Iterable[tuple[str, T]], system: Iterable[tuple[str, T]]
) -> Iterator[tuple[T, T]]:
    """Yield corresponding sentences of two sequences of (path, sentence).

    Raises:
        GumunError: The texts differ in more than white space and Unicode normalization, or both are empty.
    """
    sentence_number = 0
    for sentence_number, (gold_entry, system_entry) in enumerate(zip_longest(gold, system), 1):
        if gold_entry is None or system_entry is None or not _is_same_text(gold_entry[1].text, system_entry[1].text):
            raise GumunError(
                f"the texts differ at sentence {sentence_number:,}:\n"
                f"  gold {_describe_entry(gold_entry)}\n  system {_describe_entry(system_entry)}"
            )
        yield gold_entry[1], system_entry[1]
    if not sentence_number:
        raise GumunError("there is no sentence to score")


def _is_same_text(first: str, second: str) -> bool:
    return first == second or normalize_for_comparison(first) == normalize_for_comparison(second)


def _describe_entry(entry: tuple[str, _HasText] | None) -> str:
    if entry is None:
        return "has ended"
    path, sentence = entry
    return f"{path}:{sentence.line}: {sentence.text[:_EXCERPT_LENGTH]!r}"
