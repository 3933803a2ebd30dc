"""Ranges of a `WordTable` that share its serialization, so that writing many small ones costs little."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cached_property

from gumun.arrays.segments import compute_offsets
from gumun.arrays.strings import StringArray
from gumun.arrays.types import IntArray
from gumun.document.sentence import Word
from gumun.document.word_table import Column, WordTable


class TableSlicer:
    """Creates the slices of `table`, and holds what they have in common."""

    def __init__(self, table: WordTable) -> None:
        self.table = table
        self.comment_offsets = compute_offsets(table.comment_counts).tolist()

    @cached_property
    def serialization(self) -> tuple[bytes, IntArray, list[int]]:
        data, record_boundaries, patched_indices = self.table._serialize()
        return data, record_boundaries, sorted(patched_indices)

    def create_slice(self, start: int, stop: int, path: str, line_shift: int) -> WordTable:
        """Return sentences `start` to `stop`, located in `path` at their line numbers minus `line_shift`."""
        return _TableSlice(self, start, stop, path, line_shift)


class _TableSlice(WordTable):
    def __init__(self, slicer: TableSlicer, start: int, stop: int, path: str, line_shift: int) -> None:
        def select_entries[T](mapping: Mapping[int, T]) -> dict[int, T]:
            return {index - start: mapping[index] for index in range(start, stop) if index in mapping}

        table = slicer.table
        self._slicer = slicer
        self._start = start
        self._stop = stop
        self._line_shift = line_shift
        self._word_range = slice(int(table.word_offsets[start]), int(table.word_offsets[stop]))
        self._source_comments = table.comments[slicer.comment_offsets[start] : slicer.comment_offsets[stop]]
        self._source_other_lines = select_entries(table.other_lines)
        super().__init__(
            table.sentence_lengths[start:stop],
            {},
            self._source_comments,
            table.comment_counts[start:stop],
            other_lines=self._source_other_lines,
            path=path,
            line_numbers=table.line_numbers[start:stop] - line_shift,
            parse_errors={
                index: reject._replace(path=path, line=reject.line - line_shift)
                for index, reject in select_entries(table.parse_errors).items()
            },
            annotation_errors=select_entries(table.annotation_errors),
        )

    def _get_default_column(self, column: Column) -> StringArray:
        return self._slicer.table.get_column(column)[self._word_range]

    @cached_property
    def _words(self) -> list[Word]:
        return super()._words if self._columns else self._slicer.table._words[self._word_range]

    def get_record_text(self, index: int) -> str:
        return self._slicer.table.get_record_text(self._start + index)

    def _get_word_line_number(self, sentence_index: int, word_index: int) -> int:
        table = self._slicer.table
        line_number = table._get_word_line_number(self._start + sentence_index, self._word_range.start + word_index)
        return line_number - self._line_shift

    def _serialize(self) -> tuple[bytes, IntArray, Iterable[int]]:
        if self._columns or self.comments is not self._source_comments or self.other_lines != self._source_other_lines:
            return super()._serialize()
        data, record_boundaries, patched_indices = self._slicer.serialization
        boundaries = record_boundaries[self._start : self._stop + 1]
        indices = patched_indices[bisect_left(patched_indices, self._start) : bisect_left(patched_indices, self._stop)]
        return data[boundaries[0] : boundaries[-1]], boundaries - boundaries[0], [i - self._start for i in indices]
