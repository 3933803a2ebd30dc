"""Checks of the manual against the code. tests/api/test_api.py runs the Python examples."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import click
import msgspec
import pytest
from helpers import COMMAND, EXAMPLES, needs_kiwi

import gumun
from gumun.cli import cli
from gumun.document.layers import Layer
from gumun.errors import UsageError
from gumun.formats.registry import FORMAT_ENTRIES
from gumun.model_store.config import LanguageModelSettings
from gumun.model_store.preset_loader import list_presets, load_settings
from gumun.parsers.config import ParserSettings
from gumun.pretraining.vectors import VectorSettings
from gumun.taggers.entities.config import EntitySettings
from gumun.taggers.semantic_roles.config import RoleSettings

ROOT = EXAMPLES.parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for pattern in ("*.md", "docs/*.md", "examples/*.md")
    for path in sorted(ROOT.glob(pattern))
}
# The settings struct, preset directory and default preset of each training command.
TRAINING_COMMANDS = {
    "train": (ParserSettings, "", "fast"),
    "ner train": (EntitySettings, "ner", "fast"),
    "srl train": (RoleSettings, "srl", "pipeline"),
    "pretrain lm": (LanguageModelSettings, "pretraining", "lm"),
    "pretrain vectors": (VectorSettings, "pretraining", "vectors"),
}
SHARED_OPTION_SECTIONS = ("Input options", "Job options", "Training options")
LAYER_NAMES = {Layer.TEXT: "text", Layer.TREES: "trees", Layer.ENTITIES: "entities", Layer.FRAMES: "roles"}


def list_commands(group, prefix=""):
    """Return each runnable command by its full name, such as `ner tag`."""
    commands = {}
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            commands |= list_commands(command, f"{prefix}{name} ")
        else:
            commands[prefix + name] = command
    return commands


COMMANDS = list_commands(cli)


def get_section(page, heading):
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGES[page], re.MULTILINE | re.DOTALL)[1]


def read_table_rows(text, first_column):
    """Return the rows of the Markdown tables whose first column is `first_column`, as cells by column name."""
    rows = []
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *body = (
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines()
        )
        if header[0] == first_column:
            rows += [dict(zip(header, cells, strict=True)) for cells in body]
    return rows


def read_option_rows(heading):
    return read_table_rows(get_section("docs/commands.md", heading), "option")


def list_flags(row):
    return re.findall(r"`(--?[\w-]+)", row["option"])


def list_example_arguments(text):
    """Return the arguments of each `gumun` command in the indented and shell code blocks of `text`."""
    lines = re.findall(r"^    (.*\bgumun .*)", re.sub(r"```.*?```", "", text, flags=re.DOTALL), re.MULTILINE)
    for block in re.findall(r"```(?:sh|bash)\n(.*?)```", text, re.DOTALL):
        lines += block.splitlines()
    examples = []
    for line in lines:
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, group in groupby(lexer, lambda token: token in ("|", ">", "&&", ";")):
            tokens = list(group)
            if "gumun" in tokens[:-1]:
                examples.append(tokens[tokens.index("gumun") + 1 :])
    return examples


def find_usage_error(arguments):
    """Return the message with which gumun would refuse the options or settings in `arguments`, or None."""
    name_length = 1 if arguments[0] in COMMANDS else 2
    name = " ".join(arguments[:name_length])
    if name not in COMMANDS:
        return f"no command {name!r}"
    try:
        parameters = COMMANDS[name].make_context(name, arguments[name_length:]).params
        if name in TRAINING_COMMANDS:
            settings_type, preset_directory, default_preset = TRAINING_COMMANDS[name]
            preset = parameters.get("preset") or default_preset
            load_settings(settings_type, preset, None, parameters["assignments"], preset_directory=preset_directory)
    except (click.UsageError, UsageError) as error:
        return str(error)
    return None


@needs_kiwi
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```console" in text])
def test_console_examples_print_documented_output(page, tmp_path):
    shutil.copytree(EXAMPLES.parent, tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    for block in re.findall(r"```console\n(.*?)```", PAGES[page], re.DOTALL):
        for command, expected_output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            process = subprocess.run(
                command, shell=True, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            output = process.stdout.decode().strip()
            assert process.returncode == 0, output
            assert doctest.OutputChecker().check_output(expected_output.strip(), output, doctest.ELLIPSIS), output


def test_other_examples_have_valid_options():
    examples = [arguments for text in PAGES.values() for arguments in list_example_arguments(text)]

    errors = {shlex.join(arguments): error for arguments in examples if (error := find_usage_error(arguments))}

    assert len(examples) > 40
    assert errors == {}


@pytest.mark.parametrize(
    ("line", "expected_text"),
    [
        ("gumun pars a.txt", "no command"),
        ("gumun parse a.txt | gumun show --colour", "--colour"),
        ("gumun parse a.txt --device tpu", "tpu"),
        ("gumun train a.conllu -o model --preset slow", "slow"),
        ("gumun ner train a.tsv -o model --set decoder.kind=biaffine", "decoder.kind"),
    ],
)
def test_invalid_example_is_detected(line, expected_text):
    arguments = list_example_arguments(f"    {line}\n")[-1]

    assert expected_text in find_usage_error(arguments)


def test_every_command_has_a_section():
    headings = re.findall(r"^## ([a-z].*)", PAGES["docs/commands.md"], re.MULTILINE)

    assert sorted(headings) == sorted(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_options_table_lists_exactly_the_options(name):
    options = [parameter for parameter in COMMANDS[name].params if isinstance(parameter, click.Option)]

    documented_flags = [flag for row in read_option_rows(name) for flag in list_flags(row)]

    assert sorted(documented_flags) == sorted(flag for option in options for flag in option.opts)


@pytest.mark.parametrize("name", COMMANDS)
def test_options_table_lists_exactly_the_choices(name):
    expected_choices = {
        parameter.opts[-1]: list(parameter.type.choices)
        for parameter in COMMANDS[name].params
        if isinstance(parameter.type, click.Choice) and parameter.name not in ("format", "to")
    }

    matches = [re.fullmatch(r"`(\S+) (\S+\|\S+)`", row["option"]) for row in read_option_rows(name)]

    assert {match[1]: match[2].split(r"\|") for match in matches if match} == expected_choices


@pytest.mark.parametrize("heading", SHARED_OPTION_SECTIONS)
def test_shared_options_table_matches_rows_that_link_to_it(heading):
    link = f"(#{heading.lower().replace(' ', '-')})"
    linking_rows = [row for name in COMMANDS for row in read_option_rows(name) if link in row["effect"]]

    documented_flags = tuple(flag for row in read_option_rows(heading) for flag in list_flags(row))

    assert {tuple(list_flags(row)) for row in linking_rows} == {documented_flags}


@pytest.mark.parametrize("name", ["train", "ner train", "srl train"])
def test_every_preset_is_documented(name):
    _, preset_directory, _ = TRAINING_COMMANDS[name]
    [row] = [row for row in read_option_rows(name) if list_flags(row) == ["--preset"]]
    [option] = [parameter for parameter in COMMANDS[name].params if parameter.name == "preset"]

    assert sorted(re.findall(r"`(.*?)`", row["effect"])) == list_presets(preset_directory)
    assert sorted(re.split(r", | or ", option.help.partition(".")[0])) == list_presets(preset_directory)


@pytest.mark.parametrize("name", TRAINING_COMMANDS)
def test_settings_reference_lists_exactly_the_keys_and_defaults(name):
    settings_type, preset_directory, default_preset = TRAINING_COMMANDS[name]
    settings = load_settings(settings_type, default_preset, preset_directory=preset_directory)
    expected_values = defaultdict(dict)
    for section_name, section in msgspec.structs.asdict(settings).items():
        for field in msgspec.structs.fields(section):
            value = getattr(section, field.name)
            expected_values[section_name][field.encode_name] = list(value) if isinstance(value, tuple) else value

    rows = read_table_rows(PAGES["docs/settings.md"], "key")
    assignments = [f"{row['key']} = {row[f'`{name}`']}".replace("`", "") for row in rows if row.get(f"`{name}`")]

    assert tomllib.loads("\n".join(assignments)) == expected_values


def test_settings_reference_has_no_key_without_a_command():
    rows = read_table_rows(PAGES["docs/settings.md"], "key")

    assert [row["key"] for row in rows if not any(row.get(f"`{name}`") for name in TRAINING_COMMANDS)] == []


@pytest.mark.parametrize(("column", "attribute"), [("read for", "layers"), ("written for", "output_layers")])
def test_format_table_matches_registry(column, attribute):
    expected_layers = {
        name: {LAYER_NAMES[layer] for layer in getattr(entry, attribute)} for name, entry in FORMAT_ENTRIES.items()
    }

    documented_layers = {
        name: set(re.findall(r"\w+", row[column]))
        for row in read_table_rows(get_section("docs/formats.md", "Formats"), "name")
        for name in re.findall(r"`(.*?)`", row["name"])
    }

    assert documented_layers == expected_layers


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve_to_files_and_headings(page):
    page_path = ROOT / page

    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target_path = page_path.parent / target if target else page_path
        assert target_path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


@pytest.mark.parametrize("readme", ["README.md", "README.ko.md"])
def test_readme_links_to_every_page(readme):
    linked_pages = set(re.findall(r"\]\((docs/\w+\.md)", PAGES[readme]))

    assert linked_pages == {page for page in PAGES if page.startswith("docs/")}


def test_changelog_starts_with_current_version():
    assert re.search(r"^## (.*)", PAGES["CHANGELOG.md"], re.MULTILINE)[1] == gumun.__version__


@pytest.mark.parametrize(("line", "expected_word"), [("gumun ner ta", "tag"), ("gumun parse --to j", "jsonl")])
def test_shell_completes_commands_and_choices(line, expected_word):
    variables = {"_GUMUN_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}

    output = subprocess.check_output(COMMAND, env=os.environ | variables, text=True)

    assert output.split() == [f"plain,{expected_word}"]
