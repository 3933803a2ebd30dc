"""Progress bars on standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from gumun.training.distributed import get_rank

if TYPE_CHECKING:
    from rich.progress import Progress

    from gumun.io.sources import Source

_MIN_UPDATE_INTERVAL_SECONDS = 0.2


def create_progress() -> Progress | None:
    """Return a progress display that has not been started, or None if standard error is not a terminal."""
    if get_rank() != 0 or not sys.stderr.isatty():
        return None
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=False)


@contextmanager
def show_read_progress(sources: Sequence[Source], title: str, to_stdout: bool = False) -> Iterator[Callable[[], None]]:
    """Show how much of `sources` has been read, and yield the function that updates the display.

    There is no display if the output goes to the same terminal, or if an input is a pipe, whose writer may have one.
    """
    sizes = [source.size for source in sources]
    is_hidden = None in sizes or (to_stdout and sys.stdout.isatty())
    progress = None if is_hidden else create_progress()
    if progress is None:
        yield lambda: None
        return
    task_id = progress.add_task(title, total=sum(filter(None, sizes)))
    last_update_time = 0.0

    def update_progress() -> None:
        nonlocal last_update_time
        if time.monotonic() - last_update_time > _MIN_UPDATE_INTERVAL_SECONDS:
            progress.update(task_id, completed=sum(source.position for source in sources))
            last_update_time = time.monotonic()

    with progress:
        yield update_progress
