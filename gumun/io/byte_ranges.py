"""Splitting a large UTF-8 file into chunks without decoding it. A worker process reads its chunk from the file."""

import codecs
import os
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from gumun.errors import GumunError
from gumun.io.chunking import MAX_RECORD_CHARACTERS, split_at_record_boundaries
from gumun.io.sources import Source, iterate_chunk_sizes

MIN_FILE_BYTES = 1 << 20
_TAIL_BYTES = 1 << 13  # the end of a chunk, in which its last record boundary is searched for first

type FileVersion = tuple[int, int, int, int]


class FileChangedError(Exception):
    """A file no longer has the content that a `ByteRange` refers to."""


class InvalidEncodingError(GumunError):
    """A chunk that was split off without decoding is not UTF-8."""


def get_file_version(file: str | os.PathLike[str] | int) -> FileVersion:
    """Return the device, inode, size and modification time of a path or a descriptor."""
    status = os.stat(file)  # noqa: PTH116 - constructing a Path takes longer than the call
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class ByteRange(NamedTuple):
    """A part of one version of a file. `path` is resolved, because a name like `/dev/fd/3` is local to a process."""

    path: str
    version: FileVersion
    offset: int
    size: int

    def read_bytes(self) -> bytes:
        """Return the bytes, or raise `FileChangedError` if the file has been modified, replaced or deleted."""
        with suppress(OSError), open(self.path, "rb") as file:  # noqa: PTH123
            file.seek(self.offset)
            data = file.read(self.size)
            if get_file_version(file.fileno()) == self.version:
                return data
        raise FileChangedError(self.path)


class EncodedRecords(NamedTuple):
    """Whole records in UTF-8. If `byte_range` is set, `data` is that part of the file, and may be invalid."""

    first_line: int
    data: bytes
    byte_range: ByteRange | None = None


def contains_bytes(data: bytes, pattern: bytes) -> bool:
    """Return `pattern in data`. For large `data` and a rare first byte, this is faster, and releases the GIL."""
    if pattern[:1] not in data:
        return False
    buffer = np.frombuffer(data, np.uint8)
    starts = np.flatnonzero(buffer[: max(0, len(data) - len(pattern) + 1)] == pattern[0])
    for index, value in enumerate(pattern[1:], 1):
        starts = starts[buffer[starts + index] == value]
    return len(starts) > 0


def decode_records(name: str, first_line: int, data: bytes) -> str:
    """Decode UTF-8, or raise `InvalidEncodingError` with the line of the first invalid byte."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line_number = first_line + data.count(b"\n", 0, error.start)
        raise InvalidEncodingError(
            f"{name}:{line_number}: the bytes are not valid utf-8; the file is damaged, or it needs another `encoding`"
        ) from None


def is_large_job_input(source: Source) -> bool:
    """Return whether `source` should be split with the least work, which leaves the rest to a job's workers."""
    return source.allows_byte_ranges and source.is_file and (source.size or 0) > MIN_FILE_BYTES


def split_encoded_records(
    source: Source, texts: Iterable[str], last_boundary: re.Pattern[str]
) -> Iterator[EncodedRecords]:
    """Yield the chunks of `split_at_record_boundaries`, as byte ranges if `source` allows it and is plain UTF-8."""
    next_line: int | None = 1
    if is_large_job_input(source):
        texts = iter(texts)
        first_text = next(texts, "")
        texts = chain([first_text], texts)
        next_line = yield from _split_file(source, first_text, last_boundary)
    if next_line is None:
        return
    for line_number, text in split_at_record_boundaries(source.name, texts, last_boundary):
        if (skipped_count := next_line - line_number) > 0:
            line_number = next_line
            text = "".join(text.split("\n", skipped_count)[skipped_count:])
        if text:
            yield EncodedRecords(line_number, text.encode())


def _split_file(
    source: Source, first_text: str, last_boundary: re.Pattern[str]
) -> Generator[EncodedRecords, None, int | None]:
    """Yield byte ranges. Return None at the end of the file, or else the line from which it must be decoded."""
    line_number = 1
    path = os.path.realpath(source.path)
    with open(source.path, "rb") as file:  # noqa: PTH123
        version = get_file_version(file.fileno())
        first_bytes = first_text.encode()
        # Only a non-ASCII sample shows that the file was decoded as UTF-8.
        if first_text.isascii() or file.read(len(first_bytes)) != first_bytes:
            return line_number
        start = 0
        end = 0
        for chunk_size in iterate_chunk_sizes():
            end += chunk_size
            file.seek(start)
            data = file.read(end - start)
            is_last = start + len(data) < end
            size = _find_last_boundary(data, last_boundary)
            if b"\r" in data or contains_bytes(data, codecs.BOM_UTF8) or len(data) - size > MAX_RECORD_CHARACTERS:
                return line_number
            source.position = start + len(data)
            for records in filter(None, (data[:size], data[size:] if is_last else b"")):
                yield EncodedRecords(line_number, records, ByteRange(path, version, start, len(records)))
                line_number += int(np.count_nonzero(np.frombuffer(records, np.uint8) == ord("\n")))
                start += len(records)
            if is_last:
                break
    return None


def _find_last_boundary(data: bytes, last_boundary: re.Pattern[str]) -> int:
    """Return the number of bytes in the complete records at the start of `data`."""
    for start in (data.rfind(b"\n", 0, max(0, len(data) - _TAIL_BYTES)) + 1, 0):
        if match := last_boundary.match(data[start:].decode(errors="surrogateescape")):
            return start + len(match[0].encode(errors="surrogateescape"))
    return 0
