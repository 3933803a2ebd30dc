"""Consecutive sentences as columns, with one cell for each word."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property, partial
from itertools import chain, groupby, pairwise
from typing import Self

import numpy as np

from gumun.arrays.segments import (
    compute_lengths,
    compute_offsets,
    compute_segment_ids,
    compute_segment_positions,
    concatenate_ranges,
    count_per_segment,
)
from gumun.arrays.strings import NEWLINE, StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.sentence import EMPTY, NON_WORD_ID, Sentence, Word, get_row_sort_key
from gumun.errors import Reject

MEMORY_PATH = "<memory>"
_INVALID_IN_CELL = re.compile("[\t\n\r\ud800-\udfff]")
_COMMENT = re.compile("#[^\n\r\ud800-\udfff]*")
_OTHER_LINE = re.compile(rf"{NON_WORD_ID.pattern}(?:\t[^\t\n\r\ud800-\udfff]*){{9}}", re.ASCII)
_create_word = partial(tuple.__new__, Word)  # `Word(*cells)` would run Python code for each word


class Column(IntEnum):
    ID = 0
    FORM = 1
    LEMMA = 2
    UPOS = 3
    XPOS = 4
    FEATS = 5
    HEAD = 6
    DEPREL = 7
    DEPS = 8
    MISC = 9


def create_empty_column(word_count: int) -> StringArray:
    """Return a column in which every cell is `_`."""
    return StringArray.from_integers(np.full(word_count, -1))


class WordTable:
    """An immutable table of words. Sentence `i` has the words from `word_offsets[i]` up to `word_offsets[i + 1]`.

    Attributes:
        sentence_lengths: The number of words in each sentence. It is 0 for a malformed or comment-only record.
        comments: The comment lines of all sentences; `comment_counts` has the number in each sentence.
        other_lines: The lines of multiword tokens and empty nodes, by sentence index.
        path: The name of the input, for rejects.
        source_paths: All the inputs that its sentences were read from.
        line_numbers: The line of the input on which each sentence starts.
        parse_errors: The records that are malformed, by sentence index.
        annotation_errors: The reason why a component skipped a sentence, by sentence index. Such a sentence is
            written with an `# error` comment and no tree. A malformed record is written only if it is listed here.
    """

    def __init__(
        self,
        sentence_lengths: IntArray,
        columns: Mapping[Column, StringArray],
        comments: StringArray | None = None,
        comment_counts: IntArray | None = None,
        *,
        other_lines: Mapping[int, Sequence[str]] | None = None,
        path: str = MEMORY_PATH,
        line_numbers: IntArray | None = None,
        parse_errors: Mapping[int, Reject] | None = None,
        annotation_errors: Mapping[int, str] | None = None,
    ) -> None:
        self.sentence_lengths = sentence_lengths
        self.word_offsets = compute_offsets(sentence_lengths)
        self.word_count = int(self.word_offsets[-1])
        self._columns = dict(columns)
        self.comments = StringArray.from_strings([]) if comments is None else comments
        self.comment_counts = np.zeros_like(sentence_lengths) if comment_counts is None else comment_counts
        self.other_lines = other_lines or {}
        self.path = path
        self.source_paths = frozenset({path})
        self.line_numbers = np.arange(1, len(self) + 1) if line_numbers is None else line_numbers
        self.parse_errors = parse_errors or {}
        self.annotation_errors = annotation_errors or {}

    @staticmethod
    def from_sentences(
        sentences: Sequence[Sentence], path: str = MEMORY_PATH, line_numbers: IntArray | None = None
    ) -> WordTable:
        """Return a table of `sentences`. Those that are still views of a table are not converted to objects."""
        tables = []
        for source_table, group in groupby(sentences, lambda sentence: sentence.table_view and sentence.table_view[0]):
            if source_table is None:
                tables.append(_build_table(list(group)))
            else:
                indices = [sentence.table_view[1] for sentence in group if sentence.table_view]
                tables.append(source_table.select_sentences(np.array(indices)))
        table = copy.copy(WordTable.concatenate(tables))
        table.source_paths = table.source_paths.union(*{sentence.source_paths for sentence in sentences})
        return table if line_numbers is None else table.replace_location(path, line_numbers)

    @staticmethod
    def concatenate(tables: Sequence[WordTable]) -> WordTable:
        """Return the sentences of all `tables`. The result has the first table's `path`."""
        if len(tables) <= 1:
            return tables[0] if tables else _build_table([])
        first_indices = compute_offsets(compute_lengths(tables)).tolist()

        def merge_mappings[T](mappings: Iterable[Mapping[int, T]]) -> dict[int, T]:
            pairs = zip(first_indices, mappings, strict=False)
            return {first + index: value for first, mapping in pairs for index, value in mapping.items()}

        return WordTable(
            np.concatenate([table.sentence_lengths for table in tables]),
            {column: StringArray.concatenate(table.get_column(column) for table in tables) for column in Column},
            StringArray.concatenate(table.comments for table in tables),
            np.concatenate([table.comment_counts for table in tables]),
            other_lines=merge_mappings(table.other_lines for table in tables),
            path=tables[0].path,
            line_numbers=np.concatenate([table.line_numbers for table in tables]),
            parse_errors=merge_mappings(table.parse_errors for table in tables),
            annotation_errors=merge_mappings(table.annotation_errors for table in tables),
        )

    def __len__(self) -> int:
        return len(self.sentence_lengths)

    def select_sentences(self, indices: IntArray) -> WordTable:
        """Return the sentences at `indices`. The result shares this table's buffers."""
        if np.array_equal(indices, np.arange(len(self))):
            return self
        word_indices = concatenate_ranges(self.word_offsets[indices], self.sentence_lengths[indices])
        comment_starts = compute_offsets(self.comment_counts)[indices]

        def select_entries[T](mapping: Mapping[int, T]) -> dict[int, T]:
            pairs = enumerate(indices.tolist()) if mapping else ()
            return {new_index: mapping[index] for new_index, index in pairs if index in mapping}

        return WordTable(
            self.sentence_lengths[indices],
            {column: self.get_column(column)[word_indices] for column in Column},
            self.comments[concatenate_ranges(comment_starts, self.comment_counts[indices])],
            self.comment_counts[indices],
            other_lines=select_entries(self.other_lines),
            path=self.path,
            line_numbers=self.line_numbers[indices],
            parse_errors=select_entries(self.parse_errors),
            annotation_errors=select_entries(self.annotation_errors),
        )

    def _copy(self) -> Self:
        table = copy.copy(self)
        for cached_name in ("heads", "_words", "_comment_lists"):
            vars(table).pop(cached_name, None)
        return table

    def replace_columns(
        self, columns: Mapping[Column, StringArray], annotation_errors: Mapping[int, str] | None = None
    ) -> Self:
        """Return a copy with new `columns`, and with `annotation_errors` added."""
        table = self._copy()
        table._columns = {**self._columns, **columns}
        table.annotation_errors = {**self.annotation_errors, **(annotation_errors or {})}
        return table

    def replace_comments(self, comments: StringArray, comment_counts: IntArray) -> Self:
        table = self._copy()
        table.comments = comments
        table.comment_counts = comment_counts
        return table

    def prepend_comments(self, comments: Sequence[str], new_counts: IntArray | int = 1) -> Self:
        """Return a copy in which each sentence starts with the next `new_counts` of `comments`."""
        comment_counts = self.comment_counts + new_counts
        is_new = compute_segment_positions(comment_counts) < np.repeat(
            comment_counts - self.comment_counts, comment_counts
        )
        all_comments = StringArray.concatenate([StringArray.from_strings(comments), self.comments])
        indices = np.where(is_new, np.cumsum(is_new) - 1, len(comments) + np.cumsum(~is_new) - 1)
        return self.replace_comments(all_comments[indices], comment_counts)

    def replace_other_lines(self, other_lines: Mapping[int, Sequence[str]]) -> Self:
        table = self._copy()
        table.other_lines = other_lines
        return table

    def replace_location(self, path: str, line_numbers: IntArray) -> Self:
        """Return a copy whose rejects name `path` and `line_numbers`."""
        table = self._copy()
        table.path = path
        table.source_paths = self.source_paths | {path}
        table.line_numbers = line_numbers
        table.parse_errors = {
            index: reject._replace(path=path, line=int(line_numbers[index]))
            for index, reject in self.parse_errors.items()
        }
        return table

    def get_column(self, column: Column) -> StringArray:
        """Return one cell for each word."""
        return self._columns[column] if column in self._columns else self._get_default_column(column)

    def _get_default_column(self, column: Column) -> StringArray:
        if column == Column.ID:
            return StringArray.from_integers(compute_segment_positions(self.sentence_lengths) + 1)
        return create_empty_column(self.word_count)

    @cached_property
    def heads(self) -> IntArray:
        """HEAD as integers, with -1 where it is neither 0 nor a word of its sentence."""
        heads = self.get_column(Column.HEAD).parse_integers()
        return np.where(heads <= np.repeat(self.sentence_lengths, self.sentence_lengths), heads, -1)

    @property
    def has_invalid_head(self) -> BoolArray:
        """Which sentences have a HEAD that is neither a number nor empty."""
        cells = self.get_column(Column.HEAD)
        return count_per_segment((cells.parse_integers() < 0) & ~cells.is_empty(), self.sentence_lengths) > 0

    def get_full_lemmas(self) -> StringArray:
        """Return LEMMA, or `OrigLemma` in MISC, where current UD releases keep a lemma that they truncate."""
        lemmas = self.get_column(Column.LEMMA)
        word_indices, original_lemmas = _find_misc_values(self.get_column(Column.MISC), b"OrigLemma=")
        return lemmas.replace_at(word_indices, original_lemmas) if len(word_indices) else lemmas

    def get_multiword_tokens(self) -> list[tuple[int, list[str]]]:
        """Return the sentence index and the cells of each multiword token."""
        rows = [(index, line.split("\t")) for index, lines in self.other_lines.items() for line in lines]
        return [(index, cells) for index, cells in rows if "-" in cells[Column.ID]]

    def join_by_sentence(self, column: StringArray) -> list[bytes]:
        """Return each sentence's cells of `column`, joined by spaces."""
        data = column.join_lines().replace(b"\n", b" ")
        boundaries = compute_offsets(column.lengths + 1)[self.word_offsets].tolist()
        return [data[start : max(start, end - 1)] for start, end in pairwise(boundaries)]

    @cached_property
    def _comment_lists(self) -> list[list[str]]:
        comments = self.comments.tolist()
        return [comments[start:end] for start, end in pairwise(compute_offsets(self.comment_counts).tolist())]

    def get_comments(self, index: int) -> list[str]:
        """Return the comments of sentence `index`, including its `# error` comment if it has one."""
        if index in self.annotation_errors:
            return [*self._comment_lists[index], format_error_comment(self.annotation_errors[index])]
        return self._comment_lists[index].copy()

    @cached_property
    def _words(self) -> list[Word]:
        heads = [None if head < 0 else head for head in self.get_column(Column.HEAD).parse_integers().tolist()]
        columns = [heads if column == Column.HEAD else self.get_column(column).tolist() for column in list(Column)[1:]]
        return list(map(_create_word, zip(*columns, strict=True)))

    def get_sentence_fields(self, index: int) -> tuple[list[Word], list[str], list[str]]:
        """Return new lists of the words, comments and other lines of sentence `index`."""
        words = self._words[self.word_offsets[index] : self.word_offsets[index + 1]]
        return words, self.get_comments(index), list(self.other_lines.get(index, ()))

    def iterate_sentences(self) -> Iterator[tuple[int, Sentence]]:
        """Yield the index and a view of each sentence that has words."""
        return ((index, Sentence.create_view(self, index)) for index in np.flatnonzero(self.sentence_lengths).tolist())

    def get_record_text(self, index: int) -> str:
        """Return sentence `index` as CoNLL-U, for a reject."""
        if index in self.parse_errors:
            return self.parse_errors[index].text
        return Sentence.create_view(self, index).to_conllu()

    def _get_word_line_number(self, sentence_index: int, word_index: int) -> int:
        return int(self.line_numbers[sentence_index])

    def create_reject(self, index: int, code: str, reason: str, word_index: int | None = None) -> Reject:
        """Return a reject for sentence `index` that points at its first line, or at a word of the table."""
        line = int(self.line_numbers[index]) if word_index is None else self._get_word_line_number(index, word_index)
        return Reject(self.path, line, reason, self.get_record_text(index), code)

    def to_conllu(self) -> bytes:
        """Return the table as CoNLL-U, with one blank line after each record."""
        data, record_boundaries, patched_indices = self._serialize()
        patched_indices = {*patched_indices, *self.parse_errors, *self.annotation_errors}
        segments = []
        previous_end = 0
        for index in sorted(patched_indices):
            segments.append(data[previous_end : record_boundaries[index]])
            previous_end = record_boundaries[index + 1]
            segments.append(self._format_special_record(index).encode(errors="replace"))
        return b"".join([*segments, data[previous_end:]]) if segments else data

    def _serialize(self) -> tuple[bytes, IntArray, Iterable[int]]:
        """Return the records, their byte boundaries, and the indices of those that `to_conllu` must format again."""
        # The output is a sequence of cells, each followed by one separator. A comment or a blank line is one cell.
        width = len(Column)
        is_empty = (self.sentence_lengths == 0) & (self.comment_counts == 0)
        first_cells = compute_offsets(self.comment_counts + width * self.sentence_lengths + ~is_empty)
        row_starts = (first_cells[:-1] + self.comment_counts)[compute_segment_ids(self.sentence_lengths)]
        row_starts += width * compute_segment_positions(self.sentence_lengths)
        sources = [(row_starts + column, self.get_column(column)) for column in Column]
        sources.append((concatenate_ranges(first_cells[:-1], self.comment_counts), self.comments))

        starts = np.zeros(first_cells[-1], np.int64)
        lengths = np.ones(first_cells[-1], np.int64)
        buffers = {id(cells.buffer): cells.buffer for _, cells in sources}
        buffer_offsets = dict(
            zip(buffers, compute_offsets(compute_lengths([*buffers.values()])).tolist(), strict=False)
        )
        for cell_indices, cells in sources:
            starts[cell_indices] = cells.starts + buffer_offsets[id(cells.buffer)]
            lengths[cell_indices] += cells.lengths
        separators = np.full(len(starts), NEWLINE, np.uint8)
        separators[row_starts[:, None] + np.arange(width - 1)] = ord("\t")
        data = np.concatenate([*buffers.values()]).take(concatenate_ranges(starts, lengths))
        cell_offsets = compute_offsets(lengths)
        data[cell_offsets[1:] - 1] = separators
        return data.tobytes(), cell_offsets[first_cells], self.other_lines

    def _format_special_record(self, index: int) -> str:
        if index not in self.parse_errors:
            return Sentence.create_view(self, index).to_conllu()
        if index not in self.annotation_errors:
            return ""
        lines = [_remove_tree(line) for line in self.parse_errors[index].text.rstrip("\n").split("\n")]
        first_row = next((number for number, line in enumerate(lines) if not line.startswith("#")), len(lines))
        lines.insert(first_row, format_error_comment(self.annotation_errors[index]))
        return "\n".join([*lines, "\n"])


