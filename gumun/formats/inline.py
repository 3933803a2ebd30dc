"""Text with its entities marked inline, one passage per line: `<서울:LC>에서`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity, Passage, validate_entities
from gumun.document.layers import Layer
from gumun.formats.base import (
    MAX_TEXT_CHUNK_CHARACTERS,
    EncodedChunk,
    Format,
    RawChunk,
    ReadOptions,
    Record,
    Writer,
    create_chunks,
    parse_passages,
    split_lines,
)
from gumun.formats.column_records import list_text_passages
from gumun.io.sources import Source

_INLINE_ENTITY = re.compile(r"<([^<>\n]+):([A-Z][A-Z0-9_-]*)>")
# The entity types of KLUE, ETRI and Modu (which add subtypes, as in PS_NAME), KMOU, CoNLL and OntoNotes.
_STANDARD_TYPE = re.compile(
    r"(?:PS|LC[PG]?|OG[G]?|DT|TI|QT|AFW?|AFA|CV|EV|AM|PT|MT|TM[A-Z]?|FD|TR|POH|DAT|TIM|DUR|MNY|PNT|NOH"
    r"|PER|LOC|ORG|MISC|PERSON|GPE|NORP|FAC|DATE|TIME|MONEY|PERCENT|PRODUCT|EVENT)(?:_\w+)?"
)
# Prose also contains text such as <속보:KBS>, so any other type must have this many distinct mentions.
_MIN_MENTIONS_OF_CUSTOM_TYPE = 5
# Enough to be detected, but below the score of a KLUE-NER file, whose comments also have inline entities.
_EXPECTED_FORMAT_SCORE = 0.51


def _score_sample(sample: str, options: ReadOptions) -> float:
    """Return the fraction of non-blank lines that have an entity of a plausible type.

    If the input must have entities, plain text is not an alternative, and one entity is enough.
    """
    if options.is_annotated and options.layer == Layer.ENTITIES:
        return _EXPECTED_FORMAT_SCORE if _INLINE_ENTITY.search(sample) else 0.0
    mentions_by_type = defaultdict(set)
    for mention, entity_type in _INLINE_ENTITY.findall(sample):
        mentions_by_type[entity_type].add(mention)
    plausible_types = {
        entity_type
        for entity_type, mentions in mentions_by_type.items()
        if len(mentions) >= _MIN_MENTIONS_OF_CUSTOM_TYPE or _STANDARD_TYPE.fullmatch(entity_type)
    }
    if options.layer != Layer.ENTITIES or not plausible_types:
        return 0.0
    lines = [line for line in sample.split("\n") if line.strip()]
    tagged_count = sum(any(match[2] in plausible_types for match in _INLINE_ENTITY.finditer(line)) for line in lines)
    return tagged_count / len(lines)


def _parse_passage(record: Record) -> Passage:
    entities = []
    markup_length = 0
    for match in _INLINE_ENTITY.finditer(record.text):
        mention, entity_type = match.groups()
        start = match.start() - markup_length
        entities.append(Entity(start, start + len(mention), entity_type))
        markup_length += len(match[0]) - len(mention)
    text = _INLINE_ENTITY.sub(r"\1", record.text)
    return Passage(text, validate_entities(text, entities), record.id)


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    return create_chunks(source, split_lines(source, texts), max_characters=MAX_TEXT_CHUNK_CHARACTERS)


class _InlineWriter(Writer):
    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        lines = [" ".join(str(passage).splitlines()) + "\n" for passage in list_text_passages(batch)]
        return EncodedChunk("".join(lines).encode(), "inline", len(lines), tuple(batch.all_rejects))


FORMAT = Format(
    "inline",
    ".txt",
    signature=_score_sample,
    split_records=_split_records,
    parse_chunk=lambda chunk, options: parse_passages(chunk, _parse_passage),
    create_writer=lambda layer: _InlineWriter(),
)
