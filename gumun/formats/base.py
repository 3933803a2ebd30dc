"""The interface that every corpus format implements."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import IO, Any, NamedTuple, Protocol

import numpy as np

from gumun.converters.sejong import ConversionOptions
from gumun.document.batch import DocumentBatch
from gumun.document.entities import Passage
from gumun.document.frames import Propositions
from gumun.document.layers import Layer
from gumun.document.sentence import Sentence
from gumun.document.word_table import WordTable
from gumun.errors import RecordError, Reject
from gumun.io.byte_ranges import ByteRange
from gumun.io.chunking import LAST_BLANK_LINE, LAST_LINE_END, split_at_record_boundaries
from gumun.io.sources import Source

# A writer emits `format_number_placeholder(n)` for a chunk's nth sentence number, and `write_chunks` adds the offset.
# The delimiters are Unicode noncharacters, which JSON does not escape.
NUMBER_PLACEHOLDER = re.compile("\ufdd0\ufdef([0-9]+)\ufdef\ufdd0".encode())
# The size of a chunk of text that a model annotates, so that a short input also uses every core.
MAX_TEXT_CHUNK_CHARACTERS = 100_000
_PARAGRAPH = re.compile(r"(?:^[^\S\n]*+\S.*\n?)+", re.MULTILINE)


@dataclass(frozen=True)
class ReadOptions:
    """What the caller reads a corpus for. It is sent to worker processes.

    Attributes:
        format: The name of the input format, or None to detect it.
        layer: The layer that the caller uses: TREES, ENTITIES or FRAMES. It selects what a format with several layers
            reads, and breaks ties in detection.
        is_annotated: Whether the input must already have `layer`, as training data and gold data do.
        accepts_text: Whether plain text is valid input.
        conversion: How phrase-structure trees and labels are converted. If it is None, brackets take the default
            conversion, and CoNLL-U passes through unchanged.
        word_paths: CoNLL-U files with the words that a Universal Propositions file omits.
        line_breaks: Which line breaks in running text end a sentence: one of `registry.LINE_BREAK_MODES`.
        text_field: The field of a table that has the text. If it is set, the input is a table.
        id_field: The field of a table that has the ids of its documents.
    """

    format: str | None = None
    layer: Layer = Layer.TREES
    is_annotated: bool = False
    accepts_text: bool = False
    conversion: ConversionOptions | None = None
    word_paths: tuple[str, ...] = ()
    line_breaks: str = "auto"
    text_field: str | None = None
    id_field: str | None = None


class Record(NamedTuple):
    """One unparsed sentence or document. `id` applies if the record has none of its own."""

    text: str
    line: int
    id: str
    comments: tuple[str, ...] = ()
    offset: int = 0  # in plain text, the number of code points before it


class IdOffset(NamedTuple):
    """From `line` on, default sentence ids are `label` and a number that counts up from `previous_count`."""

    line: int
    label: str
    previous_count: int


class RawChunk(NamedTuple):
    """Whole records of one input, not yet parsed. It can be parsed in any process, independently of other chunks.

    A columnar format fills `data` and `first_line`; any other fills `records`. A job concatenates the chunks of small
    files that have the same `context`, and shifts their line numbers, so no parser may depend on a line's number.

    Attributes:
        label: The name of the input within sentence ids.
        context: What the format needs from earlier in the file, such as the column names in a header.
        id_offsets: What a columnar format needs for default sentence ids, with one entry for each input.
        byte_range: Where `data` is in its file, if it was split off without being decoded.
    """

    format: str
    path: str
    label: str = ""
    data: bytes = b""
    first_line: int = 1
    records: Sequence[Record] = ()
    context: Any = None
    rejects: tuple[Reject, ...] = ()
    id_offsets: tuple[IdOffset, ...] = ()
    byte_range: ByteRange | None = None

    @property
    def size(self) -> int:
        """The number of bytes in `data`, plus the number of characters in `records`."""
        return len(self.data) + sum(len(record.text) for record in self.records)

    def compute_digest(self) -> str:
        """Return a SHA-256 digest of every field but `byte_range`, in hexadecimal."""
        digest = hashlib.sha256(self.data)
        digest.update("\0".join(record.text for record in self.records).encode(errors="surrogatepass"))
        record_metadata = [record[1:] for record in self.records]
        metadata = self._replace(data=b"", records=(), byte_range=None)
        digest.update(repr((metadata, len(self.data), record_metadata)).encode())
        return digest.hexdigest()


class EncodedChunk(NamedTuple):
    """A serialized batch. Every field but `data` is JSON-serializable, so that the chunk cache can store it.

    Attributes:
        format: The name of the output format.
        sentence_count: The number of sentences or passages in `data`.
        rejects: All rejects of the batch, including sentences that the format cannot represent.
        context: What `Writer.finalize_chunk` needs besides `data`.
        sentence_id_prefix: The prefix of the ids that the number placeholders in `data` complete, if any.
        numbered_count: The number of ids with that prefix that the chunk uses, including those of rejects.
    """

    data: bytes
    format: str
    sentence_count: int = 0
    rejects: tuple[Reject, ...] = ()
    context: Any = None
    sentence_id_prefix: str = ""
    numbered_count: int = 0


class Writer:
    """The serializer of one output file: `header`, then each finalized chunk in order, then `create_footer()`."""

    header = b""

    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        """Serialize `batch`. This uses no state, so it can run in any process, on another instance."""
        raise NotImplementedError

    def finalize_chunk(self, chunk: EncodedChunk) -> bytes:
        """Return the bytes to write, with whatever depends on earlier chunks, such as separators."""
        return chunk.data

    def create_footer(self) -> bytes:
        return b""

    def write_footer(self, stream: IO[bytes]) -> None:
        """Complete the output. A writer overrides this if the remainder is too large for `create_footer`."""
        stream.write(self.create_footer())


class SentenceWriter(Writer):
    """A writer that serializes one sentence at a time.

    Args:
        format_name: The name of the output format.
        format_sentence: Raises `RecordError` for a sentence that the format cannot represent.
        header: The start of the file.
        needs_ids: Whether a sentence without an id takes its position in the output as one.
        needs_heads: Whether a sentence is rejected if a HEAD is neither a number nor empty.
    """

    def __init__(
        self,
        format_name: str,
        format_sentence: Callable[[Sentence], str],
        header: bytes = b"",
        needs_ids: bool = False,
        needs_heads: bool = True,
    ) -> None:
        self.header = header
        self._format_name = format_name
        self._format_sentence = format_sentence
        self._needs_ids = needs_ids
        self._needs_heads = needs_heads

    def format_sentences(self, batch: DocumentBatch) -> tuple[list[str], list[Reject]]:
        """Return the text of each sentence that can be written, and all the batch's rejects."""
        words = batch.get_words()
        has_invalid_head = (words.has_invalid_head & self._needs_heads).tolist()
        texts: list[str] = []
        rejects = batch.all_rejects
        for index, sentence in words.iterate_sentences():
            if self._needs_ids and not sentence.id:
                sentence.comments.insert(0, f"# sent_id = {format_number_placeholder(len(texts) + 1)}")
            try:
                if has_invalid_head[index]:
                    raise RecordError("invalid-head", "a HEAD is not a number")
                texts.append(self._format_sentence(sentence))
            except RecordError as error:
                rejects.append(words.create_reject(index, error.code, error.message))
        return texts, rejects

    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        texts, rejects = self.format_sentences(batch)
        return EncodedChunk("".join(texts).encode(), self._format_name, len(texts), tuple(rejects))


