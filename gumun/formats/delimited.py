"""CSV and TSV tables with a header row. Each row is a document, and each of its cells is a string."""

import csv
import io
import logging
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

import msgspec

from gumun.errors import NotACorpusError, Reject
from gumun.formats.base import MAX_TEXT_CHUNK_CHARACTERS, Format, RawChunk, ReadOptions, Record
from gumun.formats.table_rows import MAX_SAMPLE_ROWS, choose_fields, find_field, parse_rows
from gumun.io.chunking import MAX_RECORD_CHARACTERS, check_record_length
from gumun.io.sources import Source, strip_compression_suffix

logger = logging.getLogger(__name__)

_DELIMITERS = {"tsv": ("\t",), "csv": (",", ";", "\t", "|")}  # by format; an earlier one wins a tie
_DETECTED_DELIMITERS = {"\t": "tsv", ",": "csv", ";": "csv"}
_MIN_TABLE_ROW_FRACTION = 0.9
_MIN_EXPECTED_ROW_FRACTION = 0.5  # in a file that is named as a table
_MAX_TITLE_ROWS = 20
_SAMPLE_CHARACTERS = 1 << 16
_COLUMN_NAME = re.compile(r"(?:[^\W\d][\w-]*(?:[ .:][\w-]+){0,2})?")
# A date, a decimal, a long number or a sentence. A short integer can be a column's name, such as a year.
_DATA_CELL = re.compile(r"\d[\d.,:/ -]{4,}|\d+\.\d+|(?:\S+\s+){5}.*|.*[가-힣][.!~]+", re.DOTALL)


class _Row(NamedTuple):
    line: int
    cells: list[str]
    text: str


class _Layout(NamedTuple):
    delimiter: str
    header: _Row
    title_rows: list[_Row]
    sample_rows: list[_Row]


class _RowReader:
    """Splits text into rows. In a row whose quoting is invalid, such as `"좋다"고 했다`, quotation marks are text.

    `delimiter` is one character, followed by a space if the spaces after it are not part of a cell.
    """

    def __init__(self, name: str, texts: Iterable[str], delimiter: str) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
        self._name = name
        self._texts = iter(texts)
        self._delimiter = delimiter[0]
        self._skips_spaces = delimiter.endswith(" ")
        self._incomplete_line = ""
        self._row_lines: list[str] = []
        self._line_number = 1
        self.pending_lines: deque[str] = deque()
        #: The number of cells that a row which spans lines must have, once that is known.
        self.width: int | None = None

    def _read_line(self) -> str | None:
        while not self.pending_lines:
            text = next(self._texts, "")
            if not text and not self._incomplete_line:
                return None
            self.pending_lines.extend(io.StringIO(self._incomplete_line + text, newline=""))
            self._incomplete_line = self.pending_lines.pop() if text and not text.endswith("\n") else ""
            check_record_length(self._name, self._line_number, len(self._incomplete_line))
        self._row_lines.append(self.pending_lines.popleft())
        return self._row_lines[-1]

    def __iter__(self) -> Iterator[_Row]:
        lines = self._row_lines
        while True:
            reader = csv.reader(
                iter(self._read_line, None), delimiter=self._delimiter, skipinitialspace=self._skips_spaces, strict=True
            )
            try:
                for cells in reader:
                    if len(lines) > 1 and self.width and len(cells) != self.width and self._is_complete(lines[0]):
                        break
                    yield self._finish_row(cells)
                else:
                    return
            except csv.Error:
                pass
            self.pending_lines.extendleft(reversed(lines[1:]))
            del lines[1:]
            yield self._finish_row(lines[0].rstrip("\r\n").split(self._delimiter))

    def _is_complete(self, line: str) -> bool:
        return line.count(self._delimiter) + 1 == self.width

    def _finish_row(self, cells: list[str]) -> _Row:
        row = _Row(self._line_number, cells, "".join(self._row_lines))
        self._line_number += len(self._row_lines)
        self._row_lines.clear()
        return row


