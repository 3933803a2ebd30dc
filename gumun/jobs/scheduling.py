"""Turning a stream of chunks into tasks, and their results back into a stream in the same order."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field

from gumun.formats.base import EncodedChunk, RawChunk
from gumun.io.byte_ranges import FileChangedError, InvalidEncodingError
from gumun.io.concurrency import PrefetchIterator
from gumun.jobs.chunk_cache import ChunkCache
from gumun.jobs.chunk_groups import can_group
from gumun.jobs.executors import TaskExecutor
from gumun.jobs.worker import ChunkTask

# The chunks of consecutive files form one task up to these limits.
MAX_GROUP_BYTES = 1 << 17
MAX_GROUP_ITEMS = 2000

#: An error that concerns only one input is a result, so that a job can continue with its other inputs.
type ChunkResult = tuple[RawChunk, EncodedChunk | InvalidEncodingError]


@dataclass
class _Submission[M]:
    """Consecutive items of the stream, with the task for those that are chunks."""

    items: list[RawChunk | M] = field(default_factory=list)
    chunks: list[RawChunk] = field(default_factory=list)
    size: int = 0
    task: ChunkTask | None = None
    results: list[EncodedChunk] | Future[list[EncodedChunk]] = field(default_factory=list)


@dataclass(frozen=True)
class ChunkScheduler:
    """Runs chunks on `executor`, unless `cache` has their results.

    Attributes:
        create_task: Returns the task for some chunks. It is called in the order of the input.
        groups_files: Whether a chunk may wait for later ones. It must not if the writer of a pipe may be waiting
            for its result.
    """

    executor: TaskExecutor
    cache: ChunkCache | None
    create_task: Callable[[list[RawChunk]], ChunkTask]
    groups_files: bool

    def process_items[M](self, items: Iterable[RawChunk | M]) -> Generator[ChunkResult | M]:
        """Yield each chunk with its result, and each other item unchanged. A thread consumes `items`."""
        submissions = map(self._submit, self._group_items(items))
        with closing(PrefetchIterator(submissions, self.executor.max_pending)) as pending:
            for submission in pending:
                results = iter(self._wait_for_results(submission))
                for item in submission.items:
                    yield (item, next(results)) if isinstance(item, RawChunk) else item

    def _group_items[M](self, items: Iterable[RawChunk | M]) -> Iterator[_Submission[M]]:
        group = _Submission[M]()
        try:
            for item in items:
                if isinstance(item, RawChunk):
                    size = item.size
                    if group.chunks and (group.size + size > MAX_GROUP_BYTES or not can_group(group.chunks[-1], item)):
                        yield group
                        group = _Submission()
                    group.chunks.append(item)
                    group.size += size
                group.items.append(item)
                if not self.groups_files or group.size >= MAX_GROUP_BYTES or len(group.items) >= MAX_GROUP_ITEMS:
                    yield group
                    group = _Submission()
        except Exception:
            yield group  # what was read before an error is still processed
            raise
        yield group

    def _submit[M](self, submission: _Submission[M]) -> _Submission[M]:
        if submission.chunks:
            submission.task = self.create_task(submission.chunks)
            cached_results = self.cache.load_results(submission.task) if self.cache else None
            submission.results = cached_results or self.executor.submit(submission.task)
        return submission

    def _wait_for_results[M](self, submission: _Submission[M]) -> Sequence[EncodedChunk | InvalidEncodingError]:
        if isinstance(submission.results, list):
            return submission.results
        assert submission.task
        try:
            results = submission.results.result()
        except FileChangedError:
            submission.results = self.executor.submit(submission.task._replace(can_reread_file=False))
            return self._wait_for_results(submission)
        except InvalidEncodingError as error:
            return [error]
        if self.cache:
            self.cache.add_results(submission.task, results)
        return results
