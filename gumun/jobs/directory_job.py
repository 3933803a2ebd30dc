"""A job that writes one file in an output directory for each input file."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from gumun.errors import GumunError, Reject, UsageError
from gumun.formats.base import RawChunk
from gumun.formats.reader import split_sources
from gumun.formats.writer import get_output_suffix, write_chunks
from gumun.io.atomic import AtomicFileGroup, StaleTempFiles
from gumun.io.byte_ranges import InvalidEncodingError, get_file_version
from gumun.io.sources import COMPRESSION_SUFFIXES, Source, hash_file, strip_compression_suffix
from gumun.jobs.chunk_cache import ChunkCache
from gumun.jobs.events import FileFailed, FileSkipped, FileWritten
from gumun.jobs.job import EmptyResultError, Job, JobResult
from gumun.jobs.output_directory import STATE_DIRECTORY, CompletionRecord, OutputDirectory, compute_output_stems
from gumun.jobs.scheduling import ChunkResult, ChunkScheduler
from gumun.jobs.worker import ChunkTask

# If a power failure empties a smaller new file, its digest shows that, and the next run writes it again.
_MIN_SYNCED_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class _FileStart:
    """Precedes the chunks of a file. An up-to-date file has no chunks and no `_FileEnd`."""

    record: CompletionRecord
    is_up_to_date: bool = False


@dataclass(frozen=True, slots=True)
class _FileEnd:
    was_modified: bool  # while it was read, so that its digest may not be of the bytes that were processed


type _Marker = _FileStart | _FileEnd | FileFailed
type _ResultStream = Iterator[ChunkResult | _Marker]


class _InputFileError(Exception):
    """One input cannot be read. Unlike a full disk or a dead worker, this does not affect the later files."""


class DirectoryJob:
    """A thread reads the inputs as one stream of chunks and markers, so that a task can span several files."""

    def __init__(self, job: Job, sources: Sequence[Source], directory: OutputDirectory) -> None:
        self._job = job
        self._sources = sources
        self._directory = directory
        self._fingerprint = job.spec.compute_fingerprint()
        self._cache = ChunkCache(directory.path / STATE_DIRECTORY / "chunks", self._fingerprint)
        self._stale_files = StaleTempFiles()

    def write_files(self) -> JobResult:
        """Write every output that is not up to date. An input that cannot be read fails alone.

        Raises:
            UsageError: An output would replace an input, or two inputs would have the same output.
        """
        result = JobResult()
        scheduler = ChunkScheduler(self._job.executor, self._cache, self._create_task, groups_files=True)
        with closing(self._cache), closing(scheduler.process_items(self._read_sources())) as stream:
            for marker in stream:
                try:
                    if isinstance(marker, FileFailed):
                        raise _InputFileError(marker.message)
                    assert isinstance(marker, _FileStart)
                    if marker.is_up_to_date:
                        result.sentence_count += self._skip_file(marker.record)
                        result.skipped_file_count += 1
                    else:
                        result.sentence_count += self._write_file(marker.record, stream)
                        result.written_file_count += 1
                except (_InputFileError, EmptyResultError) as error:
                    result.failures.append(str(error))
                    self._job.on_event(FileFailed(str(error)))
                self._cache.finish_output()
        self._cache.clear()
        return result

    def _create_task(self, chunks: list[RawChunk]) -> ChunkTask:
        return ChunkTask(chunks, self._job.resolve_output_format(chunks[0].format))

    def _read_sources(self) -> Iterator[RawChunk | _Marker]:
        for source, stem in zip(self._sources, compute_output_stems(self._sources), strict=True):
            try:
                yield from self._read_source(source, stem)
            except UsageError:
                raise
            except GumunError as error:
                yield FileFailed(str(error))
            except OSError as error:
                yield FileFailed(f"{error.filename or source.name}: {error.strerror}")

    def _read_source(self, source: Source, stem: str) -> Iterator[RawChunk | _Marker]:
        spec = self._job.spec
        version = get_file_version(source.path)
        input_name = self._directory.get_input_name(source)
        input_digest = hash_file(source.path)
        compression_suffix = next((suffix for suffix in COMPRESSION_SUFFIXES if source.path.endswith(suffix)), "")
        key_parts = [self._fingerprint, input_digest, source.label, source.encoding, stem, compression_suffix]
        key = hashlib.sha256(ascii(key_parts).encode()).hexdigest()
        if record := self._directory.find_record(key):
            source.format = record.input_format
            source.position = source.size or 0
            yield _FileStart(record._replace(input_name=input_name), is_up_to_date=True)
            return

        chunks = map(_check_readable, split_sources([source], spec.read_options))
        first_chunks = list(islice(chunks, 1))  # this sets `source.format`
        output_name = stem + self._get_output_suffix(source) + compression_suffix
        record = CompletionRecord(output_name, input_name, input_digest, source.format, spec.kind, key)
        self._check_output(record)
        yield _FileStart(record)
        yield from chain(first_chunks, chunks)
        yield _FileEnd(was_modified=get_file_version(source.path) != version)

    def _get_output_suffix(self, source: Source) -> str:
        spec = self._job.spec
        if spec.output_format is None and self._job.resolve_output_format(source.format) == "bio":
            return strip_compression_suffix(source.relative_path).suffix  # the file is rewritten in its own layout
        return get_output_suffix(spec.output_format, source.format or "", spec.layer)

    @cached_property
    def _input_file_ids(self) -> set[tuple[int, int]]:
        paths = chain((Path(source.path) for source in self._sources), *self._job.spec.list_files().values())
        return {get_file_version(path)[:2] for path in paths if path.exists()}

    def _check_output(self, record: CompletionRecord) -> None:
        path = self._directory.path / record.output_name
        if not path.exists():
            return
        if get_file_version(path)[:2] in self._input_file_ids:
            raise UsageError(f"{path} is an input, and would be replaced; choose another directory for `output`")
        if not path.is_file():
            raise GumunError(f"{path}: not replaced, because it is not a regular file")
        if not self._job.force and path.stat().st_size > 0:
            self._directory.check_replaceable(record)

    def _skip_file(self, record: CompletionRecord) -> int:
        for reject in record.rejects:
            self._job.report_reject(reject)
        self._directory.retain_record(record)
        self._job.on_event(FileSkipped(self._directory.path / record.output_name))
        return record.sentence_count

    def _write_file(self, record: CompletionRecord, stream: _ResultStream) -> int:
        """Write the results up to the next marker of `stream`, and return the number of sentences."""
        rejects = []

        def report_reject(reject: Reject) -> None:
            rejects.append(reject)
            self._job.report_reject(reject)

        def take_results() -> Iterator[ChunkResult]:
            nonlocal record
            while isinstance(item := next(stream), tuple):
                if isinstance(item[1], InvalidEncodingError):
                    next(marker for marker in stream if not isinstance(marker, tuple))  # skips the rest of the file
                    raise _InputFileError(str(item[1]))
                yield item
            if isinstance(item, FileFailed):
                raise _InputFileError(item.message)
            if isinstance(item, _FileEnd) and item.was_modified:
                record = record._replace(key="")

        path = self._directory.path / record.output_name
        output_format = self._job.resolve_output_format(record.input_format)
        results = self._job.track_results(take_results())
        with AtomicFileGroup(self._stale_files, _MIN_SYNCED_BYTES) as file_group:
            with file_group.open(path) as output:
                sentence_count = write_chunks(results, output, output_format, self._job.spec.layer, report_reject)
            output_digest = hash_file(file_group.temp_paths[0])
            self._directory.append_record(
                record._replace(output_digest=output_digest, sentence_count=sentence_count, rejects=tuple(rejects))
            )
        self._job.on_event(FileWritten(path))
        return sentence_count


def _check_readable(chunk: RawChunk) -> RawChunk:
    """Make a file that is no corpus fail, instead of being a reject with an empty output."""
    if not chunk.format:
        raise GumunError(f"{chunk.path}: {chunk.rejects[0].reason}")
    return chunk
