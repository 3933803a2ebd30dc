"""Expected failures. Each message is written for the user and names parameters, not command-line options."""

from collections.abc import Callable, Collection
from typing import NamedTuple


class GumunError(Exception):
    """The operation failed.

    A message writes a parameter as `name` or `name=value` in backquotes. The command line shows it as the option.
    """


class UsageError(GumunError):
    """The arguments are invalid or contradict each other."""


class NotACorpusError(GumunError):
    """A file is in no format that gumun reads."""


class RecordError(GumunError):
    """One record is invalid. `code` identifies the kind of error, such as `column-count`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Raise `UsageError` unless the parameter `name` has one of the values in `choices`."""
    if value not in choices:
        raise UsageError(f"`{name}` must be one of {', '.join(choices)}, got {value!r}")


class Reject(NamedTuple):
    """An invalid record: its location, the error message, its text as it was read, and a stable error code."""

    path: str
    line: int
    reason: str
    text: str
    code: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.reason}"


type OnReject = Callable[[Reject], None]


def raise_on_reject(reject: Reject) -> None:
    """Raise `RecordError` for `reject`. This is the Python API's default `on_reject`."""
    raise RecordError(reject.code, str(reject))
