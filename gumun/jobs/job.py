"""What a job into one file and a job into a directory have in common."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gumun.errors import GumunError, Reject
from gumun.formats.base import EncodedChunk
from gumun.formats.writer import resolve_output_format
from gumun.io.byte_ranges import InvalidEncodingError
from gumun.jobs.events import ChunkFinished, OnEvent, RecordRejected
from gumun.jobs.executors import TaskExecutor
from gumun.jobs.scheduling import ChunkResult
from gumun.jobs.spec import JobSpec


class EmptyResultError(GumunError):
    """An input has content, but gave neither output nor rejects."""


@dataclass
class JobResult:
    """The totals of a job. All but `sentence_count` are about the files of an output directory."""

    sentence_count: int = 0
    written_file_count: int = 0
    skipped_file_count: int = 0
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """A running job."""

    spec: JobSpec
    executor: TaskExecutor
    force: bool
    on_event: OnEvent

    def resolve_output_format(self, input_format: str | None) -> str:
        return resolve_output_format(self.spec.output_format, input_format or "", self.spec.layer)

    def report_reject(self, reject: Reject) -> None:
        self.on_event(RecordRejected(reject))

    def track_results(self, results: Iterable[ChunkResult]) -> Iterator[EncodedChunk]:
        """Yield and report each result.

        Raises:
            EmptyResultError: At the end, if an input that is not blank has given nothing.
            InvalidEncodingError: A result is that error.
        """
        has_result_by_path: dict[str, bool] = {}
        for chunk, result in results:
            if isinstance(result, InvalidEncodingError):
                raise result
            if result.data or result.rejects or result.sentence_count:
                has_result_by_path[chunk.path] = True
            elif chunk.records or chunk.data.strip():
                has_result_by_path.setdefault(chunk.path, False)
            yield result
            self.on_event(ChunkFinished(result.sentence_count))
        for path, has_result in has_result_by_path.items():
            if not has_result:
                raise EmptyResultError(f"{path}: the input is not empty, but has no sentence; check `format`")
