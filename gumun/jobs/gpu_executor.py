"""Running the tasks of a job in worker processes that share this machine's GPUs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from math import ceil
from multiprocessing.process import BaseProcess
from socket import socket

from gumun.inference import gpu_detection
from gumun.io.concurrency import MAX_PROCESSES
from gumun.io.messages import create_socket_pair
from gumun.io.process_pool import ProcessPool, start_process, stop_processes
from gumun.io.sources import Source
from gumun.jobs.executors import TaskExecutor, load_process_worker, submit_to_process
from gumun.jobs.gpu_server import RemoteBackend, ServerClient, load_gpu_backends, run_server
from gumun.jobs.spec import JobSpec

# While one of a worker's tasks waits for the GPU, the other uses its core.
_TASKS_PER_GPU_WORKER = 2
# A smaller input does not get a worker for each core.
_MIN_BYTES_PER_GPU_WORKER = 1 << 18


@contextmanager
def open_gpu_executor(spec: JobSpec, jobs: int, sources: Sequence[Source]) -> Iterator[TaskExecutor]:
    """Start a server process for each GPU, and worker processes that are assigned to the servers in turn."""
    worker_count = min(max(1, jobs - 1), MAX_PROCESSES)
    if all(source.is_file for source in sources):
        input_bytes = sum(source.size or 0 for source in sources)
        worker_count = min(worker_count, max(1, ceil(input_bytes / _MIN_BYTES_PER_GPU_WORKER)))
    servers: list[BaseProcess] = []
    with ExitStack() as job_resources:
        job_resources.callback(stop_processes, servers)
        # A process sees the death of its peer only if no other process has that end of their socket pair.
        with ExitStack() as inherited_sockets:

            def start_server(gpu_index: int, client_count: int) -> list[list[socket]]:
                pairs = [
                    list(map(inherited_sockets.enter_context, create_socket_pair()))
                    for _ in range(client_count * _TASKS_PER_GPU_WORKER)
                ]
                server_sockets = [pair[0] for pair in pairs]
                servers.append(
                    start_process(run_server, load_gpu_backends, spec.pipeline_config, gpu_index, server_sockets)
                )
                return [[pair[1] for pair in pairs[index::client_count]] for index in range(client_count)]

            # Counting GPUs initializes the driver, so the first server starts before that, connected to all workers.
            worker_sockets = start_server(0, worker_count)
            gpu_count = min(gpu_detection.count_gpus(), worker_count)
            for gpu_index in range(1, gpu_count):
                client_count = len(worker_sockets[gpu_index::gpu_count])
                worker_sockets[gpu_index::gpu_count] = start_server(gpu_index, client_count)
            initializers = [partial(_connect_process_worker, spec, sockets) for sockets in worker_sockets]
            pool = ProcessPool(initializers, _TASKS_PER_GPU_WORKER)
            job_resources.callback(pool.shutdown, cancel_futures=True)
        yield TaskExecutor(spec, partial(submit_to_process, pool), 2 * _TASKS_PER_GPU_WORKER * worker_count)


def _connect_process_worker(spec: JobSpec, connections: Sequence[socket]) -> None:
    assert spec.pipeline_config
    client = ServerClient(connections)
    load_process_worker(spec, {layer: RemoteBackend(client, layer) for layer in spec.pipeline_config.layers})
