"""ETRI's JSON, from the Exobrain corpora and ETRI's analyzer: trees, entities and frames. Ids count from 0."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity, Passage, validate_entities
from gumun.document.frames import Argument, Frame, Propositions, validate_frames
from gumun.document.sentence import Sentence
from gumun.errors import RecordError
from gumun.formats.base import (
    Format,
    RawChunk,
    ReadOptions,
    Record,
    parse_layer,
)
from gumun.formats.json_records import (
    JsonLayout,
    build_word,
    check_words,
    decode_record,
    detect_layout,
    format_sense,
    peek_layout,
    split_json_records,
)
from gumun.io.sources import Source


class _Morpheme(Struct, gc=False):
    id: int
    lemma: str
    type: str


class _Word(Struct, gc=False):
    id: int
    text: str
    begin: int  # `begin` and `end` are inclusive morpheme ids
    end: int


class _Arc(Struct, gc=False):
    id: int
    head: int
    label: str | None = None


class _TreeLayer(Struct):
    words: list[_Word] = field(name="word")
    text: str | None = None
    morphemes: list[_Morpheme] | None = field(name="morp", default=None)
    arcs: list[_Arc] | None = field(name="dependency", default=None)


class _Entity(Struct, gc=False):
    text: str
    type: str
    begin: int  # a morpheme id


class _MorphemePosition(Struct, gc=False):
    id: int
    position: int  # in UTF-8 bytes, from the start of the document


class _EntityLayer(Struct):
    text: str
    morphemes: list[_MorphemePosition] | None = field(name="morp", default=None)
    entities: list[_Entity] | None = field(name="NE", default=None)


class _Argument(Struct, gc=False):
    type: str
    word_id: int


class _Frame(Struct, gc=False):
    word_id: int
    verb: str = ""
    sense: int | str | None = None
    arguments: list[_Argument] | None = field(name="argument", default=None)


class _FrameLayer(Struct):
    frames: list[_Frame] | None = field(name="SRL", default=None)


def _parse_sentence(record: Record) -> Sentence:
    layer = decode_record(record.text, _TreeLayer)
    if [word.id for word in layer.words] != list(range(len(layer.words))):
        raise RecordError("word-id", "word ids do not count up from 0")
    morphemes_by_id = {morpheme.id: (morpheme.lemma, morpheme.type) for morpheme in layer.morphemes or ()}
    arcs = {arc.id: arc for arc in layer.arcs or ()}
    if unknown_ids := arcs.keys() - range(len(layer.words)):
        raise RecordError("unknown-word", f"a dependency of a word that does not exist: id {min(unknown_ids)}")
    words = []
    for word in layer.words:
        morpheme_ids = range(word.begin, word.end + 1) if morphemes_by_id else ()
        try:
            morphemes = [morphemes_by_id[morpheme_id] for morpheme_id in morpheme_ids]
        except KeyError as error:
            raise RecordError("unknown-morpheme", f"a word with a morpheme that does not exist: id {error}") from None
        if arc := arcs.get(word.id):
            words.append(build_word(word.text, morphemes, max(arc.head + 1, 0), arc.label))
        else:
            words.append(build_word(word.text, morphemes, None, None))
    check_words(words)
    return Sentence.create_with_metadata(words, record.id, layer.text, record.comments)


def _parse_passage(record: Record, is_annotated: bool) -> Passage:
    layer = decode_record(record.text, _EntityLayer)
    text = layer.text
    if not is_annotated or layer.entities is None:
        return Passage(text, None, record.id)
    byte_positions = {morpheme.id: morpheme.position for morpheme in layer.morphemes or ()}
    first_position = min(byte_positions.values(), default=0)
    unindented_text = text.lstrip()
    entities = []
    for entity in layer.entities:
        byte_offset = byte_positions.get(entity.begin, first_position) - first_position
        preceding_text = unindented_text.encode()[:byte_offset].decode(errors="ignore")
        entities.append(_locate_entity(entity, text, len(text) - len(unindented_text) + len(preceding_text)))
    return Passage(text, validate_entities(text, entities), record.id)


def _locate_entity(entity: _Entity, text: str, expected_start: int) -> Entity:
    """Return the occurrence of `entity.text`, with any spacing, that is nearest to `expected_start`."""
    pattern = r"\s*".join(map(re.escape, "".join(entity.text.split())))
    spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]
    if not spans:
        raise RecordError("entity-range", f"an entity that is not in the text: {entity.text!r}")
    start, end = min(spans, key=lambda span: abs(span[0] - expected_start))
    return Entity(start, end, entity.type)


def _parse_propositions(record: Record) -> Propositions:
    sentence = _parse_sentence(record)
    layer = decode_record(record.text, _FrameLayer)
    if layer.frames is None:
        return Propositions(sentence)
    frames = []
    for frame in layer.frames:
        arguments = tuple(Argument(argument.word_id + 1, argument.type) for argument in frame.arguments or ())
        frames.append(Frame(frame.word_id + 1, format_sense(frame.verb, frame.sense), arguments))
    return validate_frames(sentence, frames)


def _score_sample(sample: str, options: ReadOptions) -> float:
    layout = detect_layout(sample)
    return float(layout is not None and not layout.is_modu)


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    layout, texts = peek_layout(texts, JsonLayout("sentence.item"))
    yield from split_json_records(source, texts, "etri", layout)


def _parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    return parse_layer(chunk, options, _parse_sentence, _parse_passage, _parse_propositions)


FORMAT = Format("etri", ".json", signature=_score_sample, split_records=_split_records, parse_chunk=_parse_chunk)
