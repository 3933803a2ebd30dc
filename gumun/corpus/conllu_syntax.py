"""The rules of the UD validator's level 1 that the CoNLL-U reader tolerates.

NumPy selects the few lines that might violate a rule, and only those are examined in Python.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gumun.arrays.strings import NEWLINE, StringArray
from gumun.arrays.types import ByteArray, IntArray
from gumun.document.conllu_table import ConlluTable
from gumun.document.word_table import Column
from gumun.errors import Reject
from gumun.io.sources import Source

_TAB = ord("\t")
_ROW_ID = re.compile(r"[1-9]\d*(?:-[1-9]\d*)?|\d+\.[1-9]\d*", re.ASCII)
_WHITESPACE = re.compile(r"\s")
_MISPLACED_WHITESPACE = re.compile(r"\A\s|\s\s|\s\Z")
_COLUMNS_WITH_SPACES = (Column.FORM, Column.LEMMA, Column.MISC)
# The first two UTF-8 bytes of each white-space character outside ASCII.
_WHITESPACE_PREFIXES = np.array([0xC285, 0xC2A0, 0xE19A, 0xE280, 0xE281, 0xE380])


class Violation(NamedTuple):
    line: int
    code: str
    reason: str


class ConlluSource:
    """The unmodified lines of a table's input."""

    def __init__(self, table: ConlluTable) -> None:
        self._table = table
        self._data = table.source_data if table.source_data.endswith(b"\n") else table.source_data + b"\n"
        self._lines = StringArray.from_lines(self._data)
        self._first_bytes = self._lines.buffer.take(self._lines.starts)
        self._is_comment = self._first_bytes == ord("#")
        self._is_blank = self._lines.lengths == 0
        indented = np.flatnonzero(~self._is_blank & (self._first_bytes <= ord(" ")))
        self._is_blank[indented] = [line.isspace() for line in self._lines[indented].tolist()]
        self._is_row = ~self._is_blank & ~self._is_comment

    @property
    def end_line(self) -> int:
        """The number of the line after the last one."""
        return self._table.first_line + len(self._lines)

    def _create_violations(self, line_indices: IntArray, code: str, reason: str) -> list[Violation]:
        return [Violation(line, code, reason) for line in (self._table.first_line + line_indices).tolist()]

    def _iterate_lines(self, line_indices: IntArray) -> Iterator[tuple[int, str]]:
        return zip((self._table.first_line + line_indices).tolist(), self._lines[line_indices].tolist(), strict=True)

    def check_blank_lines(self) -> Iterator[Violation]:
        """Check that exactly one empty line follows each sentence."""
        is_blank = self._is_blank
        yield from self._create_violations(
            np.flatnonzero(is_blank & (self._lines.lengths > 0)),
            "pseudo-empty-line",
            "expected an empty line, got white space",
        )
        yield from self._create_violations(
            np.flatnonzero(is_blank & np.append(True, is_blank[:-1])),
            "extra-empty-line",
            "expected exactly one empty line after each sentence, and none before the first",
        )
        if not is_blank[-1]:
            yield Violation(self.end_line - 1, "missing-empty-line", "expected an empty line after the last sentence")

    def check_records(self) -> Iterator[Violation]:
        """Check the comments, cells and IDs of each record."""
        table = self._table
        for line in table.line_numbers[table.sentence_lengths == 0].tolist():
            yield Violation(line, "no-words", "the sentence has no words")
        yield from self._create_violations(
            np.flatnonzero(self._is_comment & np.append(False, self._is_row[:-1])),
            "misplaced-comment",
            "expected comments only before the first row of a sentence",
        )
        replacement_offsets = [match.start() for match in re.finditer("\ufffd".encode(), self._data)]
        yield from self._create_violations(
            np.unique(np.searchsorted(self._lines.ends, replacement_offsets)),
            "replacement-character",
            "the line has U+FFFD, which stands for bytes that could not be decoded",
        )
        is_candidate = self._first_bytes == ord("0")
        is_candidate[
            np.searchsorted(self._lines.ends, _find_unusual_whitespace(self._lines.buffer, len(self._data)))
        ] = True
        for line, text in self._iterate_lines(np.flatnonzero(is_candidate & self._is_row)):
            if error := _check_cells(text.split("\t")):
                yield Violation(line, *error)
        for index in table.other_lines:
            yield from _check_row_order(table, index)

    def find_unnormalized_lines(self) -> list[int]:
        """Return the numbers of the lines that are not in Unicode NFC."""
        decoded_data = self._data.decode()
        if unicodedata.is_normalized("NFC", decoded_data):
            return []
        lines = enumerate(decoded_data.split("\n"), self._table.first_line)
        return [line for line, text in lines if not unicodedata.is_normalized("NFC", text)]


