"""Phrase-structure files, in Sejong's style or Penn's. `converters` turns each record into a dependency tree."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, groupby
from operator import itemgetter

import numpy as np

from gumun.converters.phrase_structure import TREE_START, hide_text_brackets
from gumun.converters.quotations import group_quotations, may_belong_to_group
from gumun.converters.sejong import ConversionOptions, convert_record
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import Sentence
from gumun.document.word_table import WordTable
from gumun.errors import RecordError, Reject
from gumun.formats.base import Format, RawChunk, ReadOptions, Record, create_chunks
from gumun.io.chunking import LAST_LINE_END, check_record_length, split_at_record_boundaries
from gumun.io.sources import Source
from gumun.korean.tagsets import SEJONG_TAGS

# A segment is a line and the blank and indented lines after it.
_SEGMENT = re.compile(r".*\n?(?:(?:[ \t]+(?![ \t;<]).*)?\n|[ \t]+(?![ \t;<]).*)*")
_MARKUP = re.compile(r"\s*(?:<(?!/[A-Z]{2}\b)[!/?A-Za-z]|\]>)")  # not the morpheme </SS
# A line with no text besides tags. `]>` ends a document type declaration.
_ONLY_MARKUP = re.compile(r"\s*(?:\]>\s*)?(?:<[!/?A-Za-z][^<>]*+(?:>\s*+|$))*+")
_HEADER = re.compile(r"<teiHeader.*?(?:</teiHeader>|<body>|\Z)", re.DOTALL)
# A label that is followed by another label, or by a morpheme and its tag.
_CONSTITUENT = re.compile(r"\(\s*[A-Z][^\s()]*\s+(?:\([-A-Z][^\sa-z()]*\s|\S{1,40}?/([A-Z]+)\b)")
_TREE_LINE = re.compile(r"\s*(?:\([-A-Z][^\sa-z()]*(?:\s|$)|\(\s*(?:\(|$)|\)|\+ ?\S+/[A-Z])|.*/[A-Z]{2,3}\)")
_MAX_SCORED_LINES = 400
_MAX_PENDING_RECORDS = 1000  # consecutive records with quotation markers or placeholders that stay in one chunk


def score_sample(sample: str, options: ReadOptions) -> float:
    """Return the fraction of lines that are sentence lines, tree lines or markup, if there is any tree."""
    if "(" not in sample and "<teiHeader>" not in sample:
        return 0.0
    body, header_count = _HEADER.subn("", sample)
    if header_count:
        return 1.0
    has_sentence_line = bool(re.match(r"\s*;.*\s+\(", body))
    tags = (match[1] for match in _CONSTITUENT.finditer(body))
    if not has_sentence_line and not any(tag is None or tag in SEJONG_TAGS for tag in tags):
        return 0.0
    lines = [line for line in body.split("\n", _MAX_SCORED_LINES)[:_MAX_SCORED_LINES] if line.strip()]
    lines = [line for line in lines if not _MARKUP.match(line)]
    fitting_count = sum(line.lstrip().startswith(";") or bool(_TREE_LINE.match(line)) for line in lines)
    return fitting_count / max(1, len(lines))


@dataclass
class _PartialRecord:
    """A record whose last line has not been read yet. With `is_stray`, it is text that belongs to no record."""

    line: int
    sentence: str = ""
    tree_segments: list[str] = field(default_factory=list)
    is_stray: bool = False
    character_count: int = 0
    _depth: int = 0
    _scanned_count: int = 0

    @property
    def text(self) -> str:
        return (self.sentence + "".join(self.tree_segments)).strip("\n") + "\n"

    def is_closed(self) -> bool:
        """Return whether the record has a tree in which every bracket is closed."""
        text = hide_text_brackets("".join(self.tree_segments[self._scanned_count :]))
        self._depth += text.count("(") - text.count(")")
        self._scanned_count = len(self.tree_segments)
        return bool(self.tree_segments) and self._depth <= 0

    def accepts_segment(self, segment: str) -> bool:
        if segment.lstrip().startswith(";") or _MARKUP.match(segment):
            return False
        if self.is_stray:
            return not TREE_START.match(segment) and not self.tree_segments[-1].endswith("\n\n")
        if not self.tree_segments or segment[0].isspace():
            return True
        return not self.is_closed() and bool(self.sentence or not TREE_START.match(segment))

    def append_segment(self, segment: str) -> None:
        self.character_count += len(segment)
        if self.tree_segments or self.is_stray or TREE_START.match(segment) or "/" in segment:
            self.tree_segments.append(segment)
        elif segment.strip():
            self.sentence += segment  # the sentence line was wrapped


class _RecordSplitter:
    """Assigns every segment outside the SGML header and markup to a record.

    With `marks_documents`, the first record of the file, and the first after each header, has a `newdoc` comment.
    """

    def __init__(self, source: Source, marks_documents: bool) -> None:
        self._source = source
        self._marks_documents = marks_documents
        self._is_document_start = True
        self._is_in_header = False
        self._record_count = 0
        self._current: _PartialRecord | None = None
        self._records: list[Record] = []

    def split_text(self, line_number: int, text: str) -> list[Record]:
        """Return the records that end in `text`, which starts at `line_number` and consists of whole lines."""
        for segment in filter(None, _SEGMENT.findall(text)):
            if self._current and not self._current.accepts_segment(segment):
                self._finish_record()
            if self._current:
                self._current.append_segment(segment)
                check_record_length(self._source.name, self._current.line, self._current.character_count)
            else:
                self._start_record(line_number, segment)
            line_number += segment.count("\n")
        # On a pipe, the next record may not arrive until this one has been written.
        if self._current and self._current.sentence and self._source.size is None and self._current.is_closed():
            self._finish_record()
        return self._take_records()

    def finish(self) -> list[Record]:
        self._is_in_header = False
        self._finish_record()
        return self._take_records()

    def _take_records(self) -> list[Record]:
        records = self._records
        self._records = []
        return records

    def _start_record(self, line_number: int, segment: str) -> None:
        first_line, _, other_lines = segment.partition("\n")
        if first_line.lstrip(" \t").startswith(";"):
            self._current = _PartialRecord(line_number, first_line + "\n")
            self._current.append_segment(other_lines)
            return
        if TREE_START.match(segment):
            self._current = _PartialRecord(line_number + segment[: segment.index("(")].count("\n"))
            self._current.append_segment(segment)
            return

        was_in_header = self._is_in_header
        if "<teiHeader" in segment:
            self._is_document_start = True
        if "<body" in segment or "</teiHeader" in segment:
            self._is_in_header = False
        elif "<teiHeader" in segment:
            self._is_in_header = True
        if not was_in_header and not self._is_in_header and not _ONLY_MARKUP.fullmatch(first_line):
            self._current = _PartialRecord(line_number, is_stray=True)
            if not TREE_START.match(other_lines):
                self._current.append_segment(segment)
                return
            self._current.append_segment(first_line)
            self._finish_record()
        if content := other_lines.lstrip():
            # Indented lines after a blank line or markup.
            start = other_lines.rfind("\n", 0, len(other_lines) - len(content)) + 1
            if not self._is_in_header or TREE_START.match(content):
                self._start_record(line_number + 1 + other_lines.count("\n", 0, start), other_lines[start:])

    def _finish_record(self) -> None:
        record = self._current
        self._current = None
        if record is None or (self._is_in_header and not (record.sentence and record.tree_segments)):
            return
        self._is_in_header = False
        if record.is_stray:
            self._records.append(Record(record.text, record.line, ""))
            return
        self._record_count += 1
        record_id = f"{self._source.label}-{self._record_count}"
        comments: tuple[str, ...] = ()
        if self._marks_documents and self._is_document_start:
            document_id = self._source.label if self._record_count == 1 else record_id
            comments = (unicodedata.normalize("NFC", f"# newdoc id = {document_id}"),)
        self._is_document_start = False
        self._records.append(Record(record.text, record.line, record_id, comments))


def _iterate_record_lists(source: Source, texts: Iterable[str], marks_documents: bool) -> Iterator[list[Record]]:
    splitter = _RecordSplitter(source, marks_documents)
    for line_number, text in split_at_record_boundaries(source.name, texts, LAST_LINE_END):
        yield splitter.split_text(line_number, text)
    yield splitter.finish()


def _align_to_quotation_groups(record_lists: Iterable[list[Record]]) -> Iterator[list[Record]]:
    """Move the boundaries between `record_lists`, so that none separates a quotation from its placeholder."""
    pending: list[Record] = []
    for records in record_lists:
        pending += records
        end = len(pending)
        while end and may_belong_to_group(pending[end - 1].text):
            end -= 1
        if len(pending) - end > _MAX_PENDING_RECORDS:
            end = len(pending)
        yield pending[:end]
        pending = pending[end:]
    yield pending


def split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    """Yield chunks of records. Text that belongs to no record becomes one with no id, which is then rejected."""
    record_lists = _iterate_record_lists(source, texts, marks_documents=options.conversion is not None)
    if options.conversion and options.conversion.quotations == "inline":
        record_lists = _align_to_quotation_groups(record_lists)
    return create_chunks(source, record_lists)


def _convert_quotation_groups(
    records: Sequence[Record], conversion: ConversionOptions
) -> dict[Record, Sentence | None]:
    """Return the sentence of each record whose quotations can be inlined, and None for each record that it absorbs."""
    results: dict[Record, Sentence | None] = {}
    document_numbers = accumulate(bool(record.comments) for record in records)
    for _, pairs in groupby(zip(document_numbers, records, strict=True), itemgetter(0)):
        document = [record for _, record in pairs]
        for group in group_quotations([record.text for record in document]):
            if group.quotations:
                record = document[group.record_index]
                with suppress(RecordError):  # the records are then converted or rejected separately
                    sentence = convert_record(record.text, record.id, conversion, group.quotations)
                    results.update((document[index], None) for index in group.list_indices())
                    results[record] = sentence
    return results


def parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    conversion = options.conversion or _get_default_conversion()
    inlined = _convert_quotation_groups(chunk.records, conversion) if conversion.quotations == "inline" else {}
    sentences = []
    line_numbers = []
    rejects = list(chunk.rejects)
    document_comments: tuple[str, ...] = ()  # they pass to the first sentence of the document that is not rejected
    for record in chunk.records:
        document_comments = record.comments or document_comments
        try:
            sentence = inlined[record] if inlined and record in inlined else _convert_record(record, conversion)
        except RecordError as error:
            rejects.append(Reject(chunk.path, record.line, error.message, record.text, error.code))
            continue
        if sentence:
            sentence.comments[:0] = document_comments
            document_comments = ()
            sentences.append(sentence)
            line_numbers.append(record.line)
    words = WordTable.from_sentences(sentences, chunk.path, np.array(line_numbers, np.int64))
    return DocumentBatch(chunk.path, chunk.format, words=words, rejects=tuple(rejects))


def _convert_record(record: Record, conversion: ConversionOptions) -> Sentence:
    if not record.id:
        first_line = record.text.strip().partition("\n")[0]
        raise RecordError("stray-text", f"expected a sentence line (`; ...`) or a tree, got {first_line[:40]!r}")
    return convert_record(record.text, record.id, conversion)


_get_default_conversion = cache(ConversionOptions)
FORMAT = Format(
    "sejong",
    ".txt",
    signature=score_sample,
    split_records=split_records,
    parse_chunk=parse_chunk,
    applies_conversion=True,
)
