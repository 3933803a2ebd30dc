"""The entry point of every job."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from gumun.errors import UsageError
from gumun.io.atomic import STDOUT
from gumun.io.concurrency import count_available_cores
from gumun.io.overwrite import is_same_file
from gumun.io.sources import Source
from gumun.jobs.directory_job import DirectoryJob
from gumun.jobs.events import OnEvent
from gumun.jobs.executors import TaskExecutor, open_cpu_executor
from gumun.jobs.file_job import write_file
from gumun.jobs.job import Job, JobResult
from gumun.jobs.output_directory import open_output_directory
from gumun.jobs.spec import JobSpec


def is_output_directory(output: str | Path | None, input_paths: Sequence[str | Path]) -> bool:
    """Return whether `output` is a directory, ends in a slash, or is a new name without a suffix for a directory."""
    if output is None or output == STDOUT:
        return False
    path = Path(output)
    if path.is_dir() or str(output).endswith(("/", os.sep)):
        return True
    return not (path.exists() or path.suffix) and any(Path(input_path).is_dir() for input_path in input_paths)


def run_job(
    spec: JobSpec,
    sources: Sequence[Source],
    output: str | Path | None,
    *,
    on_event: OnEvent,
    input_paths: Sequence[str | Path] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> JobResult:
    """Apply `spec` to `sources`, resuming an interrupted run if there is one.

    Args:
        output: A file, a directory in which each source gets its own file, or None for standard output.
        on_event: Receives the rejects and the progress.
        input_paths: The files and directories from which `sources` were found. The default is the sources' paths.
        jobs: The number of local cores to use. The default is all.
        scheduler: The address of a Dask scheduler that runs the tasks instead.
        force: Replace files even if their content is lost.

    Raises:
        UsageError: `output` would destroy an input.
        GumunError: An input cannot be read, unless `output` is a directory; then it is among the result's failures.
    """
    input_paths = input_paths or [source.path for source in sources]
    output_path = None if output is None or output == STDOUT else Path(output)
    is_directory = is_output_directory(output, input_paths)
    if output_path and is_directory:
        if any(is_same_file(output_path, input_path) for input_path in input_paths):
            raise UsageError(f"{output_path} is an input too; choose another directory, which may be inside it")
        if not all(source.is_in_directory or source.is_file for source in sources):
            raise UsageError("an output directory needs files or directories as input, got a pipe")
    for source in sources:
        source.allows_byte_ranges = True
    with _open_executor(spec, sources, jobs or count_available_cores(), scheduler, on_event) as executor:
        job = Job(executor.spec, executor, force, on_event)
        if output_path and is_directory:
            with open_output_directory(output_path) as directory:
                return DirectoryJob(job, sources, directory).write_files()
        return write_file(job, sources, output_path, input_paths)


def _open_executor(
    spec: JobSpec, sources: Sequence[Source], jobs: int, scheduler: str | None, on_event: OnEvent
) -> AbstractContextManager[TaskExecutor]:
    """Choose where the job runs. Only the chosen executor is imported, to shorten the start of small jobs."""
    if scheduler:
        from gumun.jobs.cluster import open_cluster_executor

        return open_cluster_executor(spec, scheduler, on_event)
    if spec.pipeline_config:
        from gumun.jobs.device_selection import resolve_local_device, uses_gpu_servers

        spec = resolve_local_device(spec, sources, jobs)
        if uses_gpu_servers(spec):
            from gumun.jobs.gpu_executor import open_gpu_executor

            return open_gpu_executor(spec, jobs, sources)
    return open_cpu_executor(spec, jobs, sources)
