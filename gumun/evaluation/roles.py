"""Semantic-role scores. An argument is correct if its predicate, its head word and its role are."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from gumun.document.batch import DocumentBatch
from gumun.document.entities import normalize_for_comparison
from gumun.document.frames import Propositions
from gumun.errors import GumunError, OnReject
from gumun.evaluation.span_metrics import LabeledSpans, SpanCounts, pair_sentences


def collect_argument_spans(propositions: Propositions) -> LabeledSpans:
    """Return each argument's role, with the character offsets of its predicate and of its head word.

    Offsets skip white space, so files that tokenize punctuation differently can be compared.
    """
    word_lengths = (len(normalize_for_comparison(word.form)) for word in propositions.sentence.words)
    word_starts = list(accumulate(word_lengths, initial=0))
    return {
        (argument.role, (word_starts[frame.predicate - 1], word_starts[argument.word - 1]))
        for frame in propositions.frames or ()
        for argument in frame.arguments
    }


def _iterate_labeled_sentences(
    batches: Iterable[DocumentBatch], on_reject: OnReject
) -> Iterator[tuple[str, Propositions]]:
    for batch in batches:
        for reject in batch.all_rejects:
            on_reject(reject)
        for propositions in batch.get_propositions():
            if not propositions.text.strip():
                continue
            if propositions.frames is None:
                raise GumunError(f"{batch.path}:{propositions.line}: there are no semantic roles; check `format`")
            yield batch.path, propositions


def score_roles(
    gold: Iterable[DocumentBatch],
    system: Iterable[DocumentBatch],
    on_gold_reject: OnReject,
    on_system_reject: OnReject,
) -> dict[str, Any]:
    """Return what `gumun srl evaluate --json` prints.

    Raises:
        GumunError: The texts differ, or a sentence's predicates are not marked.
    """
    counts = SpanCounts()
    gold_sentences = _iterate_labeled_sentences(gold, on_gold_reject)
    system_sentences = _iterate_labeled_sentences(system, on_system_reject)
    for gold_sentence, system_sentence in pair_sentences(gold_sentences, system_sentences):
        counts.add_spans(collect_argument_spans(gold_sentence), collect_argument_spans(system_sentence))
    return counts.to_dict()