class SourceJoiner(Protocol):
    """Merges files of one format that hold different layers of the same sentences."""

    @property
    def consumed_sources(self) -> Collection[Source]:
        """The sources that the joiner reads by itself, and that the reader therefore skips."""

    def join_chunk(self, chunk: RawChunk) -> RawChunk:
        """Return `chunk` with the layers that the consumed sources have for its records."""

    def finish(self) -> Iterator[RawChunk]:
        """Yield the records of the consumed sources that were not joined to any other."""


@dataclass(frozen=True)
class Format:
    """A corpus format. Its entry in `registry.FORMAT_ENTRIES` lists the layers that it holds.

    Attributes:
        signature: Returns how well a sample from the start of a file fits the format, from 0 to 1: the fraction of
            the sample that is well-formed. It is None for a format that is never detected.
        split_records: Splits decoded text into chunks. The same input must always give the same chunks.
        parse_chunk: Parses one chunk.
        create_writer: It is None for a format that is only read.
        create_joiner: Receives all the regular files of the format, if there are several, before any is read.
        applies_conversion: Whether `parse_chunk` applies `ReadOptions.conversion` itself.
        translates_newlines: Whether `split_records` receives text with LF line endings, instead of the file's own.
        is_binary: Whether `split_records` reads the source's bytes itself, and receives no text.
    """

    name: str
    suffix: str
    _: KW_ONLY
    signature: Callable[[str, ReadOptions], float] | None = None
    split_records: Callable[[Source, Iterable[str], ReadOptions], Iterator[RawChunk]]
    parse_chunk: Callable[[RawChunk, ReadOptions], DocumentBatch]
    create_writer: Callable[[Layer], Writer] | None = None
    create_joiner: Callable[[Sequence[Source], ReadOptions], SourceJoiner | None] | None = None
    applies_conversion: bool = False
    translates_newlines: bool = True
    is_binary: bool = False


