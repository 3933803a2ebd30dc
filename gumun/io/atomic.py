"""Atomic output: a file is written under a temporary name, and renamed when it is complete."""

import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, Self, cast

from gumun.errors import GumunError
from gumun.io.sources import COMPRESSION_SUFFIXES

STDOUT = "-"
_MAX_SYMLINK_DEPTH = 40
_HAS_FILE_LOCKS = os.name == "posix"  # elsewhere, an open file cannot be deleted


def make_hidden_path(path: Path, suffix: str) -> Path:
    """Return a short, hidden sibling of `path` that is unique to it. A rename between the two is atomic."""
    name = path.name
    return path.with_name(f".{name[:48]}.{zlib.crc32(os.fsencode(name)):08x}.{suffix}")


def make_temp_path(path: Path) -> Path:
    """Return a new temporary name for `path`."""
    return make_hidden_path(path, f"{os.urandom(4).hex()}.tmp")


def _acquire_lock(descriptor: int) -> bool:
    """Lock an open file until it is closed. Return False if another process holds its lock."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # some network file systems have no locks
    return True


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Hold an advisory lock on an existing file or directory.

    Raises:
        GumunError: Another process holds the lock.
    """
    if not _HAS_FILE_LOCKS:
        yield
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if not _acquire_lock(descriptor):
            raise GumunError(f"{path}: another gumun job is running with this output; wait until it has finished")
        yield
    finally:
        os.close(descriptor)


class StaleTempFiles:
    """The temporary files that killed processes have left. Each directory is listed once."""

    def __init__(self) -> None:
        self._list_temp_paths = cache(lambda directory: list(directory.glob(".*.tmp")))

    def remove(self, path: Path) -> None:
        """Remove the temporary files and directories of `path`, except those that a running process has locked."""
        for temp_path in self._list_temp_paths(path.parent):
            if temp_path.name.startswith(make_hidden_path(path, "").name):
                with suppress(OSError, GumunError), lock_path(temp_path):
                    if temp_path.is_dir():
                        shutil.rmtree(temp_path)
                    else:
                        temp_path.unlink()


def _find_descriptor(path: Path) -> int | None:
    """Return the open file descriptor that `path` names, as `/dev/stdout` and `/dev/fd/3` do."""
    for _ in range(_MAX_SYMLINK_DEPTH):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def is_stream(path: str | Path | None) -> bool:
    """Return whether output to `path` goes to a descriptor, a device or a pipe, and so replaces no file."""
    if path is None or str(path) == STDOUT:
        return True
    path = Path(path)
    return path.exists() and (not path.is_file() or _find_descriptor(path) is not None)


@contextmanager
def open_output(path: str | Path | None) -> Iterator[IO[bytes]]:
    """Open `path` for writing, compressed according to its suffix. None or `-` is standard output.

    A regular file is replaced only if the block raises no exception. A descriptor is written at its current offset.
    """
    if path is None or str(path) == STDOUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with AtomicFileGroup() as file_group, file_group.open(Path(path), keep_locked=True) as stream:
        yield stream


class AtomicFileGroup:
    """Files that replace their targets together, once all of them are on disk.

    Args:
        stale_files: Share one among many groups to list each directory only once.
        min_synced_bytes: A smaller file that replaces none is not flushed to the device, which takes far longer than
            writing it. A power failure may then leave it empty.
    """

    def __init__(self, stale_files: StaleTempFiles | None = None, min_synced_bytes: int = 0) -> None:
        self._min_synced_bytes = min_synced_bytes
        self._stale_files = stale_files or StaleTempFiles()
        self._temp_paths: dict[Path, Path] = {}
        self._lock_descriptors: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._commit_files()
        finally:
            for temp_path in self._temp_paths.values():
                temp_path.unlink(missing_ok=True)
            for descriptor in self._lock_descriptors:
                os.close(descriptor)

    @property
    def temp_paths(self) -> list[Path]:
        """The files that have been written but not yet renamed."""
        return list(self._temp_paths.values())

    def _commit_files(self) -> None:
        for path, temp_path in list(self._temp_paths.items()):
            with _report_target_path(path, temp_path):
                temp_path.replace(path)
            del self._temp_paths[path]
            self._stale_files.remove(path)

    @contextmanager
    def open(self, path: Path, keep_locked: bool = False) -> Iterator[IO[bytes]]:
        """Open one file of the group, compressed according to its suffix.

        Args:
            keep_locked: Protect the temporary file from other processes until the group is committed, which takes a
                descriptor. A caller that has locked the directory does not need this.
        """
        with self._open_file(path, keep_locked) as file, _open_compressor(file, path.suffix) as stream:
            yield stream

    @contextmanager
    def _open_file(self, path: Path, keep_locked: bool) -> Iterator[IO[bytes]]:
        has_directory_entry = os.path.lexists(path)
        exists = has_directory_entry and path.exists()
        if exists and is_stream(path):
            descriptor = _find_descriptor(path)
            with open(path if descriptor is None else os.dup(descriptor), "wb") as file:  # noqa: PTH123
                yield file
            return
        if has_directory_entry and path.is_symlink():  # replace the link's target
            path = path.resolve()
        temp_path = self._temp_paths.setdefault(path, make_temp_path(path))
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        with _report_target_path(path, temp_path), temp_path.open("xb") as file:
            if keep_locked and _HAS_FILE_LOCKS:
                _acquire_lock(file.fileno())
                self._lock_descriptors.append(os.dup(file.fileno()))
            if exists:
                shutil.copymode(path, temp_path)
            yield file
            file.flush()
            if exists or file.tell() >= self._min_synced_bytes:
                os.fsync(file.fileno())


@contextmanager
def _report_target_path(path: Path, temp_path: Path) -> Iterator[None]:
    """Make an `OSError` name `path` instead of its temporary file."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, str(temp_path)):
            error.filename = str(path)
        raise


def _open_compressor(file: IO[bytes], suffix: str) -> AbstractContextManager[IO[bytes]]:
    if suffix not in COMPRESSION_SUFFIXES:
        return nullcontext(file)
    from xopen import xopen

    return xopen(file, "wb", format=cast(Any, suffix[1:]), threads=0)
