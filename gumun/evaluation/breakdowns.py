"""A system's scores by label, sentence length and arc distance, and the macro scores of the KLUE benchmark."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

from gumun.evaluation.counts import AttachmentCounts
from gumun.evaluation.match_counts import MatchCounts, compute_macro_f1, compute_percentage, count_matches_by_class

type Row = dict[str, str | int | float]

CONFUSION_COUNT = 10
_LENGTH_BIN_STARTS = (1, 6, 11, 16, 21, 31, 41)
_DISTANCE_BIN_STARTS = (0, 1, 2, 3, 5, 8, 13)
# KLUE's scorer merges all other labels into one class.
_KLUE_LABELS = frozenset(
    "NP NP_AJT VP NP_SBJ VP_MOD NP_OBJ AP NP_CNJ NP_MOD VNP DP VP_AJT VNP_MOD NP_CMP VP_SBJ".split()  # noqa: SIM905
)


def _iterate_bins(starts: tuple[int, ...]) -> Iterator[tuple[str, int, float]]:
    """Yield the name, start and exclusive end of each bin. The distance 0 is named `root`."""
    for start, end in pairwise(starts):
        name = f"{start}-{end - 1}" if end > start + 1 else str(start or "root")
        yield name, start, end
    yield f"{starts[-1]}+", starts[-1], math.inf


def score_by_label(counts: AttachmentCounts) -> list[Row]:
    """Return one row for each label. A word is correct if both its head and its label are."""
    gold_counts: Counter[str] = Counter()
    correct_counts: Counter[str] = Counter()
    for (gold_label, system_label, is_head_correct), count in counts.label_outcomes.items():
        gold_counts[gold_label] += count
        if is_head_correct and system_label == gold_label:
            correct_counts[gold_label] += count
    rows: list[Row] = []
    for label in sorted(gold_counts | counts.system_labels, key=lambda label: (-gold_counts[label], label)):
        matches = MatchCounts(gold_counts[label], counts.system_labels[label], correct_counts[label])
        rows.append(
            {
                "label": label,
                "gold": matches.gold,
                "system": matches.predicted,
                "precision": matches.precision,
                "recall": matches.recall,
                "f1": matches.f1,
            }
        )
    return rows


def list_confusions(counts: AttachmentCounts) -> list[Row]:
    """Return the most frequent label errors, regardless of the head."""
    confusion_counts: Counter[tuple[str, str]] = Counter()
    for (gold_label, system_label, _), count in counts.label_outcomes.items():
        if system_label is not None and system_label != gold_label:
            confusion_counts[gold_label, system_label] += count
    most_frequent = sorted(confusion_counts.items(), key=lambda item: (-item[1], item[0]))[:CONFUSION_COUNT]
    return [{"gold": gold, "system": system, "words": count} for (gold, system), count in most_frequent]


def score_by_length(counts: AttachmentCounts) -> list[Row]:
    """Return UAS and LAS for each bin of gold sentence lengths."""
    sentences = counts.sentences
    rows: list[Row] = []
    for name, start, end in _iterate_bins(_LENGTH_BIN_STARTS):
        is_in_bin = (start <= sentences.lengths) & (sentences.lengths < end)
        if not is_in_bin.any():
            continue
        gold_count = int(sentences.gold_words[is_in_bin].sum())
        system_count = int(sentences.system_words[is_in_bin].sum())
        uas = MatchCounts(gold_count, system_count, int(sentences.correct_heads[is_in_bin].sum())).f1
        las = MatchCounts(gold_count, system_count, int(sentences.correct_arcs[is_in_bin].sum())).f1
        rows.append({"length": name, "sentences": int(is_in_bin.sum()), "uas": uas, "las": las})
    return rows


def score_by_distance(counts: AttachmentCounts) -> list[Row]:
    """Return UAS and LAS for each bin of distances to the gold head."""
    rows: list[Row] = []
    for name, start, end in _iterate_bins(_DISTANCE_BIN_STARTS):
        outcomes = [
            (is_head_correct, is_arc_correct, count)
            for (distance, is_head_correct, is_arc_correct), count in counts.distance_outcomes.items()
            if start <= distance < end
        ]
        if word_count := sum(count for _, _, count in outcomes):
            uas = compute_percentage(sum(count for is_correct, _, count in outcomes if is_correct), word_count)
            las = compute_percentage(sum(count for _, is_correct, count in outcomes if is_correct), word_count)
            rows.append({"distance": name, "words": word_count, "uas": uas, "las": las})
    return rows


#: For each value of the parameter `by`, the function that computes each of its tables.
BREAKDOWNS: dict[str, dict[str, Callable[[AttachmentCounts], list[Row]]]] = {
    "label": {"by_label": score_by_label, "confusions": list_confusions},
    "length": {"by_length": score_by_length},
    "distance": {"by_distance": score_by_distance},
}


def _get_klue_class(label: str | None) -> str:
    return label if label in _KLUE_LABELS else "other"


def compute_klue_scores(counts: AttachmentCounts) -> dict[str, float]:
    """Return what the KLUE leaderboard calls UAS and LAS: macro F1 over head indices, and over labels."""
    head_confusions = [(gold, system, count) for (gold, system), count in counts.head_confusions.items()]
    label_confusions = [
        (_get_klue_class(gold), _get_klue_class(system) if is_head_correct else "wrong head", count)
        for (gold, system, is_head_correct), count in counts.label_outcomes.items()
    ]
    return {
        "klue_head_macro_f1": compute_macro_f1(count_matches_by_class(head_confusions).values()),
        "klue_label_macro_f1": compute_macro_f1(count_matches_by_class(label_confusions).values()),
    }
