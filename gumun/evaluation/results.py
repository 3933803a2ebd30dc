"""The tree scores of one or more systems, as plain data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gumun import __version__
from gumun.document.batch import DocumentBatch
from gumun.errors import OnReject, check_choice
from gumun.evaluation.bootstrap import RESAMPLE_COUNT, Score, compute_scores
from gumun.evaluation.breakdowns import BREAKDOWNS, Row, compute_klue_scores
from gumun.evaluation.counts import AttachmentCounts, compare_trees

# The key of a metric's F1 is its lower-case name, except for these: `sentences` and `words` are counts.
_F1_KEYS = {"Sentences": "sentence_f1", "Words": "word_f1", "Morphemes": "morpheme_f1"}


@dataclass(frozen=True)
class SystemResult:
    """The scores of the system `name`. `seed` is that of the bootstrap."""

    name: str
    counts: AttachmentCounts
    scores: dict[str, Score]
    seed: int

    @property
    def signature(self) -> str:
        """The settings that determine the scores."""
        punctuation = "yes" if self.counts.punctuation else "no"
        subtypes = "yes" if self.counts.subtypes else "no"
        return (
            f"punct:{punctuation}|subtypes:{subtypes}|bootstrap:{RESAMPLE_COUNT}|seed:{self.seed}|gumun:{__version__}"
        )

    def compute_breakdowns(self, by: Iterable[str]) -> dict[str, list[Row]]:
        return {name: compute_rows(self.counts) for key in by for name, compute_rows in BREAKDOWNS[key].items()}

    def to_dict(self, by: Iterable[str] = (), klue: bool = False) -> dict[str, Any]:
        """Return what `gumun evaluate --json` prints."""
        metrics = self.counts.metrics
        result: dict[str, Any] = {"system": self.name}
        result |= {name: score.value for name, score in self.scores.items()}
        if klue:
            result |= compute_klue_scores(self.counts)
        result["sentences"] = metrics["Sentences"].gold
        result["words"] = metrics["Words"].gold
        result |= {_F1_KEYS.get(name, name.lower()): counts.f1 for name, counts in metrics.items()}
        result["metrics"] = {name.lower(): counts.to_dict() for name, counts in metrics.items()}
        result["punctuation"] = self.counts.punctuation
        result["subtypes"] = self.counts.subtypes
        result["intervals"] = {name: [score.lower_bound, score.upper_bound] for name, score in self.scores.items()}
        if p_values := {name: score.p_value for name, score in self.scores.items() if score.p_value is not None}:
            result["p_values"] = p_values
        result["signature"] = self.signature
        return result | self.compute_breakdowns(by)


def compute_results(systems: Sequence[tuple[str, AttachmentCounts]], seed: int) -> list[SystemResult]:
    """Return the result of each (name, counts). Later systems are tested against the first."""
    results = []
    for index, (name, counts) in enumerate(systems):
        baseline = systems[0][1].sentences if index else None
        results.append(SystemResult(name, counts, compute_scores(counts.sentences, baseline, seed), seed))
    return results


def evaluate_trees(
    gold: Iterable[DocumentBatch],
    system: Iterable[DocumentBatch],
    on_reject: OnReject,
    *,
    by: Sequence[str] = (),
    punctuation: bool = True,
    subtypes: bool = False,
) -> dict[str, Any]:
    """Return what `gumun evaluate --json` prints for one system.

    Args:
        by: The breakdowns to add: `label`, `length` or `distance`.
        punctuation: Whether punctuation is scored.
        subtypes: Whether `nmod:poss` differs from `nmod`.

    Raises:
        GumunError: The texts differ, or no gold sentence has a tree.
    """
    for breakdown in by:
        check_choice("by", breakdown, BREAKDOWNS)
    counts = compare_trees(gold, system, on_reject, on_reject, punctuation=punctuation, subtypes=subtypes)
    return compute_results([("system", counts)], seed=1)[0].to_dict(by)
