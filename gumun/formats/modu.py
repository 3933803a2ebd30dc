"""The JSON of the Modu corpus (모두의 말뭉치): trees, entities, frames and raw text. Word ids count from 1."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct, field

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity, Passage, validate_entities
from gumun.document.frames import Argument, Frame, Propositions, validate_frames
from gumun.document.sentence import EMPTY, Sentence, find_token_offsets, get_comment_value, starts_document
from gumun.errors import NotACorpusError, RecordError, Reject
from gumun.formats.base import (
    EncodedChunk,
    Format,
    RawChunk,
    ReadOptions,
    Record,
    SentenceWriter,
    parse_layer,
)
from gumun.formats.json_records import (
    DEFAULT_MODU_LAYOUT,
    build_word,
    check_words,
    decode_record,
    detect_layout,
    format_sense,
    peek_layout,
    split_json_records,
)
from gumun.formats.modu_layers import LayerJoiner
from gumun.formats.registry import MODU_TEXT
from gumun.formats.table_rows import choose_fields, decode_valid_rows, parse_rows
from gumun.io.sources import Source
from gumun.korean.tagsets import pair_morphemes

_RECORD_KINDS = ("sentence", "paragraph", "utterance")
_KEY_OVERLAP_CHARACTERS = 200  # a list's key can span two chunks of text


class _Word(Struct, gc=False):
    id: int
    form: str


class _Morpheme(Struct, gc=False):
    form: str
    label: str
    word_id: int


class _Arc(Struct, gc=False):
    word_id: int
    head: int
    label: str | None = None


class _TreeLayer(Struct):
    id: str | int | None = None
    form: str = ""
    words: list[_Word] | None = field(name="word", default=None)
    morphemes: list[_Morpheme] | None = field(name="morpheme", default=None)
    renamed_morphemes: list[_Morpheme] | None = field(name="MP", default=None)  # the key in newer releases
    arcs: list[_Arc] | None = field(name="DP", default=None)


class _Entity(Struct, gc=False):
    label: str
    begin: int
    end: int


class _EntityLayer(Struct):
    form: str
    id: str | int | None = None
    entities: list[_Entity] | None = field(name="NE", default=None)
    renamed_entities: list[_Entity] | None = field(name="ne", default=None)  # the key in some releases


class _Span(Struct, gc=False):
    end: int
    label: str = ""
    lemma: str = ""
    sense_id: int | str | None = None


class _Frame(Struct, gc=False):
    predicate: _Span
    arguments: list[_Span] | None = field(name="argument", default=None)


class _FrameLayer(Struct):
    form: str
    frames: list[_Frame] | None = field(name="SRL", default=None)


def _parse_sentence(record: Record) -> Sentence:
    layer = decode_record(record.text, _TreeLayer)
    input_words = layer.words or [_Word(word_id, form) for word_id, form in enumerate(layer.form.split(), 1)]
    if [word.id for word in input_words] != list(range(1, len(input_words) + 1)):
        raise RecordError("word-id", "word ids do not count up from 1")
    morphemes_by_word: dict[int, list[tuple[str, str]]] = {word.id: [] for word in input_words}
    try:
        for morpheme in layer.morphemes or layer.renamed_morphemes or ():
            morphemes_by_word[morpheme.word_id].append((morpheme.form, morpheme.label))
    except KeyError as error:
        raise RecordError("unknown-word", f"a morpheme of a word that does not exist: word_id {error}") from None
    arcs = {arc.word_id: arc for arc in layer.arcs or ()}
    if unknown_ids := arcs.keys() - morphemes_by_word.keys():
        raise RecordError("unknown-word", f"a dependency of a word that does not exist: word_id {min(unknown_ids)}")
    words = []
    for word in input_words:
        if arc := arcs.get(word.id):
            words.append(build_word(word.form, morphemes_by_word[word.id], max(arc.head, 0), arc.label))
        else:
            words.append(build_word(word.form, morphemes_by_word[word.id], None, None))
    check_words(words)
    return Sentence.create_with_metadata(words, str(layer.id or record.id), layer.form, record.comments)


def _parse_passage(record: Record, is_annotated: bool) -> Passage:
    layer = decode_record(record.text, _EntityLayer)
    passage = Passage(layer.form, None, str(layer.id or record.id))
    entities = layer.renamed_entities if layer.entities is None else layer.entities
    if is_annotated and entities is not None:
        spans = (Entity(entity.begin, entity.end, entity.label) for entity in entities)
        passage.entities = validate_entities(layer.form, spans)
    return passage


def _parse_propositions(record: Record) -> Propositions:
    sentence = _parse_sentence(record)
    layer = decode_record(record.text, _FrameLayer)
    if layer.frames is None:
        return Propositions(sentence)
    offsets = find_token_offsets([word.form for word in sentence.words], layer.form)
    if offsets is None:
        raise RecordError("text-mismatch", "the words do not match the sentence's form")
    word_starts = [start for start, _ in offsets] + [len(layer.form)]

    def find_head_word(span: _Span) -> int:
        """Return the one-based index of the last word of `span`."""
        return bisect_right(word_starts, span.end - 1)

    frames = []
    for frame in layer.frames:
        sense = format_sense(frame.predicate.lemma, frame.predicate.sense_id)
        arguments = tuple(Argument(find_head_word(span), span.label) for span in frame.arguments or ())
        frames.append(Frame(find_head_word(frame.predicate), sense, arguments))
    return validate_frames(sentence, frames)


def _score_sample(sample: str, options: ReadOptions) -> float:
    layout = detect_layout(sample)
    return float(layout is not None and layout.is_modu)


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    layout, texts = peek_layout(texts, DEFAULT_MODU_LAYOUT)
    if layout.is_raw_text and not options.accepts_text:
        raise NotACorpusError(f"{source.name}: expected annotated sentences, got a raw Modu corpus of plain text")
    other_kinds = [kind for kind in _RECORD_KINDS if kind not in layout.path.split(".")]
    other_list = re.compile(rf'"({"|".join(other_kinds)})"\s*:\s*\[\s*\{{' if other_kinds else "(?!)")
    rejects: dict[str, Reject] = {}

    def find_unread_lists() -> Iterator[str]:
        line = 1
        overlap = ""
        for text in texts:
            window = overlap + text
            for match in other_list.finditer(window):
                if match[1] not in rejects:
                    reason = f"only {layout.path} is read, not the {match[1]!r} lists; put them in a separate file"
                    match_line = line + window.count("\n", 0, match.start())
                    rejects[match[1]] = Reject(source.name, match_line, reason, "", "unread-list")
            overlap = window[-_KEY_OVERLAP_CHARACTERS:]
            line += window.count("\n") - overlap.count("\n")
            yield text

    yield from split_json_records(source, find_unread_lists(), "modu", layout)
    if rejects:
        yield RawChunk("", source.name, rejects=tuple(rejects.values()))


def _split_text_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    """Yield the paragraphs or utterances of a raw corpus as the rows of a table."""
    fields = None
    for chunk in _split_records(source, texts, options):
        if not chunk.format:
            yield chunk
            continue
        if fields is None:
            rows = list(decode_valid_rows(chunk.records))
            names = dict.fromkeys(chain.from_iterable(rows))
            fields = choose_fields(source.name, names, rows, replace(options, text_field=options.text_field or "form"))
        yield chunk._replace(format=MODU_TEXT, context=fields)


def _parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    return parse_layer(chunk, options, _parse_sentence, _parse_passage, _parse_propositions)


def _build_sentence_object(sentence: Sentence) -> dict[str, Any]:
    text = sentence.text
    forms = [word.form for word in sentence.words]
    offsets = find_token_offsets(forms, text)
    if offsets is None:
        text = " ".join(forms)
        offsets = find_token_offsets(forms, text) or []
    words = []
    morphemes: list[dict[str, Any]] = []
    arcs = []
    dependents_by_head: dict[int, list[int]] = {}
    for word_id, (word, (begin, end)) in enumerate(zip(sentence.words, offsets, strict=True), 1):
        words.append({"id": word_id, "form": word.form, "begin": begin, "end": end})
        if word.xpos != EMPTY:
            for position, (form, tag) in enumerate(pair_morphemes(word.form, word.full_lemma, word.xpos), 1):
                morphemes.append(
                    {"id": len(morphemes) + 1, "form": form, "label": tag, "word_id": word_id, "position": position}
                )
        if word.head is not None:
            dependents_by_head.setdefault(word.head, []).append(word_id)
            arcs.append(
                {
                    "word_id": word_id,
                    "word_form": word.form,
                    "head": word.head or -1,
                    "label": word.deprel,
                    "dependent": dependents_by_head.setdefault(word_id, []),  # later words append to this list
                }
            )
    return {"id": sentence.id, "form": text, "word": words, "morpheme": morphemes, "DP": arcs}


def _format_sentence(sentence: Sentence) -> str:
    """Return one line: the id of the document that `sentence` starts, if it starts one, then a tab and the sentence."""
    document_id = b""
    if starts_document(sentence.comments):
        document_id = msgspec.json.encode(get_comment_value(sentence.comments, "newdoc id") or None)
    return f"{document_id.decode()}\t{msgspec.json.encode(_build_sentence_object(sentence)).decode()}\n"


class _ModuWriter(SentenceWriter):
    """A writer of one JSON object, with a sentence on each line. A `# newdoc` comment starts a document."""

    def __init__(self) -> None:
        super().__init__("modu", _format_sentence, b'{"document": [', needs_ids=True)
        self._document_count = 0

    def finalize_chunk(self, chunk: EncodedChunk) -> bytes:
        segments = []
        for line in chunk.data.split(b"\n")[:-1]:
            document_id, _, sentence = line.partition(b"\t")
            segments.append(self._start_document(document_id) if document_id or not self._document_count else b",\n")
            segments.append(sentence)
        return b"".join(segments)

    def _start_document(self, document_id: bytes) -> bytes:
        previous_end = b"\n]}," if self._document_count else b""
        self._document_count += 1
        if document_id in (b"", b"null"):
            document_id = b'"document-%d"' % self._document_count
        return b'%b\n{"id": %b, "sentence": [\n' % (previous_end, document_id)

    def create_footer(self) -> bytes:
        return b"\n]}\n]}\n" if self._document_count else b"]}\n"


FORMATS = (
    Format(
        "modu",
        ".json",
        signature=_score_sample,
        split_records=_split_records,
        parse_chunk=_parse_chunk,
        create_writer=lambda layer: _ModuWriter(),
        create_joiner=partial(LayerJoiner, split_records=_split_records),
    ),
    Format(MODU_TEXT, ".json", split_records=_split_text_records, parse_chunk=parse_rows),
)
