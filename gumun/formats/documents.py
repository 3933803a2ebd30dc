"""Documents as JSON Lines: on each line, a row's own fields, followed by `sentences` and `entities`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import msgspec
from msgspec import Struct

from gumun.arrays.segments import compute_lengths
from gumun.document.batch import DocumentBatch
from gumun.document.document import CONFIDENCE_KEYS
from gumun.document.entities import Entity, Passage, validate_entities
from gumun.document.frames import Argument, Frame, Propositions, validate_frames
from gumun.document.layers import Layer
from gumun.document.misc_fields import read_entities_from_misc
from gumun.document.sentence import EMPTY, NO_SPACE, Sentence, Word
from gumun.errors import NotACorpusError, RecordError, Reject, UsageError
from gumun.formats.base import (
    MAX_TEXT_CHUNK_CHARACTERS,
    EncodedChunk,
    Format,
    RawChunk,
    ReadOptions,
    Writer,
    create_chunks,
    split_lines,
)
from gumun.formats.document_json import encode_documents, list_added_fields
from gumun.formats.json_records import check_words
from gumun.formats.registry import DOCUMENTS
from gumun.formats.table_rows import choose_fields, decode_valid_rows, parse_rows
from gumun.io.sources import Source


class _Word(Struct, gc=False):
    form: str
    start: int
    end: int
    lemma: str = EMPTY
    upos: str = EMPTY
    xpos: str = EMPTY
    head: int | None = None
    deprel: str = EMPTY
    arc_confidence: float | None = None
    head_confidence: float | None = None


class _Argument(Struct, gc=False):
    word: int
    role: str


class _Frame(Struct, gc=False):
    word: int
    sense: str = ""
    arguments: list[_Argument] = []


class _Sentence(Struct):
    words: list[_Word]
    predicates: list[_Frame] | None = None


class _Entity(Struct, gc=False):
    start: int
    end: int
    type: str


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    record_lists = split_lines(source, texts)
    first_records = next(record_lists, [])
    rows = list(decode_valid_rows(first_records))
    if not rows:
        raise NotACorpusError(f"{source.name}: expected a JSON object on each line; check `format`")
    fields = choose_fields(source.name, dict.fromkeys(chain.from_iterable(rows)), rows, options)
    # Keys and other fields take up much of a line, and an analysis nearly all of it.
    max_characters = None if "sentences" in rows[0] else 2 * MAX_TEXT_CHUNK_CHARACTERS
    yield from create_chunks(source, chain([first_records], record_lists), fields, max_characters)


def _convert_field[T](passage: Passage, name: str, schema: type[list[T]]) -> list[T]:
    try:
        return msgspec.convert((passage.extra_fields or {}).get(name) or [], schema)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RecordError("json-schema", f"the field {name!r} is not an analysis: {error}") from None


def _build_word(word: _Word, is_attached: bool) -> Word:
    fields = [NO_SPACE] if is_attached else []
    fields += [f"{key}={value:.3f}" for key, name in CONFIDENCE_KEYS.items() if (value := getattr(word, name))]
    return Word(
        word.form, word.lemma, word.upos, word.xpos, EMPTY, word.head, word.deprel, EMPTY, "|".join(fields) or EMPTY
    )


def _build_propositions(sentence: _Sentence, text: str, line: int) -> Propositions:
    attachments = [word.end == next_word.start for word, next_word in pairwise(sentence.words)]
    words = list(map(_build_word, sentence.words, [*attachments, False]))
    check_words(words)
    sentence_text = " ".join(text[sentence.words[0].start : sentence.words[-1].end].split())
    result = Propositions(Sentence(words, [f"# text = {sentence_text}"]), line=line)
    if sentence.predicates is not None:
        frames = (
            Frame(frame.word, frame.sense, tuple(Argument(item.word, item.role) for item in frame.arguments))
            for frame in sentence.predicates
        )
        result.frames = validate_frames(result.sentence, frames).frames
    return result


def read_analysis(batch: DocumentBatch, options: ReadOptions) -> DocumentBatch:
    """Return a table's `batch` with the analysis that its rows have, if the caller reads it or adds roles to it.

    The fields that are read are taken out of the rows, because the writer adds them again.
    """
    passages = batch.passages or ()
    reads_corpus = options.is_annotated or not options.accepts_text
    has_sentences = any("sentences" in (passage.extra_fields or ()) for passage in passages)
    if not reads_corpus and not (has_sentences and options.layer == Layer.FRAMES):
        return batch
    rejects = list(batch.rejects)
    new_passages = []
    sentence_lists = []
    for passage in passages:
        row = passage.extra_fields or {}
        entities = None
        sentences = []
        try:
            if "entities" in row:
                spans = (
                    Entity(item.start, item.end, item.type)
                    for item in _convert_field(passage, "entities", list[_Entity])
                )
                entities = validate_entities(passage.text, spans)
            if "sentences" not in row and options.layer != Layer.ENTITIES:
                raise RecordError("no-analysis", "the row has no field 'sentences'; run `gumun parse` on the table")
            items = _convert_field(passage, "sentences", list[_Sentence])
            sentences = [_build_propositions(item, passage.text, passage.line) for item in items]
        except RecordError as error:
            rejects.append(Reject(batch.path, passage.line, error.message, passage.source_json, error.code))
        row = {name: value for name, value in row.items() if name not in ("sentences", "entities")}
        new_passages.append(replace(passage, entities=entities, extra_fields=row, source_json=""))
        sentence_lists.append(sentences)
    batch = replace(batch, passages=new_passages, rejects=tuple(rejects))
    if batch.arrow_rows is not None:
        names = [name for name in batch.arrow_rows.schema.names if name in ("sentences", "entities")]
        batch = replace(batch, arrow_rows=batch.arrow_rows.drop_columns(names))
    if not has_sentences and options.layer == Layer.ENTITIES:
        return batch
    analysis = DocumentBatch.from_propositions(list(chain.from_iterable(sentence_lists)), batch.path)
    frames = analysis.frames if any(frames is not None for frames in analysis.frames or ()) else None
    return replace(batch, words=analysis.words, frames=frames, sentence_counts=compute_lengths(sentence_lists))


def get_row(passage: Passage) -> dict[str, Any]:
    """Return the fields of the row that `passage` was read from, or its id and text if it is not from a table."""
    return {"id": passage.id, "text": passage.text} if passage.extra_fields is None else passage.extra_fields


def prepare_documents(batch: DocumentBatch) -> DocumentBatch:
    """Return `batch` with passages to write. In a treebank, each sentence is one, with the entities in its MISC.

    Raises:
        UsageError: A row has a field with the name of one that the analysis adds.
    """
    if batch.passages is None:
        batch = read_entities_from_misc(batch)
    for name in list_added_fields(batch):
        for passage in batch.passages or ():
            if passage.extra_fields and name in passage.extra_fields:
                raise UsageError(
                    f"{batch.path}:{passage.line}: the row already has a field {name!r}, "
                    "which the analysis would replace; rename or remove that field"
                )
    return batch


def _encode_row(passage: Passage) -> bytes:
    row = get_row(passage)
    try:
        return msgspec.json.encode(row, enc_hook=str)
    except UnicodeEncodeError:  # an unpaired surrogate, which only an escape can represent
        return json.dumps(row).encode()


class _DocumentWriter(Writer):
    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        batch = prepare_documents(batch)
        rows = [passage.source_json.encode() or _encode_row(passage) for passage in batch.passages or ()]
        return EncodedChunk(encode_documents(batch, rows), DOCUMENTS, len(rows), tuple(batch.all_rejects))


FORMAT = Format(
    DOCUMENTS,
    ".jsonl",
    split_records=_split_records,
    parse_chunk=lambda chunk, options: read_analysis(parse_rows(chunk, options), options),
    create_writer=lambda layer: _DocumentWriter(),
)
