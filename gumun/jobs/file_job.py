"""A job that writes all its inputs to one file or stream."""

from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from gumun.errors import Reject
from gumun.formats.base import RawChunk
from gumun.formats.reader import split_sources
from gumun.formats.writer import write_chunks
from gumun.io.atomic import is_stream, make_hidden_path, open_output
from gumun.io.overwrite import create_overwrite_error, guard_output, is_same_file
from gumun.io.sources import Source
from gumun.jobs.chunk_cache import ChunkCache
from gumun.jobs.job import Job, JobResult
from gumun.jobs.scheduling import ChunkScheduler
from gumun.jobs.worker import ChunkTask

# The only format that passes through with everything that its input has.
_LOSSLESS_FORMAT = "conllu"


def write_file(
    job: Job, sources: Sequence[Source], output: Path | None, input_paths: Sequence[str | Path]
) -> JobResult:
    """Write `sources` to `output`, or to standard output. A job from files to a file can be resumed.

    Raises:
        UsageError: `output` is an input whose content would be lost, and `job.force` is false.
    """
    spec = job.spec
    reads_files = all(source.is_in_directory or source.is_file for source in sources)
    cache = None
    in_place_path = None
    other_inputs = list(input_paths)
    if output and not is_stream(output):
        if reads_files:
            cache = ChunkCache(make_hidden_path(output.resolve(), "chunks"), spec.compute_fingerprint())
        if output.exists():
            other_inputs = [path for path in input_paths if not is_same_file(output, path)]
            if not job.force:
                in_place_path = next((source.name for source in sources if is_same_file(output, source.path)), None)
        other_inputs += [path for paths in spec.list_files().values() for path in paths]
    output_format = spec.output_format

    def refuse_in_place(problem: str) -> None:
        raise create_overwrite_error(str(output), f"is also an input, and {problem}", "output", job.force)

    def create_task(chunks: list[RawChunk]) -> ChunkTask:
        nonlocal output_format
        chunk = chunks[0]
        task_format = output_format or job.resolve_output_format(chunk.format)
        if chunk.format:  # the first readable input decides for all
            output_format = task_format
        if chunk.path == in_place_path:
            if {chunk.format, task_format} != {_LOSSLESS_FORMAT}:
                refuse_in_place(f"writing {chunk.format} as {task_format} may lose content")
            if spec.read_options.conversion and spec.read_options.conversion.labels == "ud":
                refuse_in_place("its labels would be lost")
        return ChunkTask(chunks, task_format, in_place_path)

    def report_reject(reject: Reject) -> None:
        job.report_reject(reject)
        if reject.path == in_place_path:
            refuse_in_place("its rejected records would be lost")

    scheduler = ChunkScheduler(job.executor, cache, create_task, groups_files=reads_files and not in_place_path)
    with (
        closing(cache) if cache else nullcontext(),
        guard_output(output, other_inputs, force=job.force),
        open_output(output) as stream,
        closing(scheduler.process_items(split_sources(sources, spec.read_options))) as results,
    ):
        sentence_count = write_chunks(job.track_results(results), stream, spec.output_format, spec.layer, report_reject)
    if cache:
        cache.clear()
    return JobResult(sentence_count)
