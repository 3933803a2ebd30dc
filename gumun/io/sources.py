"""Inputs: files, directories and pipes, decompressed and decoded as a stream."""

from __future__ import annotations

import hashlib
import io
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path
from typing import IO, cast

from gumun.errors import GumunError, NotACorpusError
from gumun.io.concurrency import PrefetchIterator
from gumun.io.decoding import BYTE_ORDER_MARK, decode_chunks, translate_newlines
from gumun.io.directories import list_input_files

STDIN = "-"
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
# The first chunks are small, so that a short file also uses every core. Later ones are large, and batch better.
INITIAL_CHUNK_BYTES = (1 << 18, 1 << 18, 1 << 19, 1 << 19, 1 << 20, 1 << 20)
CHUNK_BYTES = 1 << 21
PIPE_READ_BYTES = 1 << 16
# A pipe that is idle for this long ends the current chunk, because its writer may be waiting for the output.
PIPE_IDLE_TIMEOUT_SECONDS = 0.005
# `hashlib.file_digest` clears a larger buffer on each call, which takes longer than hashing a small file.
_HASH_BUFFER_BYTES = 1 << 16
# Surrogates represent the undecodable bytes of a file name.
_INVALID_IN_LABEL = re.compile(r"[\s/\ud800-\udfff]+")


@dataclass(eq=False)
class InputDirectory:
    """A directory that the user named, and the sources in it.

    Attributes:
        is_corpus: Whether at least half of its readable files are corpus files. It is None until the reader checks.
    """

    sources: list[Source] = field(default_factory=list)
    is_corpus: bool | None = None


@dataclass(eq=False)
class Source:
    """One input.

    Attributes:
        label: Its name within sentence ids.
        directory: The directory in which it was found, or None if the user named the file itself.
        position: The number of its bytes that have been read.
        format: The name of its format, once that is known.
        relative_path: Its path within `directory`, or else its file name.
        unread_text: What the next `iterate_text` reads, with its own line endings, after a caller has peeked at it.
        is_idle: Whether it is a pipe whose writer paused at the end of a line, after the last chunk that was read.
        allows_byte_ranges: Whether its consumer validates the encoding of chunks that have a `ByteRange`.
    """

    path: str
    label: str
    encoding: str | None = None
    directory: InputDirectory | None = field(default=None, repr=False)
    position: int = 0
    format: str | None = None
    relative_path: Path = Path()
    unread_text: Iterator[str] | None = field(default=None, repr=False)
    is_idle: bool = field(default=False, repr=False)
    allows_byte_ranges: bool = field(default=False, repr=False)
    _unread_bytes: Iterator[bytes] | None = field(default=None, init=False, repr=False)
    _normalized_characters: set[str] = field(default_factory=set, repr=False)

    @property
    def has_carriage_returns(self) -> bool:
        """Whether the text that has been read had line endings other than LF."""
        return "\r" in self._normalized_characters

    @property
    def has_byte_order_mark(self) -> bool:
        return BYTE_ORDER_MARK in self._normalized_characters

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == STDIN else self.path

    @property
    def is_in_directory(self) -> bool:
        return self.directory is not None

    @cached_property
    def size(self) -> int | None:
        """The number of bytes on disk; None for a pipe or a broken symbolic link."""
        try:
            status = os.stat(0 if self.path == STDIN else self.path)  # noqa: PTH116
        except OSError:
            if self._is_broken_link:
                return None
            raise
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    @property
    def is_file(self) -> bool:
        """Whether it can be read more than once."""
        return self.path != STDIN and self.size is not None

    @property
    def _is_broken_link(self) -> bool:
        return self.path != STDIN and Path(self.path).is_symlink() and not Path(self.path).exists()

    def iterate_text(self, translates_newlines: bool = True) -> Iterator[str]:
        """Return the text in chunks, with no byte-order marks and, if `translates_newlines`, with LF line endings."""
        texts = self.unread_text or decode_chunks(
            self.name, self.iterate_bytes(), self.encoding, self._normalized_characters.add
        )
        self.unread_text = None
        return translate_newlines(texts, self._normalized_characters.add) if translates_newlines else texts

    def iterate_bytes(self) -> Iterator[bytes]:
        """Return the decompressed content in chunks."""
        chunks = self._unread_bytes or self._read_chunks()
        self._unread_bytes = None
        return chunks

    def peek_bytes(self) -> bytes:
        """Return the first chunk of the decompressed content without consuming it."""
        chunks = self.iterate_bytes()
        first_chunk = next(chunks, b"")
        self._unread_bytes = chain([first_chunk], chunks)
        return first_chunk

    def _read_chunks(self) -> Iterator[bytes]:
        """Cut a file at fixed offsets. Cut a pipe at the same sizes, or sooner if it is idle."""
        if self.size is None and self._is_broken_link:
            raise NotACorpusError(f"{self.name}: broken symbolic link to {Path(self.path).readlink()}")
        chunk_sizes = iterate_chunk_sizes()
        if self.size is not None:
            yield from self._read_decompressed(chunk_sizes, is_pipe=False)
            return
        with closing(PrefetchIterator(self._read_decompressed(repeat(PIPE_READ_BYTES), is_pipe=True), 64)) as reads:
            for first_read, chunk_size in zip(reads, chunk_sizes, strict=False):
                chunk = bytearray(first_read)
                while len(chunk) < chunk_size and (data := reads.poll(PIPE_IDLE_TIMEOUT_SECONDS)):
                    chunk += data
                self.is_idle = len(chunk) < chunk_size and chunk.endswith((b"\n", b"\n\0"))
                yield bytes(chunk)

    def _read_decompressed(self, sizes: Iterable[int], is_pipe: bool) -> Iterator[bytes]:
        from xopen import xopen

        is_stdin = self.path == STDIN
        with open(0 if is_stdin else self.path, "rb", closefd=not is_stdin) as file:
            try:
                stream = cast(io.BufferedIOBase, xopen(cast(IO[bytes], file), "rb", threads=0))
                for size in sizes:
                    data = stream.read1(size) if is_pipe else stream.read(size)
                    if not data:
                        return
                    self.position = self.position + len(data) if is_pipe else file.tell()
                    yield data
            except Exception as error:  # each decompressor has different exception classes
                raise GumunError(f"{self.name}: the file is damaged or truncated ({error})") from error


