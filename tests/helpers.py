"""Helpers that tests of several packages share."""

import json
import sys
from pathlib import Path

import conllu
import pytest
from click.testing import CliRunner

from gumun.korean import kiwi

DATA = Path(__file__).parent / "data"
FAULTS = DATA / "faults"
EXAMPLES = Path(__file__).parents[1] / "examples" / "treebank.txt"
COMMAND = [sys.executable, "-m", "gumun"]

needs_kiwi = pytest.mark.skipif(not kiwi.is_installed(), reason="Kiwi is not installed")


def build_set_options(*assignments):
    """Return `--set` before each `key=value`."""
    return [argument for assignment in assignments for argument in ("--set", assignment)]


SMALL = build_set_options("encoder.hidden_size=30", "encoder.embedding_size=32", "encoder.min_count=2")
QUICK = [*SMALL, "--set", "training.kiwi_share=0", "--epochs", 1]


def run_cli(*arguments, status=0):
    """Run a command in this process and check its exit status. An uncaught exception fails the test."""
    from gumun.cli import cli

    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def run_evaluate(*arguments, status=0):
    return json.loads(run_cli("evaluate", "--json", *arguments, status=status).stdout)


def read_model_config(model_directory):
    return json.loads((model_directory / "config.json").read_text("utf-8"))


def get_first_treebank(model_directory):
    return read_model_config(model_directory)["treebanks"][0]


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def parse_conllu(text):
    """Parse with the `conllu` package, which shares no code with gumun."""
    return conllu.parse(text)


def get_column(sentence, name):
    return [word[name] for word in sentence if isinstance(word["id"], int)]


def build_conllu_record(*words, comments=()):
    """Return CoNLL-U for words written as `form head deprel`, optionally followed by `lemma xpos`."""
    rows = []
    for word_id, word in enumerate(words, 1):
        form, head, deprel, lemma, xpos = [*word.split(" "), "_", "_", "_", "_"][:5]
        rows.append(f"{word_id}\t{form}\t{lemma}\t_\t{xpos}\t_\t{head}\t{deprel}\t_\t_")
    return "\n".join([*comments, *rows]) + "\n\n"


def is_tree(heads):
    def reaches_root(word_id):
        for _ in heads:
            word_id = word_id and heads[word_id - 1]
        return word_id == 0

    is_in_range = all(head is not None and 0 <= head <= len(heads) for head in heads)
    return is_in_range and heads.count(0) == 1 and all(map(reaches_root, range(1, len(heads) + 1)))


def is_projective(heads):
    arcs = [sorted(arc) for arc in enumerate(heads, 1)]
    return not any(left < other_left < right < other_right for left, right in arcs for other_left, other_right in arcs)


def is_head_final(heads):
    return is_projective(heads) and all(head == 0 or head > word_id for word_id, head in enumerate(heads, 1))


def generate_random_tree(rng, length):
    order = rng.sample(range(1, length + 1), length)
    heads = [0] * length
    for index, word_id in enumerate(order[1:], 1):
        heads[word_id - 1] = rng.choice(order[:index])
    return heads