def _read_sample_rows(sample: str, delimiter: str) -> list[_Row]:
    rows = _RowReader("", [sample], delimiter)
    return list(islice((row for row in rows if "".join(row.cells).strip()), MAX_SAMPLE_ROWS))


def _is_table_row(cells: list[str], delimiter: str) -> bool:
    """In prose, a tab indents, and a comma precedes a space or a group of three digits."""
    if delimiter == "\t":
        return len(cells) > 1 and bool(cells[0].strip() or len(list(filter(str.strip, cells))) > 1)
    return any(
        not cell.startswith(" ") and not (previous_cell[-1:].isdigit() and re.match(r"\d{3}(?!\d)", cell))
        for previous_cell, cell in pairwise(cells)
        if cell
    )


def detect_table(source: Source, sample: str, options: ReadOptions) -> str | None:
    """Return `csv` or `tsv` if `sample` has a header with the text field, or nearly all its rows have equal widths."""
    suffix = strip_compression_suffix(source.relative_path).suffix.lower()
    is_expected = suffix in (".csv", ".tsv") or options.text_field is not None
    for delimiter, format in _DETECTED_DELIMITERS.items():
        if delimiter not in sample:
            continue
        rows = [row.cells for row in _read_sample_rows(sample, delimiter)]
        for cells in rows[: _MAX_TITLE_ROWS if is_expected else 1]:
            if len(cells) > 1 and find_field(cells, options.text_field or "text") and _is_table_row(cells, delimiter):
                return format
        table_rows = [cells for cells in rows if _is_table_row(cells, delimiter)]
        if len(table_rows) < 2:
            continue
        [(width, row_count)] = Counter(map(len, table_rows)).most_common(1)
        first_row = next(cells for cells in table_rows if len(cells) == width)
        has_header = all(map(_COLUMN_NAME.fullmatch, first_row))
        title_count = min(rows.index(first_row), _MAX_TITLE_ROWS) if has_header and row_count > 2 else has_header
        min_fraction = _MIN_EXPECTED_ROW_FRACTION if is_expected else _MIN_TABLE_ROW_FRACTION
        if row_count >= max(2 if has_header else 3, min_fraction * len(rows) - title_count):
            return format
    first_cell = re.split("[,;\t\n]", sample, maxsplit=1)[0].strip('"')
    if is_expected and _COLUMN_NAME.fullmatch(first_cell):
        return "tsv" if suffix == ".tsv" else "csv"
    return None


def _find_layout(sample: str, delimiters: Sequence[str], text_field: str) -> _Layout | None:
    """Return the delimiter and the header that best explain `sample`."""
    best_layout = None
    best_score = (False, False, 0.0)
    for delimiter in delimiters:
        rows = _read_sample_rows(sample, delimiter)
        if not rows:
            continue
        widths = Counter(len(row.cells) for row in rows)
        width = max(widths, key=lambda width: (widths[width], width))
        candidates = list(enumerate(rows[:_MAX_TITLE_ROWS]))
        named_indices = [index for index, row in candidates if find_field(row.cells, text_field)]
        # A spreadsheet pads a title with empty cells, to the width of the table.
        filled_counts = [len(list(filter(str.strip, row.cells))) for _, row in candidates]
        full_indices = [
            index
            for index, row in candidates
            if len(row.cells) >= width and filled_counts[index] >= max(filled_counts) - 1 + (filled_counts[index] == 1)
        ]
        index = next(iter(named_indices + full_indices), 0)
        header_width = len(rows[index].cells)
        score = (bool(named_indices), header_width > 1, widths[header_width] / len(rows))
        if score > best_score:
            best_layout = _Layout(delimiter, rows[index], rows[:index], rows[index + 1 :])
            best_score = score
    return best_layout


