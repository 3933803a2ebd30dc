"""What CoNLL-U, CoNLL-X and KLUE-DP share: records of numbered, tab-separated rows, with blank lines between them."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress, pairwise

import numpy as np

from gumun.arrays.segments import compute_offsets
from gumun.document.word_table import WordTable
from gumun.formats.base import IdOffset, RawChunk, ReadOptions
from gumun.io.byte_ranges import decode_records, split_encoded_records
from gumun.io.sources import Source

# The scores of a sample in which every row is damaged. They select the reader that can report the damage.
DAMAGED_SCORE = 0.55
DAMAGED_SCORE_WITH_COMMENTS = 0.6
_MAX_SCORED_LINES = 400
# A title or a row of column names starts with neither `#` nor an ID. Skipping it cannot lose a word, because the next
# sentence is still checked to start at ID 1.
_TITLE = re.compile(r"(?:[^\S\n]*\n)*+(?:(?![^\S\n]*(?:#|\d[-.\d]*\s))(?:(?i:ID|INDEX)\t.*|[^\t\n]+\t*)\n){1,3}")
# Blank lines after a row. Those after a comment are no boundary, so a comment stays in the chunk of its sentence.
_LAST_RECORD_END = re.compile(r"(?s:.*\n)?(?!#)[^\S\n]*+\S.*+\n(?:[^\S\n]*+\n)++")
_FIRST_ROW = re.compile(r"^1\t", re.MULTILINE)


def score_rows(
    sample: str, valid_row: re.Pattern[str], damaged_row: re.Pattern[str], comment: re.Pattern[str]
) -> float:
    """Return 0 unless most lines are rows, and otherwise a score that rises to 1 with the well-formed fraction.

    Args:
        sample: The start of a file.
        valid_row: Matches a well-formed row.
        damaged_row: Matches a line that is recognizably a row, in a sample with no other evidence of the format.
        comment: Matches a comment that is characteristic of the format.
    """
    title_line_count = 0
    if title := _TITLE.match(sample):
        title_line_count = title[0].strip().count("\n") + 1
        sample = sample[title.end() :]
    lines = [line for line in sample.split("\n", _MAX_SCORED_LINES)[:_MAX_SCORED_LINES] if line.strip()]
    rows = [line for line in lines if not line.startswith("#")]
    valid_count = sum(bool(valid_row.match(row)) for row in rows)
    has_comments = any(map(comment.match, lines))
    if valid_count or has_comments:
        recognized_count = sum(row[0].isdigit() for row in rows)
    else:
        recognized_count = sum(bool(damaged_row.match(row)) for row in rows)
    if 2 * recognized_count <= len(rows) or (recognized_count < title_line_count and not has_comments):
        return 0.0
    min_score = DAMAGED_SCORE_WITH_COMMENTS if has_comments else DAMAGED_SCORE
    return 1 - (1 - min_score) * (1 - valid_count / len(rows))


def split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    """Yield chunks of whole records, without the file's title."""
    for line_number, data, byte_range in split_encoded_records(source, texts, _LAST_RECORD_END):
        if line_number == 1 and (title := _TITLE.match(data.decode(errors="surrogateescape"))):
            data = decode_records(source.name, line_number, data)[title.end() :].encode()
            line_number += title[0].count("\n")
            byte_range = None
        if data[:1].isalnum() or data.startswith(b"#") or data.decode(errors="replace").strip():
            yield RawChunk(source.format or "", source.name, source.label, data, line_number, byte_range=byte_range)


def split_counted_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    """Yield chunks with `id_offsets`."""
    sentence_count = 0
    for chunk in split_records(source, texts, options):
        yield chunk._replace(id_offsets=(IdOffset(chunk.first_line, source.label, sentence_count),))
        sentence_count += chunk.data.count(b"\n1\t") + chunk.data.startswith(b"1\t")


def create_sentence_ids(chunk: RawChunk, table: WordTable) -> list[str]:
    """Return an id, from the file's name and the record's number, for each sentence of `table` that has words."""
    has_words = table.sentence_lengths > 0
    sentence_counts = has_words.astype(np.int64)
    for index, reject in table.parse_errors.items():
        sentence_counts[index] = len(_FIRST_ROW.findall(reject.text))
    cumulative_counts = compute_offsets(sentence_counts).tolist()
    starts = np.searchsorted(table.line_numbers, [offset.line for offset in chunk.id_offsets]).tolist()
    sentence_ids = []
    for offset, (start, stop) in zip(chunk.id_offsets, pairwise([*starts, len(table)]), strict=True):
        shift = offset.previous_count - cumulative_counts[start]
        sentence_ids += [f"{offset.label}-{count + shift}" for count in cumulative_counts[start + 1 : stop + 1]]
    return list(compress(sentence_ids, has_words.tolist()))
