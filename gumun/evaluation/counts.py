"""The counts of a system's correct and incorrect words, from which all tree scores and reports are computed."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import count_per_segment
from gumun.arrays.types import IntArray
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import Sentence
from gumun.errors import GumunError, OnReject
from gumun.evaluation.alignment import Alignment, align_streams
from gumun.evaluation.attachment import LabelVocabulary
from gumun.evaluation.match_counts import MatchCounts
from gumun.evaluation.streams import ROOT, synchronize_streams
from gumun.evaluation.ud_metrics import count_ud_metrics

WORST_SENTENCE_COUNT = 10


class SentenceCounts(NamedTuple):
    """One entry for each scored gold sentence. A system word counts in the gold sentence in which it starts."""

    lengths: IntArray
    gold_words: IntArray
    system_words: IntArray
    correct_heads: IntArray
    correct_arcs: IntArray  # head and label


class SentenceErrors(NamedTuple):
    """A gold sentence, its `PATH:LINE`, and the (head, label) of each word in both analyses.

    A system head is None if it is not aligned with a word of the gold sentence.
    """

    error_count: int
    sentence: Sentence
    location: str
    gold_arcs: list[tuple[int, str]]
    system_arcs: list[tuple[int | None, str]]


class AttachmentCounts:
    """The comparison of one system with the gold trees.

    Attributes:
        punctuation: Whether punctuation is scored.
        subtypes: Whether label subtypes are compared.
        metrics: The counts of each CoNLL 2018 metric and of morphemes, by name.
        label_outcomes: Gold words by (gold label, system label or None, whether the head is correct).
        system_labels: System words by label.
        distance_outcomes: Gold words by (distance to the gold head or 0 for a root, correct head, correct arc).
        head_confusions: Gold words by (gold HEAD, system HEAD or -1).
        worst_sentences: The sentences with the most errors, in descending order.
    """

    def __init__(self, punctuation: bool, subtypes: bool) -> None:
        self.punctuation = punctuation
        self.subtypes = subtypes
        self.metrics: dict[str, MatchCounts] = {}
        self.label_outcomes: Counter[tuple[str, str | None, bool]] = Counter()
        self.system_labels: Counter[str] = Counter()
        self.distance_outcomes: Counter[tuple[int, ...]] = Counter()
        self.head_confusions: Counter[tuple[int, ...]] = Counter()
        self.worst_sentences: list[SentenceErrors] = []
        self._sentence_counts = [np.empty((len(SentenceCounts._fields), 0), np.int32)]

    @property
    def sentences(self) -> SentenceCounts:
        if len(self._sentence_counts) > 1:
            self._sentence_counts = [np.concatenate(self._sentence_counts, axis=1)]
        return SentenceCounts(*self._sentence_counts[0])

    def add_alignment(self, alignment: Alignment, label_names: Sequence[str]) -> None:
        """Count the words of one pair of streams."""
        for name, counts in count_ud_metrics(alignment, label_names).items():
            self.metrics[name] = self.metrics.get(name, MatchCounts()) + counts
        self._add_word_outcomes(alignment, label_names)

        gold = alignment.gold
        is_scored = alignment.is_gold_scored
        system_sentence_indices = alignment.gold_sentence_indices[alignment.is_system_scored]
        sentences = SentenceCounts(
            lengths=gold.sentence_lengths,
            gold_words=count_per_segment(is_scored, gold.sentence_lengths),
            system_words=np.bincount(system_sentence_indices, minlength=len(gold.sentence_lengths)),
            correct_heads=count_per_segment(is_scored & alignment.has_correct_head, gold.sentence_lengths),
            correct_arcs=count_per_segment(is_scored & alignment.has_correct_arc, gold.sentence_lengths),
        )
        self._sentence_counts.append(np.stack(sentences).astype(np.int32)[:, gold.is_scored])
        self._update_worst_sentences(alignment, sentences.gold_words - sentences.correct_arcs, label_names)

    def _add_word_outcomes(self, alignment: Alignment, label_names: Sequence[str]) -> None:
        gold = alignment.gold
        system = alignment.system
        is_scored = alignment.is_gold_scored
        has_correct_head = alignment.has_correct_head[is_scored]

        outcomes = _count_rows(gold.label_ids[is_scored], alignment.predicted_label_ids[is_scored], has_correct_head)
        for (gold_label_id, system_label_id, is_head_correct), count in outcomes.items():
            system_label = label_names[system_label_id] if system_label_id >= 0 else None
            self.label_outcomes[label_names[gold_label_id], system_label, bool(is_head_correct)] += count
        system_label_counts = np.bincount(system.label_ids[alignment.is_system_scored]).tolist()
        self.system_labels += Counter(dict(zip(label_names, system_label_counts, strict=False)))

        distances = np.where(gold.heads == 0, 0, abs(gold.parents - np.arange(len(gold.heads))))
        has_correct_arc = alignment.has_correct_arc[is_scored]
        self.distance_outcomes.update(_count_rows(distances[is_scored], has_correct_head, has_correct_arc))
        system_heads = np.where(alignment.is_aligned, system.heads[alignment.system_indices], -1)
        self.head_confusions.update(_count_rows(gold.heads[is_scored], system_heads[is_scored]))

    def _update_worst_sentences(self, alignment: Alignment, error_counts: IntArray, label_names: Sequence[str]) -> None:
        is_full = len(self.worst_sentences) == WORST_SENTENCE_COUNT
        threshold = self.worst_sentences[-1].error_count if is_full else 0
        for index in np.argsort(-error_counts, kind="stable")[:WORST_SENTENCE_COUNT].tolist():
            if error_counts[index] > threshold:
                self.worst_sentences.append(_collect_errors(alignment, index, int(error_counts[index]), label_names))
        self.worst_sentences = heapq.nlargest(
            WORST_SENTENCE_COUNT, self.worst_sentences, key=lambda sentence: sentence.error_count
        )


def _collect_errors(alignment: Alignment, index: int, error_count: int, label_names: Sequence[str]) -> SentenceErrors:
    gold = alignment.gold
    start, end = gold.word_offsets[index : index + 2].tolist()
    gold_arcs = []
    system_arcs = []
    for word_index in range(start, end):
        gold_arcs.append((int(gold.heads[word_index]), label_names[gold.label_ids[word_index]]))
        parent = int(alignment.predicted_parents[word_index])
        system_head = None
        if parent == ROOT:
            system_head = 0
        elif start <= parent < end:
            system_head = parent - start + 1
        label_id = alignment.predicted_label_ids[word_index]
        system_arcs.append((system_head, label_names[label_id] if label_id >= 0 else ""))
    return SentenceErrors(error_count, *gold.get_sentence(index), gold_arcs, system_arcs)


def compare_trees(
    gold: Iterable[DocumentBatch],
    system: Iterable[DocumentBatch],
    on_gold_reject: OnReject,
    on_system_reject: OnReject,
    *,
    punctuation: bool = True,
    subtypes: bool = False,
) -> AttachmentCounts:
    """Compare a system's analysis with the gold analysis of the same text.

    Raises:
        GumunError: The texts differ, or no gold sentence has a tree.
    """
    counts = AttachmentCounts(punctuation, subtypes)
    vocabulary = LabelVocabulary(subtypes)
    for gold_stream, system_stream in synchronize_streams(gold, system, vocabulary, on_gold_reject, on_system_reject):
        counts.add_alignment(align_streams(gold_stream, system_stream, punctuation), vocabulary.names)
    if not counts.sentences.gold_words.any():
        raise GumunError("there is nothing to score: the gold file has no sentence with a tree")
    return counts


def find_distinct_rows(*columns: np.ndarray) -> tuple[IntArray, IntArray]:
    """Return the distinct rows of integer `columns` in lexicographic order, and the number of occurrences of each."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        minimum = int(column.min(initial=0))
        radix = int(column.max(initial=0)) - minimum + 1
        if int(codes.max(initial=0)) * radix >= 1 << 62:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * radix + column - minimum
    distinct_codes, counts = np.unique(codes, return_counts=True)
    row_indices = np.empty(len(distinct_codes), np.int64)
    row_indices[np.searchsorted(distinct_codes, codes)] = np.arange(len(codes))
    return np.stack([column[row_indices] for column in columns], axis=1).astype(np.int64), counts


def _count_rows(*columns: np.ndarray) -> dict[tuple[int, ...], int]:
    rows, counts = find_distinct_rows(*columns)
    return dict(zip(map(tuple, rows.tolist()), counts.tolist(), strict=True))