def _name_columns(path: str, layout: _Layout, text_field: str) -> list[str]:
    """Return the header's names. An unnamed column is `column_N`, unless it is padding at the end of the rows."""
    header = layout.header
    cells = list(header.cells)
    has_data_cell = any(_DATA_CELL.fullmatch(cell.strip()) for cell in cells) or cells[0].strip().isdigit()
    if has_data_cell and not find_field(cells, text_field):
        raise NotACorpusError(
            f"{path}:{header.line}: expected a header row of column names, got {header.text.strip()[:60]!r}; "
            "add one, name the text column in `text_field`, or pass `format='text'` if this is not a table"
        )
    while not cells[-1].strip() and not any("".join(row.cells[len(cells) - 1 :]) for row in layout.sample_rows):
        cells.pop()
    names = [cell if cell.strip() else f"column_{number}" for number, cell in enumerate(cells, 1)]
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise NotACorpusError(f"{path}:{header.line}: several columns have the name {duplicates[0]!r}; rename one")
    return names


def _read_layout(source: Source, texts: Iterator[str], options: ReadOptions) -> tuple[_Layout, str]:
    """Return the layout of a table, and the text that was read to find it."""
    start = ""
    for text in texts:
        start += text
        if len(start) >= _SAMPLE_CHARACTERS or (source.is_idle and start.count("\n") > 1):
            break
    sample = start[:_SAMPLE_CHARACTERS]
    text_field = options.text_field or "text"
    layout = _find_layout(sample, _DELIMITERS[source.format or "csv"], text_field)
    if layout is None:
        raise NotACorpusError(f"{source.name}: the table has only empty cells")
    if (names := layout.header.cells[1:]) and all(name.startswith(" ") for name in names):
        layout = _find_layout(sample, [f"{layout.delimiter} "], text_field) or layout
    return layout, start


def _warn_about_title(path: str, title_rows: Sequence[_Row]) -> None:
    if title_rows:
        title = title_rows[0].text.strip()[:40]
        logger.warning("%s: skipped %d title row(s) above the header: %r", path, len(title_rows), title)


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    """Yield the rows as JSON objects. A row with too few cells has nulls, and one with too many is a reject."""
    texts = iter(texts)
    layout, start = _read_layout(source, texts, options)
    names = _name_columns(source.name, layout, options.text_field or "text")
    sample_rows = [dict(zip(names, row.cells, strict=False)) for row in layout.sample_rows]
    fields = choose_fields(source.name, names, sample_rows, options)
    _warn_about_title(source.name, layout.title_rows)

    template = RawChunk(source.format or "", source.name, source.label, context=fields)
    reader = _RowReader(source.name, chain([start], texts), layout.delimiter)
    encode_row = msgspec.json.Encoder().encode
    empty_row = dict.fromkeys(names)
    records: list[Record] = []
    rejects: list[Reject] = []
    row_count = 0
    character_count = 0
    for line, cells, text in reader:
        if line <= layout.header.line:
            reader.width = len(cells) if line == layout.header.line else None
            continue
        if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
            row_count += 1
            reason = f"expected {len(names)} cells, got {len(cells)}; quote each cell that has {layout.delimiter[0]!r}"
            rejects.append(Reject(source.name, line, reason, text, "column-count"))
        elif len(names) == 1 or len(cells) > 1 or text.strip():
            row_count += 1
            row = empty_row.copy()
            row.update(zip(names, cells or [""], strict=False))
            records.append(Record(encode_row(row).decode(), line, f"{source.label}-{row_count}"))
        character_count += len(text)
        if (character_count > MAX_TEXT_CHUNK_CHARACTERS or not reader.pending_lines) and (records or rejects):
            yield template._replace(records=records, rejects=tuple(rejects))
            records = []
            rejects = []
            character_count = 0
    if records or rejects:
        yield template._replace(records=records, rejects=tuple(rejects))
    if not row_count:
        raise NotACorpusError(f"{source.name}: the table has a header but no rows")


FORMATS = tuple(
    Format(name, f".{name}", split_records=_split_records, parse_chunk=parse_rows, translates_newlines=False)
    for name in _DELIMITERS
)