def _find_unusual_whitespace(buffer: ByteArray, length: int) -> IntArray:
    """Return the offsets of each tab before an empty cell, and of each possible white space but tabs and LF."""
    data = buffer[:length]
    offsets = np.flatnonzero(data <= ord(" "))
    values = data[offsets]
    precedes_empty_cell = (values == _TAB) & (buffer[offsets + 1] <= NEWLINE)
    ascii_offsets = offsets[precedes_empty_cell | ((values != _TAB) & (values != NEWLINE))]
    lead_offsets = np.flatnonzero((data >= 0xC2) & (data <= 0xE3))
    prefixes = buffer[lead_offsets].astype(np.int64) << 8 | buffer[lead_offsets + 1]
    return np.append(ascii_offsets, lead_offsets[np.isin(prefixes, _WHITESPACE_PREFIXES)])


def _check_cells(cells: list[str]) -> tuple[str, str] | None:
    """Return the code and the message of a row's first error."""
    if len(cells) != len(Column):
        return "column-count", f"expected {len(Column)} tab-separated columns, got {len(cells)}"
    if not _ROW_ID.fullmatch(cells[Column.ID]):
        return "invalid-id", f"expected an ID without a leading zero, got {cells[Column.ID][:20]!r}"
    is_multiword_token = "-" in cells[Column.ID]
    for column, cell in zip(Column, cells, strict=True):
        if not cell:
            return "empty-cell", f"{column.name} is empty; expected a value or '_'"
        allows_spaces = column == Column.MISC if is_multiword_token else column in _COLUMNS_WITH_SPACES
        if not allows_spaces and _WHITESPACE.search(cell):
            return "invalid-whitespace", f"expected no white space in {column.name}, got {cell[:40]!r}"
        if _MISPLACED_WHITESPACE.search(cell):
            return "invalid-whitespace", f"{column.name} has leading, trailing or repeated white space: {cell[:40]!r}"
    return None


def _check_row_order(table: ConlluTable, index: int) -> Iterator[Violation]:
    """Check the IDs of the multiword tokens and empty nodes of sentence `index`."""
    word_count = int(table.sentence_lengths[index])
    word_id = 0  # of the last word
    empty_node_count = 0  # since that word
    range_start = 0  # of the last multiword token
    range_end = 0
    rows = table.get_record_text(index).rstrip("\n").split("\n")
    for line, row in enumerate(rows, int(table.line_numbers[index])):
        if row.startswith("#"):
            continue
        row_id = row.partition("\t")[0]
        if "-" in row_id:
            start, end = map(int, row_id.split("-"))
            if not start <= end <= word_count:
                yield Violation(line, "invalid-range", f"expected an ascending range up to {word_count}, got {row_id}")
            elif start <= word_id:
                yield Violation(line, "invalid-range", f"expected the range {row_id} before word {start}")
            elif start <= range_end:
                yield Violation(line, "invalid-range", f"the range {row_id} overlaps {range_start}-{range_end}")
            else:
                range_start = start
                range_end = end
        elif "." in row_id:
            empty_node_count += 1
            if tuple(map(int, row_id.split("."))) != (word_id, empty_node_count):
                yield Violation(line, "misplaced-empty-node", f"expected ID {word_id}.{empty_node_count}, got {row_id}")
            elif word_id < range_start:
                reason = f"expected the empty node {row_id} before the range {range_start}-{range_end}"
                yield Violation(line, "misplaced-empty-node", reason)
        else:
            word_id += 1
            empty_node_count = 0


def check_decoding(sources: Iterable[Source]) -> Iterator[Reject]:
    """Yield an error for each CoNLL-U source that had CR line endings or a byte-order mark. Call it after reading."""
    for source in sources:
        if source.format != "conllu":
            continue
        if source.has_byte_order_mark:
            yield Reject(source.name, 1, "expected UTF-8 without a byte-order mark", "", "byte-order-mark")
        if source.has_carriage_returns:
            yield Reject(source.name, 1, "expected LF line endings, got CR or CRLF", "", "non-unix-newline")
