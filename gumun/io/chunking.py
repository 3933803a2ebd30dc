"""Splitting streamed text at the boundaries of its records."""

import re
from collections.abc import Iterable, Iterator

from gumun.errors import GumunError

MAX_RECORD_CHARACTERS = 4_000_000
LAST_LINE_END = re.compile(r".*\n", re.DOTALL)
LAST_BLANK_LINE = re.compile(r".*\n[^\S\n]*\n", re.DOTALL)


def split_at_record_boundaries(
    name: str, texts: Iterable[str], last_boundary: re.Pattern[str]
) -> Iterator[tuple[int, str]]:
    """Yield the first line number and the text of each chunk of whole records.

    Args:
        name: The name of the input, for errors.
        texts: The input, cut at arbitrary offsets.
        last_boundary: Matches from the start of a text to the end of its last complete record.

    Raises:
        GumunError: A record is longer than `MAX_RECORD_CHARACTERS`.
    """
    line_number = 1
    pending_text = ""
    for text in texts:
        pending_text += text
        if match := last_boundary.match(pending_text):
            chunk = pending_text[: match.end()]
            pending_text = pending_text[match.end() :]
            yield line_number, chunk
            line_number += chunk.count("\n")
        check_record_length(name, line_number, len(pending_text))
    if pending_text.strip():
        yield line_number, pending_text


def check_record_length(name: str, line_number: int, character_count: int) -> None:
    """Raise `GumunError` if the record that starts at `line_number` is longer than `MAX_RECORD_CHARACTERS`."""
    if character_count > MAX_RECORD_CHARACTERS:
        raise GumunError(
            f"{name}:{line_number}: a record has over {MAX_RECORD_CHARACTERS:,} characters; "
            "check that sentences are separated, and that `format` is correct"
        )