def _find_misc_values(misc: StringArray, prefix: bytes) -> tuple[IntArray, StringArray]:
    """Return the index of each cell that has a non-empty value for the key `prefix`, and those values."""
    indices = np.flatnonzero(misc.lengths > len(prefix))
    buffer = misc.buffer if len(indices) else misc.buffer[:0]
    offsets = np.flatnonzero(buffer == prefix[0])
    for position in range(1, len(prefix)):
        offsets = offsets[buffer.take(offsets + position) == prefix[position]]
    starts_field = (offsets == 0) | np.isin(buffer[offsets - 1], list(b"\t\n|"))
    value_starts = np.append(offsets[starts_field] + len(prefix), len(buffer))
    starts = value_starts[np.searchsorted(value_starts[:-1], misc.starts[indices] + len(prefix))]
    separators = np.append(np.flatnonzero(buffer == ord("|")), len(buffer))
    ends = np.minimum(separators[np.searchsorted(separators, starts)], misc.ends[indices])
    has_value = starts < ends
    return indices[has_value], StringArray(misc.buffer, starts[has_value], ends[has_value])


def format_error_comment(reason: str) -> str:
    return f"# error = {reason}"


def _remove_tree(line: str) -> str:
    cells = line.split("\t")
    if cells[Column.ID].isdigit():
        tree_columns = slice(Column.HEAD, Column.MISC)
        cells[tree_columns] = [EMPTY] * len(cells[tree_columns])
    return "\t".join(cells)


