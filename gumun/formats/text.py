"""Plain text. In `lines`, each non-blank line is a passage and one sentence.

In `text`, a passage has any number of sentences. It is a line, with those that `ReadOptions.line_breaks` joins to it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Passage
from gumun.document.layers import Layer
from gumun.formats.base import (
    MAX_TEXT_CHUNK_CHARACTERS,
    Format,
    RawChunk,
    ReadOptions,
    Record,
    SentenceWriter,
    Writer,
    create_chunks,
)
from gumun.formats.registry import PLAIN_TEXT
from gumun.io.byte_ranges import is_large_job_input
from gumun.io.chunking import LAST_LINE_END, split_at_record_boundaries
from gumun.io.sources import Source
from gumun.korean.character_classes import BLANK_LINE, ZERO_WIDTH_CHARACTERS
from gumun.korean.line_breaks import can_continue, ends_with_terminator, find_joined_lines

_LINE = re.compile(r".*\n|.+")
# A passage of joined lines ends at the first line that ends a sentence after the soft limit, or else at the hard one.
_SOFT_PASSAGE_LIMIT = MAX_TEXT_CHUNK_CHARACTERS
_HARD_PASSAGE_LIMIT = 4 * MAX_TEXT_CHUNK_CHARACTERS
# The `context` of a chunk whose records are sections: runs of whole passages, which `parse_chunk` splits. The id of
# a section is that of the line before it.
_SECTIONS = "sections"
_BOUNDARY_WINDOWS = [re.compile(rf"(?:.*\n){{2,{line_count}}}") for line_count in (8, 256)]
_BREAK_BEFORE_BLANK_LINE = re.compile(rf"\n(?=(?:[^\S\n]|[{ZERO_WIDTH_CHARACTERS}])*+\n)")


def _split_lines(
    label: str, numbered_texts: Iterable[tuple[int, str]], record_count: int = 0, offset: int = 0
) -> Iterator[list[Record]]:
    """Yield each non-blank line with its line break, preceded by the blank lines before it."""
    blank_lines = []
    for first_line, text in numbered_texts:
        records = []
        for line_number, line in enumerate(_LINE.findall(text), first_line):
            if BLANK_LINE.fullmatch(line):
                blank_lines.append(line)
                continue
            record_count += 1
            records.append(Record("".join([*blank_lines, line]), line_number, f"{label}-{record_count}", (), offset))
            offset += len(records[-1].text)
            blank_lines.clear()
        yield records


def _merge_records(records: list[Record]) -> Record:
    return records[0] if len(records) == 1 else records[0]._replace(text="".join(record.text for record in records))


def _join_lines(source: Source, line_lists: Iterable[list[Record]], line_breaks: str) -> Iterator[list[Record]]:
    """Yield one record for each passage. A line that could continue waits for the next, unless `source` is idle."""
    pending: list[Record] = []
    pending_length = 0
    for lines in line_lists:
        decisions = find_joined_lines([line.text for line in (*pending[-1:], *lines)], line_breaks)
        passages = []
        for line, is_joined in zip(lines, decisions if pending else [False, *decisions], strict=False):
            if pending and not (is_joined and _can_extend(pending[-1], pending_length, line)):
                passages.append(_merge_records(pending))
                pending = []
                pending_length = 0
            pending.append(line)
            pending_length += len(line.text)
        if pending and (source.is_idle or not can_continue(pending[-1].text, line_breaks)):
            passages.append(_merge_records(pending))
            pending = []
            pending_length = 0
        yield passages
    if pending:
        yield [_merge_records(pending)]


def _can_extend(last_line: Record, passage_length: int, next_line: Record) -> bool:
    if next_line.line > last_line.line + 1 or passage_length > _HARD_PASSAGE_LIMIT:
        return False
    return passage_length <= _SOFT_PASSAGE_LIMIT or not ends_with_terminator(last_line.text)


def _merge_single_records(record_lists: Iterable[list[Record]]) -> Iterator[list[Record]]:
    """Append each list of one record to the previous list, so that a file's last line is not a chunk of its own."""
    previous: list[Record] = []
    for records in record_lists:
        if len(records) == 1 and len(records[0].text) < MAX_TEXT_CHUNK_CHARACTERS:
            previous += records
        else:
            yield previous
            previous = records
    yield previous


def _get_line_breaks(format: str | None, options: ReadOptions) -> str:
    # The entity formats have one record for each line.
    return options.line_breaks if format == PLAIN_TEXT and options.layer != Layer.ENTITIES else "split"