def iterate_chunk_sizes() -> Iterator[int]:
    return chain(INITIAL_CHUNK_BYTES, repeat(CHUNK_BYTES))


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in COMPRESSION_SUFFIXES else path


def find_sources(
    paths: Iterable[str | Path], encoding: str | None = None, excluded_paths: Iterable[Path] = ()
) -> list[Source]:
    """Return a source for each file in `paths`, with a unique label.

    Args:
        paths: Files, directories, or `-` for standard input. A directory stands for the files under it.
        encoding: The encoding of every source. The default is to detect it.
        excluded_paths: Files and subdirectories to omit from directories, such as the command's outputs.

    Raises:
        GumunError: A path does not exist, or a directory has no files.
    """
    resolved_exclusions = {path.resolve() for path in excluded_paths}
    sources_by_label: dict[str, Source] = {}

    def add_source(path: Path, relative_path: Path, directory: InputDirectory | None = None) -> Source:
        stem = _INVALID_IN_LABEL.sub("_", strip_compression_suffix(relative_path).with_suffix("").as_posix())
        label = stem
        duplicate_number = 1
        while label in sources_by_label:
            duplicate_number += 1
            label = f"{stem}.{duplicate_number}"
        sources_by_label[label] = Source(str(path), label, encoding, directory, relative_path=relative_path)
        return sources_by_label[label]

    for argument in paths:
        path = Path(argument)
        if argument == STDIN:
            add_source(path, Path("stdin"))
        elif path.is_dir():
            directory = InputDirectory()
            for file_path in list_input_files(path, resolved_exclusions):
                directory.sources.append(add_source(file_path, Path(*file_path.parts[len(path.parts) :]), directory))
            if not directory.sources:
                raise GumunError(f"{path}: the directory has no input files")
        elif path.exists():
            add_source(path, Path(path.name))
        else:
            raise GumunError(f"{path}: no such file or directory")
    return list(sources_by_label.values())


def hash_file(path: str | Path) -> str:
    """Return the SHA-256 digest of a file, in hexadecimal."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while data := file.read(_HASH_BUFFER_BYTES):
            digest.update(data)
    return digest.hexdigest()


def read_text(path: str | Path) -> str:
    """Return the whole text of a small file, such as a configuration or a table of rules."""
    return "".join(Source(str(path), "").iterate_text())
