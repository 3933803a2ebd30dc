"""The `gumun` command. A subcommand's module is imported when it is named, and its library code when it runs."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from gumun import __version__
from gumun.cli.output import format_library_message, print_message
from gumun.errors import GumunError, UsageError
from gumun.io.concurrency import SHUTDOWN_EVENT, configure_process

# Each command is the attribute of that name in the module `gumun.cli.NAME`.
COMMAND_NAMES = (
    "check",
    "convert",
    "evaluate",
    "info",
    "ner",
    "parse",
    "pretrain",
    "search",
    "show",
    "split",
    "srl",
    "train",
)
_RUNNING_COMMAND_KEY = "gumun.running_command"


def _format_message(context: click.Context, message: object) -> str:
    return format_library_message(str(message), context.meta.get(_RUNNING_COMMAND_KEY, context.command))


class _MessageHandler(logging.Handler):
    """Prints the library's log records to standard error."""

    def __init__(self, context: click.Context) -> None:
        super().__init__()
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print_message(prefix + _format_message(self._context, record.getMessage()))


@contextmanager
def _print_log_records(context: click.Context) -> Iterator[None]:
    logger = logging.getLogger("gumun")
    handler = _MessageHandler(context)
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a dependency may have added a handler to the root logger
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = True


class _RootGroup(click.Group):
    """Loads subcommands lazily, and converts expected failures to a message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"gumun.cli.{cmd_name}"), cmd_name) if cmd_name in COMMAND_NAMES else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            name, command, arguments = super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # click suggests only the commands that are already loaded
            raise click.NoSuchCommand(error.command_name, possibilities=COMMAND_NAMES, ctx=ctx) from None
        ctx.meta[_RUNNING_COMMAND_KEY] = command
        if isinstance(command, click.Group) and arguments:
            ctx.meta[_RUNNING_COMMAND_KEY] = command.commands.get(arguments[0], command)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _print_log_records(ctx):
                return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(_format_message(ctx, error)) from None
        except GumunError as error:
            message = str(error)
        except BrokenExecutor:
            message = "a worker process died, possibly for lack of memory; try a lower `jobs`"
        except MemoryError:
            message = "there is not enough memory; try a lower `jobs`, or a smaller model"
        except BrokenPipeError:
            # The reader has closed the pipe. Python would fail again when it flushes standard output on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return None
        except OSError as error:
            location = f"{error.filename}: " if error.filename else ""
            message = f"{location}{error.strerror or error}"
        raise click.ClickException(_format_message(ctx, message))


@click.group(cls=_RootGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="gumun")
def cli() -> None:
    """Korean syntax: parse text, convert and search treebanks, and train and score parsers and taggers.

    Exit status: 0 success; 1 failure; 2 usage error; 3 finished, but records were rejected and there was no --rejects.
    """


def main() -> None:
    # SIGTERM raises SystemExit, so that temporary output files are removed.
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    configure_process()
    try:
        cli(prog_name="gumun")
    finally:
        SHUTDOWN_EVENT.set()
