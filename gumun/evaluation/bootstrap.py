"""Attachment scores with confidence intervals and a paired test, from a seeded bootstrap over sentences."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gumun.arrays.types import IntArray
from gumun.evaluation.counts import SentenceCounts, find_distinct_rows
from gumun.evaluation.match_counts import compute_percentage

RESAMPLE_COUNT = 1000
_RESAMPLES_PER_DRAW = 100  # bounds the memory of one draw


@dataclass(frozen=True)
class Score:
    """A percentage with its 95% interval. `p_value` is two-sided, for the difference from a baseline."""

    value: float
    lower_bound: float
    upper_bound: float
    p_value: float | None


class _Ratio(NamedTuple):
    """A score's numerator and denominator in each sentence."""

    numerators: IntArray
    denominators: IntArray

    @property
    def percentage(self) -> float:
        return compute_percentage(int(self.numerators.sum()), int(self.denominators.sum()))


def _compute_ratios(counts: SentenceCounts) -> dict[str, _Ratio]:
    """Return the ratio of each score. UAS and LAS are F1, because the two tokenizations may differ."""
    word_counts = counts.gold_words + counts.system_words
    has_words = counts.gold_words > 0
    sentence_counts = has_words.astype(np.int64)
    return {
        "uas": _Ratio(2 * counts.correct_heads, word_counts),
        "las": _Ratio(2 * counts.correct_arcs, word_counts),
        "ucm": _Ratio(np.where(2 * counts.correct_heads == word_counts, sentence_counts, 0), sentence_counts),
        "lcm": _Ratio(np.where(2 * counts.correct_arcs == word_counts, sentence_counts, 0), sentence_counts),
    }


def _resample_percentages(ratios: list[_Ratio], seed: int) -> np.ndarray:
    """Return `[ratio_count, RESAMPLE_COUNT]`, with the same resamples for all `ratios`.

    Sentences with equal counts are interchangeable, so a resample is one multinomial draw over the distinct rows.
    """
    rows, row_counts = find_distinct_rows(*(column for ratio in ratios for column in ratio))
    rng = np.random.default_rng(seed)
    sentence_count = row_counts.sum()
    draws = [
        rng.multinomial(sentence_count, row_counts / sentence_count, _RESAMPLES_PER_DRAW) @ rows
        for _ in range(RESAMPLE_COUNT // _RESAMPLES_PER_DRAW)
    ]
    sums = np.concatenate(draws).T
    return 100 * sums[::2] / np.maximum(sums[1::2], 1)


def _compute_p_value(ratio: _Ratio, baseline_ratio: _Ratio, seed: int) -> float:
    """Return how often a resampled difference, centered on zero, is at least as large as the observed one."""
    observed_difference = ratio.percentage - baseline_ratio.percentage
    percentages, baseline_percentages = _resample_percentages([ratio, baseline_ratio], seed)
    centered_differences = percentages - baseline_percentages - observed_difference
    extreme_count = np.count_nonzero(abs(centered_differences) >= abs(observed_difference) - 1e-9)
    return (1 + int(extreme_count)) / (1 + RESAMPLE_COUNT)


def compute_scores(counts: SentenceCounts, baseline: SentenceCounts | None, seed: int) -> dict[str, Score]:
    """Return UAS, LAS, and the percentages of sentences with all heads correct (UCM) and all labels too (LCM)."""
    scores = {}
    for name, ratio in _compute_ratios(counts).items():
        lower_bound, upper_bound = np.percentile(_resample_percentages([ratio], seed), [2.5, 97.5]).tolist()
        p_value = None if baseline is None else _compute_p_value(ratio, _compute_ratios(baseline)[name], seed)
        scores[name] = Score(ratio.percentage, lower_bound, upper_bound, p_value)
    return scores