def _find_invalid_value(sentence: Sentence) -> str | None:
    """Return a message if CoNLL-U cannot represent `sentence`."""
    for comment in sentence.comments:
        if not _COMMENT.fullmatch(comment):
            return f"expected a comment of one line that starts with '#', got {comment[:40]!r}"
    for line in sentence.other_lines:
        if not _OTHER_LINE.fullmatch(line):
            return f"expected the CoNLL-U row of a multiword token or an empty node, got {line[:40]!r}"
    for cell in chain.from_iterable(sentence.words):
        if _INVALID_IN_CELL.search(str(cell)):
            return f"expected a cell without a tab, line break or surrogate, got {str(cell)[:40]!r}"
    return None


def _build_table(sentences: Sequence[Sentence]) -> WordTable:
    """Return a table of `sentences`, in which any that CoNLL-U cannot represent is a malformed record."""
    words = [word for sentence in sentences for word in sentence.words]
    comments = [comment for sentence in sentences for comment in sentence.comments]
    other_lines = {index: sentence.other_lines for index, sentence in enumerate(sentences) if sentence.other_lines}
    cells = dict(zip(list(Column)[1:], zip(*words, strict=True), strict=False))
    cells[Column.HEAD] = tuple(EMPTY if head is None else str(head) for head in cells.get(Column.HEAD, ()))
    is_valid = (
        not any(_INVALID_IN_CELL.search("".join(column)) for column in cells.values())
        and all(map(_COMMENT.fullmatch, comments))
        and all(map(_OTHER_LINE.fullmatch, chain.from_iterable(other_lines.values())))
    )
    if is_valid:
        return WordTable(
            compute_lengths([sentence.words for sentence in sentences]),
            {column: StringArray.from_strings(column_cells) for column, column_cells in cells.items()},
            StringArray.from_strings(comments),
            compute_lengths([sentence.comments for sentence in sentences]),
            other_lines={index: sorted(lines, key=get_row_sort_key) for index, lines in other_lines.items()},
        )
    parse_errors = {
        index: Reject(MEMORY_PATH, index + 1, reason, str(Sentence(sentence.words)), "invalid-cell")
        for index, sentence in enumerate(sentences)
        if (reason := _find_invalid_value(sentence))
    }
    table = _build_table([Sentence([]) if index in parse_errors else item for index, item in enumerate(sentences)])
    table.parse_errors = parse_errors
    return table
