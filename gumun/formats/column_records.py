"""The parts of an entity or role column file that are not sentences: its title, comments and malformed records."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Passage
from gumun.errors import Reject
from gumun.formats.base import Record, split_paragraphs
from gumun.io.sources import Source

# `Record.line` cannot identify the first record, because line numbers are shifted when small files are batched.
_FILE_START = ("file start",)


def split_column_records(source: Source, texts: Iterable[str]) -> Iterator[list[Record]]:
    """Yield records as `split_paragraphs` does, with the one on the first line flagged for `can_have_title`."""
    for records in split_paragraphs(source, texts):
        if records[0].line == 1:
            records[0] = records[0]._replace(comments=_FILE_START)
        yield records


def can_have_title(record: Record) -> bool:
    """Return whether `record` starts on the first line of its file."""
    return record.comments == _FILE_START


def join_records(records: Sequence[tuple[int, str]], rejects: Sequence[Reject]) -> str:
    """Concatenate `records`, which are pairs of a line number and a text, and the text of `rejects`, in line order."""
    if rejects:
        rejected_records = [(reject.line, reject.text.rstrip("\n") + "\n\n") for reject in rejects if reject.text]
        records = sorted([*records, *rejected_records], key=itemgetter(0))
    return "".join(text for _, text in records)


def list_text_passages(batch: DocumentBatch) -> list[Passage]:
    """Return the passages of `batch`, without those that stand for a BIO file's comment-only records."""
    return [passage for passage in batch.add_passages().passages or () if passage.text or not passage.source_rows]
