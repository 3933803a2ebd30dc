"""JSON Lines. A line is a sentence with all of its CoNLL-U content and its frames, or a text with its entities."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

import msgspec
from msgspec import Struct

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity, Passage, validate_entities
from gumun.document.frames import Argument, Frame, Propositions, validate_frames
from gumun.document.layers import Layer
from gumun.document.sentence import EMPTY, NON_WORD_ID, Sentence, Word
from gumun.errors import RecordError
from gumun.formats.base import (
    MAX_TEXT_CHUNK_CHARACTERS,
    EncodedChunk,
    Format,
    RawChunk,
    ReadOptions,
    Record,
    Writer,
    create_chunks,
    parse_layer,
    split_lines,
)
from gumun.formats.column_records import list_text_passages
from gumun.formats.json_columns import encode_word_arrays, list_sentence_metadata
from gumun.formats.json_records import check_depth, check_words, decode_record
from gumun.io.sources import Source

_MAX_SCORED_LINES = 100
_WORDS_KEY = re.compile(r'"words"\s*:\s*\[')
_TEXT_KEY = re.compile(r'"text"\s*:')
_CORPUS_KEY = re.compile(r'"(?:sentence|document)"\s*:\s*\[\s*\{')  # of Modu and ETRI
_COMMENT = re.compile(r"#[^\n\r]*")
_OTHER_LINE = re.compile(NON_WORD_ID.pattern + r"(?:\t[^\t\n\r]*){9}", re.ASCII)


class _Word(Struct, gc=False):
    form: str
    lemma: str = EMPTY
    upos: str = EMPTY
    xpos: str = EMPTY
    feats: str = EMPTY
    head: int | None = None
    deprel: str = EMPTY
    deps: str = EMPTY
    misc: str = EMPTY


class _Argument(Struct, gc=False):
    word: int
    role: str
    form: str = ""


class _Frame(Struct, gc=False, kw_only=True):
    word: int
    form: str = ""
    sense: str = ""
    arguments: list[_Argument] = []


class _Entity(Struct, gc=False):
    start: int
    end: int
    type: str
    text: str = ""


class _TreeLayer(Struct, kw_only=True):
    id: str | int | None = None
    text: str | None = None
    words: list[_Word]
    comments: list[str] | None = None
    other_lines: list[str] = []


class _FrameLayer(Struct):
    predicates: list[_Frame] | None = None


class _EntityLayer(Struct, kw_only=True):
    id: str | int | None = None
    text: str
    entities: list[_Entity] | None = None


class _OutputSentence(Struct, gc=False, kw_only=True, omit_defaults=True):
    id: str | None = None
    text: str
    words: msgspec.Raw
    comments: list[str]
    other_lines: list[str] | None = None
    predicates: list[_Frame] | None = None


def _score_sample(sample: str, options: ReadOptions) -> float:
    """Return the fraction of lines that are objects with words or, if entities are read, with a text."""
    lines = [line.strip() for line in sample.split("\n", _MAX_SCORED_LINES)[:_MAX_SCORED_LINES]]
    is_last_truncated = not sample.endswith("\n")
    match_count = 0
    for line_number, line in enumerate(lines, 1):
        if not line.startswith("{"):
            continue
        if _WORDS_KEY.search(line):
            match_count += 1
        elif options.layer == Layer.ENTITIES and _TEXT_KEY.search(line) and not _CORPUS_KEY.search(line):
            match_count += line.endswith("}") or (is_last_truncated and line_number == len(lines))
    return match_count / max(1, len(lines) - lines.count(""))


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    max_characters = MAX_TEXT_CHUNK_CHARACTERS if options.layer == Layer.ENTITIES else None
    return create_chunks(source, split_lines(source, texts), max_characters=max_characters)


def _parse_sentence(record: Record) -> Sentence:
    check_depth(record.text)
    layer = decode_record(record.text, _TreeLayer)
    words = [Word._make(msgspec.structs.astuple(word)) for word in layer.words]
    check_words(words)
    if layer.comments is None:
        return Sentence.create_with_metadata(words, str(layer.id or record.id), layer.text)
    if not all(map(_COMMENT.fullmatch, layer.comments)) or not all(map(_OTHER_LINE.fullmatch, layer.other_lines)):
        raise RecordError("invalid-cell", "comments or other_lines are not lines of CoNLL-U")
    return Sentence(words, layer.comments, layer.other_lines)


def _parse_propositions(record: Record) -> Propositions:
    sentence = _parse_sentence(record)
    predicates = decode_record(record.text, _FrameLayer).predicates
    if predicates is None:
        return Propositions(sentence)
    frames = []
    for frame in predicates:
        arguments = tuple(Argument(argument.word, argument.role) for argument in frame.arguments)
        frames.append(Frame(frame.word, frame.sense, arguments))
    return validate_frames(sentence, frames)


def _parse_passage(record: Record, is_annotated: bool) -> Passage:
    """Parse a text. Its entities are read only if `is_annotated`, so that invalid ones do not prevent tagging."""
    check_depth(record.text)
    layer = decode_record(record.text, _EntityLayer)
    entities = None
    if is_annotated and layer.entities is not None:
        spans = (Entity(entity.start, entity.end, entity.type) for entity in layer.entities)
        entities = validate_entities(layer.text, spans)
    passage_id = record.id if layer.id is None else str(layer.id)
    return Passage(layer.text, entities, passage_id, extra_fields=decode_record(record.text, dict[str, Any]))


def _parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    return parse_layer(chunk, options, _parse_sentence, _parse_passage, _parse_propositions)


def _build_frames(propositions: Propositions) -> list[_Frame]:
    words = propositions.sentence.words
    return [
        _Frame(
            word=predicate,
            form=words[predicate - 1].form,
            sense=sense,
            arguments=[_Argument(word_id, role, words[word_id - 1].form) for word_id, role in arguments],
        )
        for predicate, sense, arguments in propositions.frames or ()
    ]


class _SentenceWriter(Writer):
    """A writer that encodes words column by column, with no Python object for each word."""

    def __init__(self, includes_frames: bool) -> None:
        self._includes_frames = includes_frames

    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        words = batch.get_words()
        sentences = [
            _OutputSentence(id=sentence_id, text=text, words=msgspec.Raw(word_array), comments=comments)
            for (sentence_id, text, comments), word_array in zip(
                list_sentence_metadata(words), encode_word_arrays(words), strict=True
            )
        ]
        indices = words.sentence_lengths.nonzero()[0]
        if words.other_lines:
            for index, sentence in zip(indices.tolist(), sentences, strict=True):
                sentence.other_lines = list(words.other_lines.get(index, ())) or None
        rejects = batch.all_rejects
        if self._includes_frames:
            for sentence, propositions in zip(sentences, batch.get_propositions(), strict=True):
                sentence.predicates = _build_frames(propositions)
        elif (is_invalid := words.has_invalid_head[indices]).any():
            for index in indices[is_invalid].tolist():
                rejects.append(words.create_reject(index, "invalid-head", "a HEAD is not a number"))
            sentences = list(compress(sentences, ~is_invalid))
        return EncodedChunk(msgspec.json.Encoder().encode_lines(sentences), "jsonl", len(sentences), tuple(rejects))


class _PassageWriter(Writer):
    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        lines = []
        for passage in list_text_passages(batch):
            text = passage.text
            entities = [_Entity(start, end, label, text[start:end]) for start, end, label in passage.all_entities]
            lines.append({"id": passage.id, **(passage.extra_fields or {}), "text": text, "entities": entities})
        return EncodedChunk(msgspec.json.Encoder().encode_lines(lines), "jsonl", len(lines), tuple(batch.all_rejects))


def _create_writer(layer: Layer) -> Writer:
    return _PassageWriter() if layer == Layer.ENTITIES else _SentenceWriter(includes_frames=layer == Layer.FRAMES)


FORMAT = Format(
    "jsonl",
    ".jsonl",
    signature=_score_sample,
    split_records=_split_records,
    parse_chunk=_parse_chunk,
    create_writer=_create_writer,
)
