"""The state of one command that reads a corpus: its inputs, its rejects and its progress display."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from gumun.cli.output import print_message
from gumun.cli.progress import create_progress, show_read_progress
from gumun.errors import Reject

if TYPE_CHECKING:
    from rich.progress import Progress

    from gumun.document.batch import DocumentBatch
    from gumun.formats.base import ReadOptions
    from gumun.io.sources import Source


class CommandContext:
    """The first argument of a command that has `add_input_options`.

    Attributes:
        format: The value of --from.
        encoding: The value of --encoding.
        jobs: The value of --jobs, or the number of available cores.
        reject_counts: The number of rejected records, by code.
        failure: If a command sets it, the command fails with this message after its outputs are complete.
    """

    def __init__(
        self, exit_stack: ExitStack, format: str | None, encoding: str | None, rejects: str | None, jobs: int | None
    ) -> None:
        from gumun.io.atomic import open_output
        from gumun.io.concurrency import count_available_cores

        self.format = format
        self.encoding = encoding
        self.jobs = jobs or count_available_cores()
        self.reject_counts: Counter[str] = Counter()
        self.failure = ""
        self._exit_stack = exit_stack
        self._rejects_path = rejects
        self._rejects_stream: IO[bytes] | None = exit_stack.enter_context(open_output(rejects)) if rejects else None

    show_progress = staticmethod(show_read_progress)

    def find_sources(self, paths: Sequence[str], outputs: Iterable[str | Path | None] = ()) -> list[Source]:
        """Return the files of `paths`, or standard input if it is empty. Directories' `outputs` are excluded."""
        from gumun.io.sources import STDIN, find_sources

        if not paths and sys.stdin.isatty():
            print_message("Reading standard input; Ctrl-D ends it.")
        output_paths = [Path(path) for path in (self._rejects_path, *outputs) if path]
        return find_sources(paths or [STDIN], self.encoding, output_paths)

    def create_read_options(self, **fields: Any) -> ReadOptions:
        """Return `ReadOptions` with `fields` and the value of --from."""
        from gumun.formats.base import ReadOptions

        return ReadOptions(self.format, **fields)

    def read_batches(self, sources: Sequence[Source], **fields: Any) -> Iterator[DocumentBatch]:
        """Read `sources` with the `ReadOptions` that `fields` and the command's options describe."""
        from gumun.formats.reader import read_batches

        return read_batches(sources, self.create_read_options(**fields), self.jobs)

    def report_reject(self, reject: Reject, quiet: bool = False) -> None:
        """Count `reject`, write it to the --rejects file, and print it unless `quiet`."""
        if not quiet:
            print_message(str(reject))
        self.reject_counts[reject.code] += 1
        if self._rejects_stream and reject.text:
            self._rejects_stream.write(reject.text.rstrip("\n").encode(errors="replace") + b"\n\n")

    def create_progress(self) -> Progress | None:
        """Return a progress display that runs until the command ends, or None if standard error is not a terminal."""
        progress = create_progress()
        return None if progress is None else self._exit_stack.enter_context(progress)

    def track_progress[T](
        self, items: Iterable[T], sources: Sequence[Source], title: str, to_stdout: bool = False
    ) -> Iterator[T]:
        """Yield `items`, which are read from `sources`, and show the progress."""
        with show_read_progress(sources, title, to_stdout) as update_progress:
            for item in items:
                update_progress()
                yield item
