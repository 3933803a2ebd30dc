"""Lazy loading of subcommands, and the presentation of library messages."""

import logging
import subprocess
import sys

import click
import pytest
from helpers import EXAMPLES, build_conllu_record, run_cli

from gumun.cli.output import format_library_message
from gumun.errors import GumunError


def list_imported_modules(*arguments):
    code = "import sys; from gumun.cli import cli; cli(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not list_imported_modules("--help") & {"numpy", "rich", "torch", "nltk"}


def test_subcommand_does_not_import_other_subcommands():
    modules = list_imported_modules("convert", "--help")

    assert "gumun.cli.convert" in modules
    assert not modules & {"gumun.cli.parse", "gumun.cli.train", "gumun.cli.ner"}


def test_misspelled_subcommand_gets_suggestion():
    assert "'parse'" in run_cli("prase", status=2).stderr


@click.command()
@click.argument("inputs")
@click.option("--from", "format")
@click.option("-o", "--output")
@click.option("--min-words")
@click.option("--force", is_flag=True)
@click.option("--punctuation/--no-punctuation")
def example_command(**options):
    pass


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`min_words` must be at least 1", "--min-words must be at least 1"),
        ("pass `force=True` or `punctuation=False`", "pass --force or --no-punctuation"),
        ("use `format='text'` or `min_words=2`", "use --from text or --min-words 2"),
        ("`output_directory` is in `inputs`", "--output is in INPUTS"),
        ("run `gumun info`, or pass `on_reject`", "run `gumun info`, or pass `on_reject`"),
        ("a\x1b[2J\x9b\r\n  b", "a\ufffd[2J\ufffd\ufffd\n  b"),
    ],
)
def test_library_message_is_rewritten_for_command(message, expected):
    assert format_library_message(message, example_command) == expected


@pytest.mark.parametrize("command", [["parse"], ["ner", "tag"]])
def test_log_records_and_errors_use_flags_of_running_command(monkeypatch, command):
    def fail_to_find_sources(*arguments):
        logging.getLogger("gumun.io.sources").warning("`user_dictionary` is empty")
        raise GumunError("pass `format='lines'`")

    monkeypatch.setattr("gumun.io.sources.find_sources", fail_to_find_sources)

    result = run_cli(*command, EXAMPLES, status=1)

    assert result.stderr == "Warning: --user-dict is empty\nError: pass --from lines\n"


def test_control_characters_in_reject_are_escaped(write_file):
    input_path = write_file(build_conllu_record("책 0 NP") + "1\t책\n", "a\x1b[2J.conllu")

    result = run_cli("convert", input_path, status=3)

    assert "a\ufffd[2J.conllu:3: " in result.stderr
    assert "\x1b" not in result.stderr
