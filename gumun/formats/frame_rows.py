"""What the column formats for semantic roles share: CoNLL-2009 and Universal Propositions."""

import re
from collections.abc import Callable, Sequence

from gumun.document.batch import DocumentBatch
from gumun.document.frames import Propositions
from gumun.errors import RecordError
from gumun.formats.base import EncodedChunk, Record, Writer
from gumun.formats.column_records import can_have_title, join_records

_MAX_SCORED_LINES = 300
_ROW_START = re.compile(r"\d+\t")


def score_rows(sample: str, row_pattern: re.Pattern[str], comment_prefixes: str) -> float:
    """Return the fraction of the lines of `sample`, other than comments and a title, that `row_pattern` matches."""
    lines = sample.split("\n", _MAX_SCORED_LINES)[:_MAX_SCORED_LINES]
    matches = [bool(row_pattern.match(line)) for line in lines if line.strip() and line[0] not in comment_prefixes]
    if matches and not matches[0]:
        del matches[0]
    return sum(matches) / max(1, len(matches))


def split_rows(record: Record, comment_prefixes: str) -> tuple[list[str], list[list[str]]]:
    """Return the comments of `record` and the cells of its rows. A title on the file's first line is skipped."""
    lines = [line.rstrip("\t") for line in record.text.split("\n")]
    if can_have_title(record) and lines[0][0] not in comment_prefixes and not _ROW_START.match(lines[0]):
        del lines[0]
    comments = [line for line in lines if line[0] in comment_prefixes]
    return comments, [line.split("\t") for line in lines if line[0] not in comment_prefixes]


def check_rows(rows: Sequence[Sequence[str]], column_count: int) -> None:
    """Raise `RecordError` unless each row has `column_count` non-empty cells, and the IDs count up from 1."""
    for word_id, row in enumerate(rows, 1):
        if len(row) != column_count or "" in row:
            cell_count = len(row) - row.count("")
            raise RecordError("column-count", f"expected {column_count} columns separated by tabs, got {cell_count}")
        if row[0] != str(word_id):
            raise RecordError("id-order", f"IDs out of order: expected {word_id}, got {row[0][:20]}")


class FrameWriter(Writer):
    """A writer of sentences with their frames. If the input has the same format, its malformed records are retained."""

    def __init__(self, format_name: str, format_propositions: Callable[[Propositions], str], header: str = "") -> None:
        self.header = header.encode()
        self._format_name = format_name
        self._format_propositions = format_propositions

    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        records = [(item.line, self._format_propositions(item)) for item in batch.get_propositions()]
        rejects = batch.all_rejects
        text = join_records(records, rejects if batch.format == self._format_name else ())
        return EncodedChunk(text.encode(), self._format_name, len(records), tuple(rejects))
