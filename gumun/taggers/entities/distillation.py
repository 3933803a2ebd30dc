"""Text that a teacher model tags, for a student to learn from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity
from gumun.errors import UsageError
from gumun.taggers.entities.predictor import EntityPredictor
from gumun.training.distillation import TeacherCache


def generate_pseudo_labels(
    batches: Iterable[DocumentBatch], predictor: EntityPredictor, cache: TeacherCache, gold_types: set[str]
) -> Iterator[DocumentBatch]:
    """Yield `batches` with the entities that `predictor` finds, or that `cache` has from an earlier run.

    Raises:
        UsageError: The teacher has none of `gold_types`.
        GumunError: `batches` have no text.
    """
    if gold_types.isdisjoint(predictor.config.labels):
        raise UsageError(
            f"`teacher` has the entity types {', '.join(predictor.config.labels)}, "
            f"but the training data has {', '.join(sorted(gold_types))}"
        )
    for batch in batches:
        yield _label_batch(batch.add_passages(), predictor, cache)
    cache.check_not_empty()


def _label_batch(batch: DocumentBatch, predictor: EntityPredictor, cache: TeacherCache) -> DocumentBatch:
    passages = batch.passages or ()
    texts = [passage.text for passage in passages]
    passage_entities = cache.get_labels(
        key=msgspec.json.encode(texts),
        suffix=".json",
        word_count=sum(len(text.split()) for text in texts),
        compute=lambda: msgspec.json.encode(
            [passage.entities for passage in predictor.annotate_batch(batch).passages or ()]
        ),
        parse=lambda path: msgspec.json.decode(path.read_bytes(), type=list[list[Entity]]),
    )
    labeled_passages = [
        replace(passage, entities=entities, malformed_entities=())
        for passage, entities in zip(passages, passage_entities, strict=True)
    ]
    return replace(batch, passages=labeled_passages)
