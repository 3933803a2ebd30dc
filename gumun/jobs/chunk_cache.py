"""The finished tasks of an incomplete output, from which an interrupted job resumes."""

import hashlib
import json
import shutil
import sys
import time
import zlib
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from gumun.errors import Reject
from gumun.formats.base import EncodedChunk
from gumun.io.atomic import AtomicFileGroup, StaleTempFiles
from gumun.jobs.worker import ChunkTask

# Chunks that finish this soon after an output's first one are recomputed on resume instead of written to the cache.
MIN_SECONDS_BEFORE_CACHING = 2.0
# Results are not cached while this much is waiting to be written, so that the cache never slows a job down.
_MAX_UNWRITTEN_BYTES = 1 << 24


class ChunkCache:
    """One file for each task, named by a digest of the job's fingerprint and of the bytes that the task processed.

    A file has a line of JSON with each chunk's size, CRC-32 and fields, followed by the data of the chunks. It is not
    flushed to the device, because the checksums reveal what a power failure has damaged.
    """

    def __init__(self, directory: Path, fingerprint: str) -> None:
        self._directory = directory
        self._fingerprint = fingerprint
        self._has_previous_entries = directory.exists()
        self._stale_files = StaleTempFiles()
        self._stored_paths: list[Path] = []
        self._start_time: float | None = None
        self._writer = ThreadPoolExecutor(1)
        self._pending_writes: deque[tuple[Future[None], int]] = deque()

    def _get_path(self, task: ChunkTask) -> Path:
        digest = hashlib.sha256(ascii([self._fingerprint, task.output_format, task.in_place_path]).encode())
        for chunk in task.chunks:
            digest.update(chunk.compute_digest().encode())
        return self._directory / digest.hexdigest()[:32]

    def add_results(self, task: ChunkTask, results: Sequence[EncodedChunk]) -> None:
        """Store `results` in the background, if the current output has taken long enough for that to be worthwhile."""
        self._start_time = self._start_time or time.monotonic()
        if time.monotonic() - self._start_time < MIN_SECONDS_BEFORE_CACHING:
            return
        while self._pending_writes and self._pending_writes[0][0].done():
            self._pending_writes.popleft()[0].result()
        if sum(size for _, size in self._pending_writes) < _MAX_UNWRITTEN_BYTES:
            future = self._writer.submit(self.store_results, task, results)
            self._pending_writes.append((future, sum(len(result.data) for result in results)))

    def store_results(self, task: ChunkTask, results: Sequence[EncodedChunk]) -> None:
        path = self._get_path(task)
        header = json.dumps([[len(result.data), zlib.crc32(result.data), *result[1:]] for result in results])
        file_group = AtomicFileGroup(self._stale_files, min_synced_bytes=sys.maxsize)
        # Another job with the same output may finish and clear the cache meanwhile.
        with suppress(FileNotFoundError), file_group, file_group.open(path) as stream:
            stream.writelines([header.encode(), b"\n", *(result.data for result in results)])
        self._stored_paths.append(path)

    def load_results(self, task: ChunkTask) -> list[EncodedChunk] | None:
        """Return the results that an earlier run stored for `task`, or None if they are missing or damaged."""
        if not self._has_previous_entries:
            return None
        with suppress(OSError, ValueError, TypeError), self._get_path(task).open("rb") as file:
            results = []
            for size, checksum, *fields in json.loads(file.readline()):
                result = EncodedChunk(file.read(size), *fields)
                if len(result.data) != size or zlib.crc32(result.data) != checksum:
                    return None
                results.append(result._replace(rejects=tuple(map(Reject._make, result.rejects))))
            return results if len(results) == len(task.chunks) else None
        return None

    def finish_output(self) -> None:
        """Remove the entries that this run has stored, whose output is now complete, and restart the timer."""
        while self._pending_writes:
            self._pending_writes.popleft()[0].result()
        while self._stored_paths:
            self._stored_paths.pop().unlink(missing_ok=True)
        self._start_time = None

    def close(self) -> None:
        """Wait until the pending entries are written."""
        self._writer.shutdown()

    def clear(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)
