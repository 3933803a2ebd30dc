"""A `WordTable` whose columns are lazy views of CoNLL-U bytes. It is parsed and written with no loop over words."""

import re
from collections.abc import Iterable

import numpy as np

from gumun.arrays.segments import compute_offsets, compute_segment_positions, concatenate_ranges
from gumun.arrays.strings import NEWLINE, StringArray
from gumun.arrays.types import IntArray
from gumun.document.sentence import NON_WORD_ID
from gumun.document.word_table import MEMORY_PATH, Column, WordTable
from gumun.errors import Reject


class ConlluTable(WordTable):
    """The records of `data`, which starts on line `first_line` of `path`.

    Writing splices the replaced columns into the source bytes, so everything else passes through unchanged.
    `column_count` is for other formats of numbered, tab-separated rows.

    Attributes:
        data: The source bytes, with exactly one blank line after each record.
        source_data: The source bytes as they were read.
        first_line: The line of the input on which `source_data` starts.
    """

    def __init__(
        self, data: bytes, path: str = MEMORY_PATH, first_line: int = 1, column_count: int = len(Column)
    ) -> None:
        self.source_data = data
        self.first_line = first_line
        self.data, lines, line_indices = _normalize_blank_lines(data, column_count)
        self._buffer = lines.buffer
        self._source_line_numbers = first_line + line_indices
        is_blank = lines.lengths == 0
        record_of_line = np.cumsum(is_blank) - is_blank
        first_lines = np.append(0, np.flatnonzero(is_blank) + 1)
        self._record_boundaries = np.append(0, lines.ends[is_blank] + 1)
        parse_errors: dict[int, Reject] = {}

        def add_error(row: int, code: str, reason: str) -> None:
            if (index := int(record_of_line[row])) not in parse_errors:
                line_number = int(self._source_line_numbers[row])
                parse_errors[index] = Reject(path, line_number, reason, self.get_record_text(index), code)

        # A row is a line that is neither blank nor a comment.
        is_comment = self._buffer.take(lines.starts) == ord("#")
        rows = np.flatnonzero(~is_blank & ~is_comment)
        self._separators = np.flatnonzero(self._buffer - np.uint8(ord("\t")) < 2)  # tabs and line breaks
        first_cells = np.append(0, np.flatnonzero(self._buffer.take(self._separators) == NEWLINE) + 1)
        widths = np.diff(first_cells)[rows]
        has_all_columns = widths == column_count
        for row, width in zip(rows[~has_all_columns], widths[~has_all_columns], strict=True):
            add_error(row, "column-count", f"expected {column_count} tab-separated columns, got {width}")
        rows = rows[has_all_columns]

        id_cells = StringArray(self._buffer, lines.starts[rows], self._separators[first_cells[rows]])
        word_ids = id_cells.parse_integers()
        is_word = word_ids >= 0
        other_rows = rows[~is_word]
        for row, cell in zip(other_rows, id_cells[~is_word].tolist(), strict=True):
            if not NON_WORD_ID.fullmatch(cell):
                add_error(row, "invalid-id", f"expected a number, a range or a decimal as ID, got {cell[:20]!r}")
        rows = rows[is_word]
        word_ids = word_ids[is_word]

        sentence_lengths = np.bincount(record_of_line[rows], minlength=len(first_lines) - 1)
        expected_ids = compute_segment_positions(sentence_lengths) + 1
        for index in np.flatnonzero(word_ids != expected_ids):
            add_error(rows[index], "id-sequence", f"expected ID {expected_ids[index]}, got {word_ids[index]}")
        for row in other_rows[sentence_lengths[record_of_line[other_rows]] == 0]:
            add_error(row, "no-words", "the sentence has no words")

        sentence_lengths[list(parse_errors)] = 0
        self._word_rows = rows[sentence_lengths[record_of_line[rows]] > 0]
        self._row_starts = lines.starts[self._word_rows]
        self._first_cells = first_cells[self._word_rows]
        other_rows = other_rows[sentence_lengths[record_of_line[other_rows]] > 0]
        self._source_other_lines: dict[int, list[str]] = {}
        for index, line in zip(record_of_line[other_rows].tolist(), lines[other_rows].tolist(), strict=True):
            self._source_other_lines.setdefault(index, []).append(line)
        self._source_comments = lines[is_comment]
        super().__init__(
            sentence_lengths,
            {},
            self._source_comments,
            np.diff(compute_offsets(is_comment.astype(np.int64))[first_lines]),
            other_lines=self._source_other_lines,
            path=path,
            line_numbers=self._source_line_numbers[first_lines[:-1]],
            parse_errors=parse_errors,
        )

    def _get_default_column(self, column: Column) -> StringArray:
        return self.get_source_column(column)

    def get_source_column(self, column_index: int) -> StringArray:
        """Return one cell for each word, as `data` has it."""
        cell_indices = self._first_cells + column_index
        starts = self._row_starts if column_index == Column.ID else self._separators[cell_indices - 1] + 1
        return StringArray(self._buffer, starts, self._separators[cell_indices])

    def get_record_text(self, index: int) -> str:
        return self.data[self._record_boundaries[index] : self._record_boundaries[index + 1]].decode()

    def _get_word_line_number(self, sentence_index: int, word_index: int) -> int:
        return int(self._source_line_numbers[self._word_rows[word_index]])

    def _serialize(self) -> tuple[bytes, IntArray, Iterable[int]]:
        if self.comments is not self._source_comments:
            return super()._serialize()
        changed_indices = [
            index
            for index in {*self.other_lines, *self._source_other_lines}
            if self.other_lines.get(index) != self._source_other_lines.get(index)
        ]
        if not self._columns:
            return self.data, self._record_boundaries, changed_indices

        starts, ends, new_starts, new_lengths = np.empty((4, self.word_count, len(self._columns)), np.int64)
        buffers = []
        buffer_offset = 0
        for position, (column, new_cells) in enumerate(sorted(self._columns.items())):
            source_cells = self.get_source_column(column)
            starts[:, position] = source_cells.starts
            ends[:, position] = source_cells.ends
            new_starts[:, position] = new_cells.starts + buffer_offset
            new_lengths[:, position] = new_cells.lengths
            buffers.append(new_cells.buffer)
            buffer_offset += len(new_cells.buffer)

        # Runs of bytes alternate between unchanged and replaced.
        source_runs = np.diff(np.stack([starts, ends], -1).ravel(), prepend=0, append=len(self.data))
        output_runs = source_runs.copy()
        output_runs[1::2] = new_lengths.ravel()
        is_unchanged_run = np.arange(len(source_runs)) % 2 == 0
        is_unchanged = np.repeat(is_unchanged_run, output_runs)
        output = np.empty(len(is_unchanged), np.uint8)
        output[is_unchanged] = self._buffer[: len(self.data)][np.repeat(is_unchanged_run, source_runs)]
        output[~is_unchanged] = np.concatenate(buffers).take(
            concatenate_ranges(new_starts.ravel(), new_lengths.ravel())
        )
        growth = compute_offsets((new_lengths - (ends - starts)).ravel())[self.word_offsets * len(self._columns)]
        return output.tobytes(), self._record_boundaries + growth, changed_indices


def _normalize_blank_lines(data: bytes, column_count: int) -> tuple[bytes, StringArray, IntArray]:
    """Return `data` with one blank line after each record, its lines, and their indices in the original."""
    if not data.endswith(b"\n\n"):
        data += b"\n\n"
    lines = StringArray.from_lines(data)
    if (lines.buffer.take(lines.ends - 1) == ord("\t")).any():  # a spreadsheet pads rows with empty cells
        data = re.sub(rb"(?m)^(\d[^\t\n]*(?:\t[^\t\n]*){%d})\t+$" % (column_count - 1), rb"\1", data)
        lines = StringArray.from_lines(data)
    is_blank = lines.lengths == 0
    indented = np.flatnonzero(~is_blank & (lines.buffer.take(lines.starts) <= ord(" ")))
    is_blank[indented] = [line.isspace() for line in lines[indented].tolist()]
    line_indices = np.flatnonzero(~(is_blank & np.append(True, is_blank[:-1])))
    if len(line_indices) < len(lines) or len(indented):
        trimmed_lines = StringArray(lines.buffer, lines.starts, np.where(is_blank, lines.starts, lines.ends))
        data = trimmed_lines[line_indices].join_lines()
        lines = StringArray.from_lines(data)
    return data, lines, line_indices
