"""The interface of whatever runs a job's tasks, and the threads and processes that run them on this machine's CPUs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gumun.document.layers import Layer
from gumun.formats.base import EncodedChunk
from gumun.formats.reader import ProcessPoolPolicy
from gumun.io.concurrency import create_process_pool, release_free_memory
from gumun.io.sources import Source
from gumun.jobs.spec import JobSpec
from gumun.jobs.worker import ChunkTask, JobWorker

if TYPE_CHECKING:
    from gumun.inference.backend import Backend

_process_worker: JobWorker  # set only in a worker process


class TaskExecutor(NamedTuple):
    """Runs tasks.

    Attributes:
        spec: The job that it runs, whose device is not `auto`.
        max_pending: The number of submitted tasks that keeps every worker busy.
    """

    spec: JobSpec
    submit: Callable[[ChunkTask], Future[list[EncodedChunk]]]
    max_pending: int


@contextmanager
def open_cpu_executor(spec: JobSpec, jobs: int, sources: Sequence[Source]) -> Iterator[TaskExecutor]:
    """Run tasks on `jobs` threads, or on processes once there is enough work that holds the GIL."""
    worker: JobWorker | None = JobWorker(spec, jobs)
    policy = ProcessPoolPolicy(sources, jobs)
    thread_pool = ThreadPoolExecutor(jobs)
    process_pool: Executor | None = None
    first_future: Future[list[EncodedChunk]] | None = None

    def submit(task: ChunkTask) -> Future[list[EncodedChunk]]:
        nonlocal worker, process_pool, first_future
        if worker and policy.needs_processes(task.chunks[0], worker.estimate_gil_fraction(task)):
            if first_future:  # only a finished task shows whether the input needs Kiwi
                wait([first_future])
            if worker.can_replicate_per_process:
                process_pool = create_process_pool(jobs, partial(load_process_worker, spec))
                thread_pool.shutdown()  # its tasks finish while the processes start
                worker = None
                release_free_memory()
        if process_pool:
            return submit_to_process(process_pool, task)
        assert worker
        future = thread_pool.submit(worker.process_task, task)
        first_future = first_future or future
        return future

    try:
        yield TaskExecutor(spec, submit, jobs + max(2, jobs // 2))
    finally:
        thread_pool.shutdown(wait=False, cancel_futures=True)
        if process_pool:
            process_pool.shutdown(cancel_futures=True)


def submit_to_process(pool: Executor, task: ChunkTask) -> Future[list[EncodedChunk]]:
    return pool.submit(_run_in_process, task.omit_file_data())


def _run_in_process(task: ChunkTask) -> list[EncodedChunk]:
    return _process_worker.process_task(task)


def load_process_worker(spec: JobSpec, backends: Mapping[Layer, Backend] | None = None) -> None:
    """Initialize a worker process for the tasks of `submit_to_process`."""
    global _process_worker
    _process_worker = JobWorker(spec, 1, backends)
