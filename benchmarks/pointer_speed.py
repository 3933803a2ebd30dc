"""Time `stack-pointer` beside SuPar's biaffine parser of the same size, and measure graph attention's memory.

    python benchmarks/pointer_speed.py DATA WORK PEERS_PYTHON

PEERS_PYTHON is the interpreter of an environment with supar.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from common import GUMUN_COMMAND, build_set_options, print_header, print_row, run_gumun
from speed_cases import Peer
from timing import Command, measure_commands
from workspace import Workspace

import gumun

SUPAR_SIZE_SETTINGS = {
    "encoder.hidden_size": 400,
    "decoder.hidden_size": 400,
    "decoder.arc_size": 500,
    "decoder.label_size": 100,
}
BRIEF_TRAINING_OPTIONS = ["--preset", "stack-pointer", "--epochs", "1", "--set", "training.kiwi_share=0"]
INPUT_NAME = "morphology.conllu"
SENTENCE_COUNT = 6000
LONG_SENTENCE_LENGTH = 400


def report_commands(title: str, commands: list[Command], environment: Mapping[str, str] | None = None) -> None:
    measurement = measure_commands(commands, environment)
    print_row(title, f"{measurement.seconds:.1f}", f"{measurement.megabytes:.0f}")


def report_attention_memory(words: list[gumun.Word], work_directory: Path) -> None:
    """Train on and parse the worst case for graph attention, in which every word depends on the last."""
    dependents = [word._replace(head=len(words), deprel="dep") for word in words[:-1]]
    corpus_path = work_directory / "long-sentence.conllu"
    model_directory = work_directory / "long-sentence-model"
    gumun.write([gumun.Sentence([*dependents, words[-1]._replace(head=0, deprel="dep")])], corpus_path, force=True)
    training_options = [*BRIEF_TRAINING_OPTIONS, "--set", "decoder.attention_layers=2", "--force"]
    for stage, arguments in (
        ("training", ["train", corpus_path, "--dev", corpus_path, "-o", model_directory, *training_options]),
        ("parsing", ["parse", corpus_path, "-m", model_directory, "--beam", 10]),
    ):
        report_commands(f"{stage} {len(words)} words with 2 attention layers", [[*GUMUN_COMMAND, *arguments]])


def main(data_directory: Path, work_directory: Path, peer_python: str) -> None:
    workspace = Workspace(data_directory, work_directory, peer_python)
    model_directory = work_directory / "stack-pointer-model"
    if not model_directory.exists():
        options = [*BRIEF_TRAINING_OPTIONS, *build_set_options(SUPAR_SIZE_SETTINGS)]
        run_gumun("train", data_directory / "klue-dp/train.tsv", "-o", model_directory, *options)
    input_path = workspace.prepare_input(INPUT_NAME, SENTENCE_COUNT)
    words = [word for sentence in gumun.read(input_path) for word in sentence.words]

    print_header(f"{len(words):,} words", "seconds", "MB")
    parse_command = [*GUMUN_COMMAND, "parse", input_path, "-m", model_directory]
    report_commands("greedy", [parse_command])
    report_commands("beam 10", [[*parse_command, "--beam", 10]])
    report_commands("SuPar", *Peer(INPUT_NAME, "supar", "parse").build_invocation(workspace, SENTENCE_COUNT))
    report_attention_memory(words[:LONG_SENTENCE_LENGTH], work_directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
