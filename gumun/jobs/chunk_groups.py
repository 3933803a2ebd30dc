"""Parsing and annotating the chunks of many small files as one batch, which pays the fixed cost of a batch once.

Each chunk's line numbers are shifted into a range that no other chunk uses. They then identify the file of every
sentence, passage and reject in the annotated batch, and are shifted back when it is split.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gumun.arrays.segments import compute_offsets
from gumun.document.batch import DocumentBatch
from gumun.document.table_slice import TableSlicer
from gumun.errors import Reject
from gumun.formats.base import RawChunk, ReadOptions
from gumun.formats.reader import parse_chunk

_RECORD_SEPARATOR = b"\n\n"


def can_group(previous: RawChunk, chunk: RawChunk) -> bool:
    """Return whether `chunk` can follow `previous` in a group."""
    if previous.byte_range or chunk.byte_range:
        return False
    return chunk.path != previous.path and chunk.format == previous.format and chunk.context == previous.context


class ChunkGroup:
    """Chunks for which `can_group` holds."""

    def __init__(self, chunks: Sequence[RawChunk]) -> None:
        self._chunks = chunks
        self._line_shifts = []
        self._line_boundaries = [1]
        for chunk in chunks:
            if chunk.records:
                first_line = min(record.line for record in chunk.records)
                line_count = max(record.line + record.text.count("\n") for record in chunk.records) + 1 - first_line
            else:
                first_line = chunk.first_line
                line_count = chunk.data.count(b"\n") + len(_RECORD_SEPARATOR)
            self._line_shifts.append(self._line_boundaries[-1] - first_line)
            self._line_boundaries.append(self._line_boundaries[-1] + line_count)

    def parse(self, options: ReadOptions) -> DocumentBatch:
        """Return one batch with the documents of all the chunks."""
        pairs = list(zip(self._chunks, self._line_shifts, strict=True))
        merged_chunk = self._chunks[0]._replace(
            data=b"".join(chunk.data + _RECORD_SEPARATOR for chunk in self._chunks if not chunk.records),
            first_line=1,
            records=[record._replace(line=record.line + shift) for chunk, shift in pairs for record in chunk.records],
            rejects=(),
            id_offsets=tuple(
                offset._replace(line=offset.line + shift) for chunk, shift in pairs for offset in chunk.id_offsets
            ),
        )
        return parse_chunk(merged_chunk, options)

    def split(self, batch: DocumentBatch) -> Iterator[DocumentBatch]:
        """Yield each chunk's part of `batch`, which is the result of `parse` with any layers added."""
        slicer = None if batch.words is None else TableSlicer(batch.words)
        sentence_ranges = self._find_ranges(() if batch.words is None else batch.words.line_numbers.tolist())
        passage_ranges = self._find_ranges([passage.line for passage in batch.passages or ()])
        sentence_offsets = None if batch.sentence_counts is None else compute_offsets(batch.sentence_counts)
        rejects = self._distribute_rejects(batch.rejects)
        repair_warnings = self._distribute_rejects(batch.repair_warnings)
        for index, (chunk, shift) in enumerate(zip(self._chunks, self._line_shifts, strict=True)):
            sentences = sentence_ranges[index]
            passages = None
            sentence_counts = None
            if batch.passages is not None:
                passage_range = passage_ranges[index]
                passages = [replace(passage, line=passage.line - shift) for passage in batch.passages[passage_range]]
                if sentence_offsets is not None:
                    offsets = sentence_offsets[passage_range.start : passage_range.stop + 1]
                    sentence_counts = np.diff(np.maximum(offsets, sentences.start))
            yield replace(
                batch,
                path=chunk.path,
                passages=passages,
                words=slicer.create_slice(sentences.start, sentences.stop, chunk.path, shift) if slicer else None,
                sentence_counts=sentence_counts,
                frames=batch.frames and batch.frames[sentences],
                source_columns=batch.source_columns and batch.source_columns[sentences],
                rejects=(*chunk.rejects, *rejects[index]),
                repair_warnings=tuple(repair_warnings[index]),
                sentence_id_prefix=batch.sentence_id_prefix and chunk.label,
            )

    def _find_ranges(self, line_numbers: Sequence[int]) -> list[slice]:
        """Return the range of `line_numbers` that belongs to each chunk."""
        boundaries = [bisect_left(line_numbers, line_number) for line_number in self._line_boundaries]
        return [slice(start, stop) for start, stop in pairwise(boundaries)]

    def _distribute_rejects(self, rejects: Iterable[Reject]) -> list[list[Reject]]:
        rejects_by_chunk: list[list[Reject]] = [[] for _ in self._chunks]
        for reject in rejects:
            index = bisect_left(self._line_boundaries, reject.line + 1, 1, len(self._chunks)) - 1
            line_number = reject.line - self._line_shifts[index]
            rejects_by_chunk[index].append(reject._replace(path=self._chunks[index].path, line=line_number))
        return rejects_by_chunk
