"""Running the tasks of a job on a dask.distributed cluster."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from threading import Lock

from gumun.errors import GumunError
from gumun.formats.base import EncodedChunk
from gumun.inference.gpu_detection import count_gpus
from gumun.jobs.device_selection import needs_pytorch, set_device
from gumun.jobs.events import OnEvent, WaitingForWorker
from gumun.jobs.executors import TaskExecutor
from gumun.jobs.spec import JobSpec
from gumun.jobs.worker import ChunkTask, JobWorker

CONNECT_TIMEOUT_SECONDS = 15
_MIN_PENDING_CLUSTER_TASKS = 16
_WORKER_LOAD_LOCK = Lock()


class _SpecHandle:
    """A job's spec, which a process that receives it many times recognizes by `key`."""

    def __init__(self, spec: JobSpec, key: str) -> None:
        self.spec = spec
        self.key = key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SpecHandle) and self.key == other.key


@contextmanager
def open_cluster_executor(spec: JobSpec, address: str, on_event: OnEvent) -> Iterator[TaskExecutor]:
    """Run tasks on the Dask cluster at `address`, which repeats a task if its worker dies.

    Raises:
        GumunError: The scheduler cannot be reached, or a task kills every worker that runs it.
    """
    if find_spec("distributed") is None:
        raise GumunError("`scheduler` needs gumun's cluster extra: pip install 'dask[distributed]'")
    from distributed import Client, KilledWorker
    from distributed.client import ClosedClientError, FutureCancelledError
    from distributed.comm import CommClosedError

    config = spec.pipeline_config
    is_automatic = config is not None and config.device == "auto"
    prefers_gpu = config is not None and needs_pytorch(config)
    disconnection_error = GumunError(
        f"lost the connection to the Dask scheduler at {address}; restart it, then run the job again to resume"
    )
    # The client would log a traceback for each connection error that is reported here.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL + 1)
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise GumunError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        try:
            if not client.nthreads():
                on_event(WaitingForWorker(address))
                client.wait_for_workers(1)
            max_pending = max(_MIN_PENDING_CLUSTER_TASKS, 2 * sum(client.nthreads().values()))
            if is_automatic:
                spec = set_device(spec, "cuda" if prefers_gpu and all(client.run(count_gpus).values()) else "cpu")
        except (OSError, RuntimeError, CancelledError):
            raise disconnection_error from None
        handle = _SpecHandle(spec, spec.compute_fingerprint())
        executor = client.get_executor(pure=False)
        try:
            yield TaskExecutor(
                spec, lambda task: executor.submit(_run_on_cluster, handle, _OpaqueTask(task)), max_pending
            )
        except KilledWorker:
            raise GumunError("every worker that received one chunk died, perhaps for lack of memory") from None
        except (FutureCancelledError, CancelledError, ClosedClientError, CommClosedError):
            raise disconnection_error from None


class _OpaqueTask:
    """Hides a task's lists and tuples, which Dask would search for nested calls."""

    def __init__(self, task: ChunkTask) -> None:
        self.task = task


def _run_on_cluster(handle: _SpecHandle, opaque_task: _OpaqueTask) -> list[EncodedChunk]:
    with _WORKER_LOAD_LOCK:
        worker = _load_cluster_worker(handle)
    return worker.process_task(opaque_task.task)


@lru_cache(maxsize=1)
def _load_cluster_worker(handle: _SpecHandle) -> JobWorker:
    from distributed import get_client, get_worker

    spec = handle.spec
    dask_worker = get_worker()
    if (fingerprint := spec.compute_fingerprint()) != handle.key:
        raise GumunError(
            f"job fingerprint mismatch on worker {dask_worker.address}: expected {handle.key[:12]}, "
            f"got {fingerprint[:12]}; install the same gumun version and model files on every worker"
        )
    if spec.pipeline_config and spec.pipeline_config.device == "cuda":
        from gumun.inference.devices import select_gpu

        host = dask_worker.address.rpartition(":")[0]
        host_workers = [address for address in sorted(get_client().nthreads()) if address.rpartition(":")[0] == host]
        select_gpu(host_workers.index(dask_worker.address))
    return JobWorker(spec, dask_worker.state.nthreads)