def format_number_placeholder(number: int) -> str:
    return f"\ufdd0\ufdef{number}\ufdef\ufdd0"


def split_lines(source: Source, texts: Iterable[str]) -> Iterator[list[Record]]:
    """Yield the non-blank lines of each chunk of text, as records."""
    record_count = 0
    for first_line, text in split_at_record_boundaries(source.name, texts, LAST_LINE_END):
        records = []
        for line_number, line in enumerate(text.split("\n"), first_line):
            if line.strip():
                record_count += 1
                records.append(Record(line, line_number, f"{source.label}-{record_count}"))
        if records:
            yield records


def split_paragraphs(source: Source, texts: Iterable[str]) -> Iterator[list[Record]]:
    """Yield the records of each chunk of a text in which blank lines separate records."""
    record_count = 0
    for line_number, text in split_at_record_boundaries(source.name, texts, LAST_BLANK_LINE):
        records = []
        previous_start = 0
        for match in _PARAGRAPH.finditer(text):
            line_number += text.count("\n", previous_start, match.start())
            previous_start = match.start()
            record_count += 1
            records.append(Record(match[0].rstrip("\n"), line_number, f"{source.label}-{record_count}"))
        if records:
            yield records


def create_chunks(
    source: Source, record_lists: Iterable[list[Record]], context: Any = None, max_characters: int | None = None
) -> Iterator[RawChunk]:
    """Yield each list of records as a chunk, or as several that each end once they exceed `max_characters`."""
    template = RawChunk(source.format or "", source.name, source.label, context=context)
    for records in record_lists:
        start = 0
        if max_characters is not None:
            character_count = 0
            for end, record in enumerate(records, 1):
                character_count += len(record.text)
                if character_count > max_characters:
                    yield template._replace(records=records[start:end])
                    start = end
                    character_count = 0
        if start < len(records):
            yield template._replace(records=records[start:])


def parse_records[T](chunk: RawChunk, parse_record: Callable[[Record], T]) -> tuple[list[T], list[int], list[Reject]]:
    """Return the result and the line number of each valid record, and a reject for each other one."""
    results = []
    line_numbers = []
    rejects = list(chunk.rejects)
    for record in chunk.records:
        try:
            results.append(parse_record(record))
            line_numbers.append(record.line)
        except RecordError as error:
            rejects.append(Reject(chunk.path, record.line, error.message, record.text, error.code))
    return results, line_numbers, rejects


def parse_sentences(chunk: RawChunk, parse_record: Callable[[Record], Sentence]) -> DocumentBatch:
    sentences, line_numbers, rejects = parse_records(chunk, parse_record)
    words = WordTable.from_sentences(sentences, chunk.path, np.array(line_numbers, np.int64))
    return DocumentBatch(chunk.path, chunk.format, words=words, rejects=tuple(rejects))


def parse_passages(chunk: RawChunk, parse_record: Callable[[Record], Passage]) -> DocumentBatch:
    passages, line_numbers, rejects = parse_records(chunk, parse_record)
    for passage, line_number in zip(passages, line_numbers, strict=True):
        passage.line = line_number
    return DocumentBatch(chunk.path, chunk.format, passages, rejects=tuple(rejects))


def parse_propositions(chunk: RawChunk, parse_record: Callable[[Record], Propositions]) -> DocumentBatch:
    items, line_numbers, rejects = parse_records(chunk, parse_record)
    for item, line_number in zip(items, line_numbers, strict=True):
        item.line = line_number
    return replace(DocumentBatch.from_propositions(items, chunk.path), format=chunk.format, rejects=tuple(rejects))


def parse_layer(
    chunk: RawChunk,
    options: ReadOptions,
    parse_sentence: Callable[[Record], Sentence],
    parse_passage: Callable[[Record, bool], Passage],
    parse_frames: Callable[[Record], Propositions],
) -> DocumentBatch:
    """Parse `chunk` with the function for `options.layer`. `parse_passage` also receives `options.is_annotated`."""
    if options.layer == Layer.ENTITIES:
        return parse_passages(chunk, lambda record: parse_passage(record, options.is_annotated))
    if options.layer == Layer.FRAMES:
        return parse_propositions(chunk, parse_frames)
    return parse_sentences(chunk, parse_sentence)
