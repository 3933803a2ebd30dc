"""Functions that several benchmarks share."""

import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import gumun

GUMUN_COMMAND = [sys.executable, "-P", "-m", "gumun"]


def run_gumun(*arguments: object) -> str:
    """Run the `gumun` command, and return its standard output."""
    return subprocess.check_output([*GUMUN_COMMAND, *map(str, arguments)], encoding="utf-8")


def build_set_options(settings: Mapping[str, object]) -> list[str]:
    return [argument for key, value in settings.items() for argument in ("--set", f"{key}={value}")]


def format_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def format_header(*headings: str) -> str:
    return f"{format_row(*headings)}\n{'|---' * len(headings)}|"


def print_row(*cells: object) -> None:
    print(format_row(*cells), flush=True)


def print_header(*headings: str) -> None:
    print(format_header(*headings), flush=True)


def remove_training_duplicates(sentences: Iterable[gumun.Sentence], train_path: Path) -> list[gumun.Sentence]:
    """Return the `sentences` whose letters and digits are not those of a sentence in `train_path`."""
    training_keys = set(map(_extract_alphanumerics, gumun.read(train_path)))
    return [sentence for sentence in sentences if _extract_alphanumerics(sentence) not in training_keys]


def _extract_alphanumerics(sentence: gumun.Sentence) -> str:
    return "".join(character for word in sentence.words for character in word.form if character.isalnum())
