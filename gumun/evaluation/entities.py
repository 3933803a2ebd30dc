"""Named-entity scores: seqeval's strict mode, and the macro scores of the KLUE benchmark."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from typing import Any

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity, Passage, normalize_for_comparison
from gumun.errors import GumunError, OnReject
from gumun.evaluation.match_counts import compute_macro_f1, count_matches_by_class
from gumun.evaluation.span_metrics import SpanCounts, pair_sentences

#: The type of each entity, and its start and end among the characters that are not white space.
type EntitySpans = Set[tuple[str, tuple[int, int]]]

_OUTSIDE_TAG = "O"


def normalize_entity_spans(passage: Passage, entities: Iterable[Entity]) -> EntitySpans:
    """Return `entities` with offsets that skip white space, so that differently spaced texts can be compared."""
    spans = set()
    previous_end = 0
    normalized_end = 0
    for start, end, entity_type in entities:
        normalized_start = normalized_end + len(normalize_for_comparison(passage.text[previous_end:start]))
        normalized_end = normalized_start + len(normalize_for_comparison(passage.text[start:end]))
        previous_end = end
        spans.add((entity_type, (normalized_start, normalized_end)))
    return spans


def _iterate_tagged_passages(batches: Iterable[DocumentBatch], on_reject: OnReject) -> Iterator[tuple[str, Passage]]:
    for batch in batches:
        for reject in batch.all_rejects:
            on_reject(reject)
        for passage in batch.add_passages().passages or ():
            if not passage.text.strip():
                continue
            if passage.entities is None:
                raise GumunError(f"{batch.path}:{passage.line}: there are no entity tags; check `format`")
            yield batch.path, passage


def _tag_characters(passage: Passage) -> list[str]:
    """Return the BIO tag of each character that is not white space. A malformed entity starts with I."""
    tags = [_OUTSIDE_TAG] * len(normalize_for_comparison(passage.text))
    for entities, first_prefix in ((passage.entities or (), "B"), (passage.malformed_entities, "I")):
        for entity_type, (start, end) in normalize_entity_spans(passage, entities):
            for offset in range(start, min(end, len(tags))):
                prefix = first_prefix if offset == start else "I"
                tags[offset] = f"{prefix}-{entity_type}"
    return tags


def score_entities(
    gold: Iterable[DocumentBatch],
    system: Iterable[DocumentBatch],
    on_gold_reject: OnReject,
    on_system_reject: OnReject,
    *,
    klue: bool = False,
) -> dict[str, Any]:
    """Return what `gumun ner evaluate --json` prints.

    An entity that starts with an I tag is ignored, unless most gold entities do, which means that the scheme is IOB1.

    Args:
        klue: Whether to add KLUE's macro F1 over entity types and over character tags, including O.

    Raises:
        GumunError: The texts differ, or a passage is not tagged.
    """
    strict_counts = SpanCounts()
    lenient_counts = SpanCounts()
    tag_confusions: Counter[tuple[str, str]] = Counter()
    gold_passages = _iterate_tagged_passages(gold, on_gold_reject)
    system_passages = _iterate_tagged_passages(system, on_system_reject)
    for gold_passage, system_passage in pair_sentences(gold_passages, system_passages):
        gold_spans = normalize_entity_spans(gold_passage, gold_passage.entities or ())
        system_spans = normalize_entity_spans(system_passage, system_passage.entities or ())
        strict_counts.add_spans(gold_spans, system_spans)
        if gold_passage.malformed_entities or system_passage.malformed_entities:
            gold_spans = normalize_entity_spans(gold_passage, gold_passage.all_entities)
            system_spans = normalize_entity_spans(system_passage, system_passage.all_entities)
        lenient_counts.add_spans(gold_spans, system_spans)
        if klue:
            tag_confusions.update(zip(_tag_characters(gold_passage), _tag_characters(system_passage), strict=True))

    is_iob1 = lenient_counts.total.gold > 2 * strict_counts.total.gold
    counts = lenient_counts if is_iob1 else strict_counts
    scores = counts.to_dict() | {"scheme": "IOB1" if is_iob1 else "strict"}
    if klue:
        scores["klue_entity_macro_f1"] = compute_macro_f1(counts.by_label.values())
        tag_counts = count_matches_by_class((*tags, count) for tags, count in tag_confusions.items())
        scores["klue_character_macro_f1"] = compute_macro_f1(tag_counts.values())
    return scores
