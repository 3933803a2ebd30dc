"""The time and memory of whole processes, start-up and output included."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_POLL_SECONDS = 0.005
_POLLS_PER_MEMORY_SAMPLE = 10
_POLLS_PER_PROCESS_SCAN = 50

type Command = Sequence[object]


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the descendants that their parents waited for
    megabytes: float  # the peak resident memory of all processes together


def measure_commands(commands: Sequence[Command], environment: Mapping[str, str] | None = None) -> Measurement:
    """Run `commands` concurrently, with their output in a temporary file.

    Raises:
        subprocess.CalledProcessError: A command failed. `stderr` has the messages of all of them.
    """
    with TemporaryFile() as output, TemporaryFile() as errors:
        options = {"stdout": output, "stderr": errors, "env": {**os.environ, **(environment or {})}}
        start_cpu_seconds = _get_child_cpu_seconds()
        start_time = time.perf_counter()
        processes = [subprocess.Popen(list(map(str, command)), **options) for command in commands]
        peak_bytes = _wait_for_processes(processes)
        seconds = time.perf_counter() - start_time
        for process in processes:
            if process.returncode:
                errors.seek(0)
                raise subprocess.CalledProcessError(process.returncode, process.args, stderr=errors.read().decode())
    return Measurement(seconds, _get_child_cpu_seconds() - start_cpu_seconds, peak_bytes / 1e6)


def _get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _wait_for_processes(processes: Sequence[subprocess.Popen]) -> int:
    """Return the peak total resident memory of this process's descendants, in bytes."""
    peak_bytes = 0
    poll_count = 0
    descendants = []
    while any(process.poll() is None for process in processes):
        if poll_count % _POLLS_PER_PROCESS_SCAN == 0:
            descendants = psutil.Process().children(recursive=True)
        if poll_count % _POLLS_PER_MEMORY_SAMPLE == 0:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, sum(descendant.memory_info().rss for descendant in descendants))
        poll_count += 1
        time.sleep(_POLL_SECONDS)
    return peak_bytes
