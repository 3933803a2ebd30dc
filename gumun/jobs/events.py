"""What a running job reports. Events are delivered on the thread that called `run_job`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gumun.errors import Reject


@dataclass(frozen=True, slots=True)
class WaitingForWorker:
    """The scheduler at `address` has no worker yet."""

    address: str


@dataclass(frozen=True, slots=True)
class ChunkFinished:
    sentence_count: int


@dataclass(frozen=True, slots=True)
class RecordRejected:
    reject: Reject


@dataclass(frozen=True, slots=True)
class FileWritten:
    """One file of an output directory is complete."""

    output_path: Path


@dataclass(frozen=True, slots=True)
class FileSkipped:
    """One file of an output directory was already up to date."""

    output_path: Path


@dataclass(frozen=True, slots=True)
class FileFailed:
    """One input has no new output in the output directory. The job continues with the others."""

    message: str


type JobEvent = WaitingForWorker | ChunkFinished | RecordRejected | FileWritten | FileSkipped | FileFailed
type OnEvent = Callable[[JobEvent], None]
