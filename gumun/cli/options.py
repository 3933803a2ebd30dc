"""The options that several commands have."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Any

import click

from gumun.cli.context import CommandContext
from gumun.document.layers import Layer
from gumun.errors import GumunError, UsageError
from gumun.formats.registry import LINE_BREAK_MODES, list_input_formats, list_output_formats
from gumun.pipeline.config import DEVICES
from gumun.training.distributed import get_rank

type Command = Callable[..., None]
type Decorator = Callable[[Command], Command]

REJECTED_EXIT_STATUS = 3
INPUT_FORMATS = list_input_formats(Layer.TREES, accepts_text=True)
OUTPUT_FORMATS = list_output_formats(Layer.TREES)
_SECONDARY_OUTPUT_PARAMETERS = ("rejects", "html", "svg")
_OUTPUT_PARAMETERS = ("output", "output_directory", *_SECONDARY_OUTPUT_PARAMETERS)

inputs_argument = click.argument("inputs", nargs=-1, type=click.Path(allow_dash=True), metavar="[INPUT]...")
to_option = click.option(
    "--to", type=click.Choice(OUTPUT_FORMATS, False), default="conllu", help="Output format.  [default: conllu]"
)
jobs_option = click.option("--jobs", type=click.IntRange(1, 1024), help="Cores to use.  [default: all]")
device_option = click.option(
    "--device", type=click.Choice(DEVICES), default="auto", show_default=True, help="The device that runs the network."
)
words_option = click.option(
    "--words", multiple=True, type=click.Path(), help="CoNLL-U with the words that a .conllup file omits."
)
line_breaks_option = click.option(
    "--line-breaks",
    type=click.Choice(LINE_BREAK_MODES),
    default="auto",
    show_default=True,
    help="Whether a line break in plain text ends a sentence. auto joins wrapped lines. A blank line always ends one.",
)
restore_spaces_option = click.option(
    "--restore-spaces", is_flag=True, help="Analyze text with the spaces that it omits. Offsets stay in the original."
)
user_dict_option = click.option(
    "--user-dict",
    "user_dictionary",
    type=click.Path(dir_okay=False),
    help="Additional words for Kiwi, one on each line, with an optional tag and score.",
)


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds the options of all `decorators`, in order."""

    def add_options(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add_options


table_options = combine_options(
    click.option(
        "--text-field", metavar="NAME", help="A table's text column.  [default: text, or the only one with text]"
    ),
    click.option("--id-field", metavar="NAME", help="A table's column of document ids.  [default: id, if it has one]"),
)


def _validate_encoding(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding; try utf-8, utf-16 or cp949") from None
    return name


def add_input_options(formats: Sequence[str]) -> Decorator:
    """Return a decorator that adds --from, --encoding and --rejects.

    The command takes a `CommandContext` as its first argument, in place of those options and of --jobs.
    """

    def decorate(command: Command) -> Command:
        @click.option("--from", "format", type=click.Choice(formats, False), help="Input format.  [default: detect]")
        @click.option("--encoding", callback=_validate_encoding, help="Input encoding.  [default: detect]")
        @click.option("--rejects", type=click.Path(dir_okay=False), help="Write the rejected records to this file.")
        @wraps(command)
        def run_command(
            format: str | None, encoding: str | None, rejects: str | None, jobs: int | None = None, **options: Any
        ) -> None:
            from gumun.io.overwrite import guard_output

            paths = _list_path_arguments()
            _check_output_collisions(paths)
            input_paths = [path for name, path in paths if name not in _OUTPUT_PARAMETERS]
            if options.get("inputs") == ():
                input_paths.append("-")
            with ExitStack() as exit_stack:
                exit_stack.enter_context(guard_output(rejects, input_paths, "rejects", options.get("force")))
                context = CommandContext(exit_stack, format, encoding, rejects, jobs)
                command(context, **options)
            if context.failure:
                raise GumunError(context.failure)
            # torchrun stops all its processes when one fails, so only rank 0 reports rejects.
            if context.reject_counts and not rejects and get_rank() == 0:
                sys.exit(REJECTED_EXIT_STATUS)

        return run_command

    return decorate


add_corpus_options = add_input_options(INPUT_FORMATS)


def _list_path_arguments() -> list[tuple[str, str]]:
    """Return the parameter name and the value of each path that the running command received."""
    context = click.get_current_context()
    paths = []
    for parameter in context.command.params:
        if isinstance(parameter.type, click.Path) and (value := context.params.get(parameter.name)):
            values = value if isinstance(value, tuple) else [value]
            paths += [(parameter.name, str(path)) for path in values]
    return paths


def _check_output_collisions(paths: list[tuple[str, str]]) -> None:
    """Raise `UsageError` if --rejects, --html or --svg names the same file as another argument."""
    from gumun.io.atomic import is_stream

    for name, path in paths:
        if name not in _SECONDARY_OUTPUT_PARAMETERS or is_stream(path):
            continue
        for other_name, other_path in paths:
            if other_name != name and Path(other_path).resolve() == Path(path).resolve():
                raise UsageError(f"`{name}` needs a file of its own, but {path} is also in `{other_name}`")
