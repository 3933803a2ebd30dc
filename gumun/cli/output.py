"""Messages on standard error, and results on standard output."""

import re
import sys
from collections.abc import Sequence

import click

from gumun.training.distributed import get_rank
from gumun.visualization.escaping import escape_control_characters

_PARAMETER_REFERENCE = re.compile(r"`(\w+)(?:=([^`]*))?`")
# The flag of each library parameter that has another name on the command line.
_FLAG_ALIASES = {
    "entity_model": "--model",
    "output_directory": "--output",
    "output_format": "--to",
    "role_model": "--model",
    "settings": "--set",
    "word_paths": "--words",
}


def _escape_message(message: str) -> str:
    return "\n".join(map(escape_control_characters, message.replace("\t", " ").split("\n")))


def format_library_message(message: str, command: click.Command) -> str:
    """Return `message` for a terminal, with control characters escaped and parameters named as `command` names them.

    For example, `force=True` in backquotes becomes --force, and `format='text'` becomes --from text. A name that
    `command` does not have is unchanged.
    """
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    options_by_flag = {flag: option for option in options for flag in option.opts}
    parameters_by_name = {parameter.name: parameter for parameter in command.params}

    def format_reference(match: re.Match[str]) -> str:
        name, value = match.groups()
        parameter = (
            parameters_by_name.get(name)
            or options_by_flag.get(f"--{name.replace('_', '-')}")
            or options_by_flag.get(_FLAG_ALIASES.get(name, ""))
        )
        if parameter is None:
            return match[0]
        if not isinstance(parameter, click.Option):
            return name.upper()
        flag = max(parameter.opts, key=len)
        if value is None or value == "True":
            return flag
        if value == "False":
            return parameter.secondary_opts[0] if parameter.secondary_opts else f"no {flag}"
        return f"{flag} " + value.strip("'\"")

    return _escape_message(_PARAMETER_REFERENCE.sub(format_reference, message))


def print_message(message: str) -> None:
    """Print `message` to standard error, with control characters escaped. In distributed training, only rank 0 does."""
    if get_rank() == 0:
        print(_escape_message(message), file=sys.stderr, flush=True)  # a progress bar replaces `sys.stderr`


def print_line(text: str) -> None:
    """Print one line of a result to standard output, in UTF-8 regardless of the locale."""
    click.echo(text.encode())


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print `rows` with the first column left-aligned and the others right-aligned. No row is wrapped or truncated."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        paddings = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        right_aligned_cells = [padding + cell for padding, cell in zip(paddings[1:], row[1:], strict=True)]
        print_line("  ".join([row[0] + paddings[0], *right_aligned_cells]).rstrip())


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the plural unless `count` is 1."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
