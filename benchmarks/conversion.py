"""Check conversion against the open treebanks.

python benchmarks/conversion.py DATA
"""

import io
import sys
from pathlib import Path

import conllu
from common import print_header, print_row, run_gumun
from udtools import Validator

from gumun.korean.tagsets import derive_upos

PARTITIONS = ("train", "dev", "test")
# GSD has NOUN for most names, ADV for a noun with JKB, and VERB for adjectives, auxiliaries and copulas.
GSD_SPECIFIC_TAGS = frozenset({"NNP", "JKB", "VA", "XSA", "VCP", "VX"})

type Tree = list[tuple[str, str, str]]  # each word's form, head and label


def read_klue_trees(path: Path) -> list[Tree]:
    trees = []
    for record in path.read_text("utf-8").strip().split("\n\n"):
        rows = [line.split("\t") for line in record.split("\n")]
        trees.append([(cells[1], cells[4], cells[5]) for cells in rows if cells[0].isdigit()])
    return trees


def check_round_trip(bracket_paths: list[Path], klue_paths: list[Path]) -> bool:
    """Return whether the brackets convert to the dependency trees from which they were derived."""
    sentences = conllu.parse(run_gumun("convert", *bracket_paths, "--heads", "rightmost"))
    actual_trees = [[(word["form"], str(word["head"]), word["deprel"]) for word in sentence] for sentence in sentences]
    expected_trees = [tree for path in klue_paths for tree in read_klue_trees(path)]
    equal_count = sum(actual == expected for actual, expected in zip(actual_trees, expected_trees, strict=True))
    print_row(
        "KLUE sentences whose forms, heads and labels are restored", f"{equal_count:,} of {len(expected_trees):,}"
    )
    return equal_count == len(expected_trees)


def report_validation(name: str, input_paths: list[Path]) -> None:
    output = run_gumun("convert", *input_paths, "--labels", "ud")
    state = Validator(lang="ko", level=5, output=None).validate_file_handle(io.StringIO(output))
    invalid_count = len({incident.sentid for incident in state.error_tracker if incident.is_error()})
    sentence_count = output.count("\n\n")
    print_row(f"KLUE {name} as UD: sentences that fail level 5", f"{invalid_count:,} of {sentence_count:,}")


def report_upos_agreement(gsd_path: Path) -> None:
    all_words = [word for sentence in conllu.parse(gsd_path.read_text("utf-8")) for word in sentence]
    neutral_words = [word for word in all_words if GSD_SPECIFIC_TAGS.isdisjoint(word["xpos"].split("+"))]
    for name, words in (("all words", all_words), ("without GSD's specific conventions", neutral_words)):
        equal_count = sum(derive_upos(word["xpos"]) == word["upos"] for word in words)
        print_row(f"UPOS equal to GSD dev's, {name}", f"{100 * equal_count / len(words):.1f}%")


def main(data_directory: Path) -> None:
    bracket_paths = [data_directory / f"sejong-format/klue-{partition}.txt" for partition in PARTITIONS]
    klue_paths = [data_directory / f"klue-dp/{partition}.tsv" for partition in PARTITIONS]
    print_header("check", "result")
    is_lossless = check_round_trip(bracket_paths, klue_paths)
    report_validation("brackets", bracket_paths)
    report_validation("columns", klue_paths)
    report_upos_agreement(data_directory / "ud-gsd/current-dev.conllu")
    if not is_lossless:
        sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
