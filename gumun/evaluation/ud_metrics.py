"""The metrics of the CoNLL 2018 shared task (Zeman et al., 2018), and morpheme F1, for one pair of aligned streams."""

from collections.abc import Sequence

import numpy as np

from gumun.arrays.types import BoolArray, IntArray
from gumun.evaluation.alignment import UNALIGNED, Alignment, match_spans
from gumun.evaluation.attachment import strip_subtype
from gumun.evaluation.match_counts import MatchCounts
from gumun.evaluation.morphology import count_common_morphemes, match_morphology
from gumun.evaluation.streams import TokenStream

_FUNCTION_RELATIONS = frozenset({"aux", "case", "cc", "clf", "cop", "det", "mark"})
_CONTENT_RELATIONS = frozenset(
    "acl advcl advmod amod appos ccomp compound conj csubj dep discourse dislocated expl fixed flat "  # noqa: SIM905
    "goeswith iobj list nmod nsubj nummod obj obl orphan parataxis reparandum root vocative xcomp".split()
)


def count_ud_metrics(alignment: Alignment, label_names: Sequence[str]) -> dict[str, MatchCounts]:
    """Return the counts of each metric by its official name, in the official order, followed by `Morphemes`."""
    gold = alignment.gold
    system = alignment.system
    is_matched = alignment.is_aligned & alignment.is_gold_scored
    projected_morphology = system.morphology.select_words(alignment.system_indices)
    matches = match_morphology(gold.morphology, projected_morphology)
    has_correct_arc = alignment.has_correct_arc
    counts = {"Tokens": _count_tokens(alignment), "Sentences": _count_sentences(gold, system)}

    word_matches = {"Words": is_matched, **matches, "UAS": alignment.has_correct_head, "LAS": has_correct_arc}
    for name, is_correct in word_matches.items():
        counts[name] = _count_masks(alignment.is_gold_scored, alignment.is_system_scored, is_matched & is_correct)

    relations = [strip_subtype(name) for name in label_names]
    is_content_label = np.array([relation in _CONTENT_RELATIONS for relation in relations])
    is_function_label = np.array([relation in _FUNCTION_RELATIONS for relation in relations])
    is_gold_content = alignment.is_gold_scored & is_content_label[gold.label_ids]
    is_system_content = alignment.is_system_scored & is_content_label[system.label_ids]
    has_correct_arc_and_tags = has_correct_arc & matches["UPOS"] & matches["UFeats"]
    has_correct_children = _match_function_children(alignment, is_function_label, has_correct_arc_and_tags)
    content_matches = {
        "CLAS": has_correct_arc,
        "MLAS": has_correct_arc_and_tags & has_correct_children,
        "BLEX": has_correct_arc & matches["Lemmas"],
    }
    for name, is_correct in content_matches.items():
        counts[name] = _count_masks(is_gold_content, is_system_content, is_gold_content & is_correct)

    matched_gold = gold.morphology
    if not is_matched.all():
        matched_gold = matched_gold.select_words(np.flatnonzero(is_matched))
        projected_morphology = projected_morphology.select_words(np.flatnonzero(is_matched))
    counts["Morphemes"] = MatchCounts(
        int(gold.morphology.morpheme_counts[alignment.is_gold_scored].sum()),
        int(system.morphology.morpheme_counts[alignment.is_system_scored].sum()),
        count_common_morphemes(matched_gold, projected_morphology),
    )
    return counts


def _count_masks(is_gold: BoolArray, is_predicted: BoolArray, is_correct: BoolArray) -> MatchCounts:
    return MatchCounts(*(int(np.count_nonzero(mask)) for mask in (is_gold, is_predicted, is_correct)))


def _count_tokens(alignment: Alignment) -> MatchCounts:
    gold = alignment.gold
    system = alignment.system
    system_indices = match_spans(
        gold.starts[gold.is_token_start],
        gold.ends[gold.is_token_start],
        system.starts[system.is_token_start],
        system.ends[system.is_token_start],
    )
    is_gold_scored = alignment.is_gold_scored[gold.is_token_start]
    is_system_scored = alignment.is_system_scored[system.is_token_start]
    is_correct = (system_indices != UNALIGNED) & is_gold_scored & is_system_scored[system_indices]
    return _count_masks(is_gold_scored, is_system_scored, is_correct)


def _count_sentences(gold: TokenStream, system: TokenStream) -> MatchCounts:
    gold_starts = gold.starts[gold.word_offsets[:-1]]
    system_starts = system.starts[system.word_offsets[:-1]]
    system_indices = match_spans(gold_starts, gold.sentence_ends, system_starts, system.sentence_ends)
    is_system_scored = gold.is_scored[np.searchsorted(gold.sentence_ends[:-1], system_starts, side="right")]
    return _count_masks(gold.is_scored, is_system_scored, gold.is_scored & (system_indices != UNALIGNED))


def _count_children(stream: TokenStream, is_counted: BoolArray) -> IntArray:
    """Return each word's number of dependents for which `is_counted` is true."""
    return np.bincount(stream.parents[is_counted & (stream.heads > 0)], minlength=len(stream.heads))


def _match_function_children(alignment: Alignment, is_function_label: BoolArray, is_correct: BoolArray) -> BoolArray:
    """Return which gold words have the same function-word dependents in both analyses, all of them correct."""
    gold = alignment.gold
    system = alignment.system
    is_gold_function = is_function_label[gold.label_ids]
    gold_counts = _count_children(gold, is_gold_function)
    correct_counts = _count_children(gold, is_gold_function & is_correct)
    system_counts = _count_children(system, is_function_label[system.label_ids])[alignment.system_indices]
    return (correct_counts == gold_counts) & (system_counts == gold_counts)