def _split_section(section: Record, line_breaks: str) -> list[Record]:
    """Return a record for each passage of `section`."""
    label, _, record_count = section.id.rpartition("-")
    line_lists = _split_lines(label, [(section.line, section.text)], int(record_count), section.offset)
    return list(chain.from_iterable(_join_lines(Source("", ""), line_lists, line_breaks)))


def _find_section_end(text: str, start: int, line_breaks: str) -> int | None:
    """Return the end of a passage a chunk's length after `start`, where one starts, or None if more text is needed."""
    window_start = text.find("\n", start + MAX_TEXT_CHUNK_CHARACTERS) + 1
    if not window_start:
        return None
    for pattern in _BOUNDARY_WINDOWS:
        if window := pattern.match(text, window_start):
            passages = _split_section(Record(window[0], 1, "-0", (), window_start), line_breaks)
            if len(passages) > 1 and len(passages[0].text) <= _SOFT_PASSAGE_LIMIT:
                return passages[1].offset
    # A passage's length decides where it ends, and only a scan from a known boundary finds that.
    passages = _split_section(Record(text[start:], 1, "-0", (), start), line_breaks)
    boundaries = [passage.offset for passage in passages[1:]]
    return next((boundary for boundary in boundaries if boundary >= window_start), max(boundaries, default=None))


def _split_into_sections(source: Source, texts: Iterable[str], line_breaks: str) -> Iterator[list[Record]]:
    """Yield a section for each chunk. Usually only the lines around its end are examined."""
    line_number = 1
    record_count = 0
    offset = 0
    pending_text = ""
    for _, text in split_at_record_boundaries(source.name, texts, LAST_LINE_END):
        pending_text += text
        start = 0
        while end := _find_section_end(pending_text, start, line_breaks):
            section = pending_text[start:end]
            yield [Record(section, line_number, f"{source.label}-{record_count}", (), offset)]
            line_count = section.count("\n")
            line_number += line_count
            record_count += line_count - len(_BREAK_BEFORE_BLANK_LINE.findall("\n" + section))
            offset += len(section)
            start = end
        pending_text = pending_text[start:]
    if not BLANK_LINE.fullmatch(pending_text):
        yield [Record(pending_text, line_number, f"{source.label}-{record_count}", (), offset)]


def split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    line_breaks = _get_line_breaks(source.format, options)
    if is_large_job_input(source):
        return create_chunks(source, _split_into_sections(source, texts, line_breaks), _SECTIONS)
    record_lists = _split_lines(source.label, split_at_record_boundaries(source.name, texts, LAST_LINE_END))
    if line_breaks != "split":
        record_lists = _join_lines(source, record_lists, line_breaks)
        if source.is_file:
            record_lists = _merge_single_records(record_lists)
    return create_chunks(source, record_lists, max_characters=MAX_TEXT_CHUNK_CHARACTERS)


def read_string(text: str, line_breaks: str) -> Iterator[DocumentBatch]:
    """Yield the batches that a file in the format `text` would give if it had the content `text`."""
    source = Source("", "")
    record_lists = _join_lines(source, _split_lines("", [(1, text)]), line_breaks)
    for chunk in create_chunks(source, record_lists, max_characters=MAX_TEXT_CHUNK_CHARACTERS):
        yield DocumentBatch(
            format=PLAIN_TEXT, passages=list(map(_parse_record, chunk.records)), line_breaks=line_breaks
        )


def _parse_record(record: Record) -> Passage:
    blank_prefix = BLANK_LINE.match(record.text)
    start = record.text.rfind("\n", 0, blank_prefix.end() if blank_prefix else 0) + 1
    end = len(record.text.removesuffix("\n"))
    return Passage(
        record.text[start:end],
        id=record.id,
        line=record.line,
        space_before=record.text[:start],
        space_after=record.text[end:],
        offset=record.offset + start,
    )


def parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    records = chunk.records
    if chunk.context == _SECTIONS:
        line_breaks = _get_line_breaks(chunk.format, options)
        records = [record for section in records for record in _split_section(section, line_breaks)]
    passages = list(map(_parse_record, records))
    return DocumentBatch(chunk.path, chunk.format, passages, sentence_id_prefix=chunk.label)


def create_writer(layer: Layer) -> Writer:
    return SentenceWriter("text", lambda sentence: f"{sentence.text}\n", needs_heads=False)


FORMATS = (
    Format("text", ".txt", split_records=split_records, parse_chunk=parse_chunk, create_writer=create_writer),
    Format("lines", ".txt", split_records=split_records, parse_chunk=parse_chunk),
)
