"""The work on each chunk, which runs in a thread, in a worker process or on another machine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.document.word_table import Column
from gumun.errors import UsageError
from gumun.formats.base import EncodedChunk, RawChunk
from gumun.formats.reader import estimate_gil_fraction, parse_chunk
from gumun.formats.registry import PLAIN_TEXT_FORMATS
from gumun.formats.writer import encode_batch
from gumun.io.byte_ranges import decode_records
from gumun.jobs.chunk_groups import ChunkGroup
from gumun.jobs.spec import JobSpec

if TYPE_CHECKING:
    from gumun.inference.backend import Backend

# Threads contend for the GIL, and each one after the second loses about this fraction of the annotation time.
_GIL_CONTENTION_PER_THREAD = 0.025
# The fraction of a parse that is pure Python if the output format is serialized sentence by sentence.
_SERIALIZATION_GIL_FRACTION = 0.3


class ChunkTask(NamedTuple):
    """One unit of work: a chunk, or the chunks of several small files.

    Attributes:
        in_place_path: An input that the output replaces, and whose annotation must therefore not be overwritten.
        can_reread_file: False if the file has changed since the chunk was split off.
    """

    chunks: Sequence[RawChunk]
    output_format: str
    in_place_path: str | None = None
    can_reread_file: bool = True

    def omit_file_data(self) -> ChunkTask:
        """Return the task without the data that a process on this machine can read from the file."""
        chunk = self.chunks[0]
        return self._replace(chunks=[chunk._replace(data=b"")]) if chunk.byte_range and self.can_reread_file else self


class JobWorker:
    """A job with its models loaded. Several threads may call `process_task` at once.

    `backends` is as in `Pipeline.load`.
    """

    def __init__(self, spec: JobSpec, jobs: int, backends: Mapping[Layer, Backend] | None = None) -> None:
        self._spec = spec
        self._jobs = jobs
        self._pipeline = None
        if spec.pipeline_config:
            from gumun.pipeline.pipeline import Pipeline

            self._pipeline = Pipeline.load(spec.pipeline_config, jobs, backends)

    @property
    def can_replicate_per_process(self) -> bool:
        """Whether a copy in each worker process is known to take little memory."""
        return self._pipeline is None or self._pipeline.can_replicate_per_process

    def process_task(self, task: ChunkTask) -> list[EncodedChunk]:
        """Parse, annotate and serialize the chunks of `task`, and return one result for each.

        Raises:
            FileChangedError: The task omits its data, and the file has changed.
            InvalidEncodingError: The task is a byte range that is not UTF-8.
        """
        group = ChunkGroup(task.chunks) if len(task.chunks) > 1 else None
        options = self._spec.read_options
        batch = group.parse(options) if group else parse_chunk(_load_chunk(task.chunks[0]), options)
        if self._pipeline:
            if batch.path == task.in_place_path and _has_layer(batch, self._spec.layer):
                raise UsageError(
                    f"{batch.path} is also an input, whose {self._spec.layer} would be lost; "
                    "choose another path for `output`, or pass `force=True` to replace it"
                )
            batch = self._pipeline.annotate_batch(batch)
        batches = group.split(batch) if group else [batch]
        return [encode_batch(batch, task.output_format, self._spec.layer) for batch in batches]

    def estimate_gil_fraction(self, task: ChunkTask) -> float:
        """Return the fraction of the time for `task` that only more processes could shorten."""
        fraction = estimate_gil_fraction(task.chunks[0], self._spec.read_options)
        if self._pipeline and self._jobs <= 2 and task.chunks[0].format in PLAIN_TEXT_FORMATS:
            fraction = 0.0  # the network dominates: two threads are as fast as two processes, in half the memory
        if task.output_format != "conllu":
            fraction = max(fraction, _SERIALIZATION_GIL_FRACTION)
        if self._pipeline:
            fraction = max(fraction, _GIL_CONTENTION_PER_THREAD * (self._jobs - 2))
        return fraction


def _load_chunk(chunk: RawChunk) -> RawChunk:
    """Return `chunk` with its data, which is valid UTF-8."""
    if chunk.byte_range is None:
        return chunk
    data = chunk.data or chunk.byte_range.read_bytes()
    decode_records(chunk.path, chunk.first_line, data)
    return chunk._replace(data=data)


def _has_layer(batch: DocumentBatch, layer: Layer) -> bool:
    if layer == Layer.ENTITIES:
        return any(passage.entities for passage in batch.passages or ())
    if layer == Layer.FRAMES:
        return any(batch.frames or ())
    return not batch.get_words().get_column(Column.HEAD).is_empty().all()
