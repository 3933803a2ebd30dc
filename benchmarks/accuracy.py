"""Train the default preset on each open treebank, and score its test set with gold tokens.

python benchmarks/accuracy.py DATA WORK
"""

import sys
import time
from pathlib import Path

from common import print_header, print_row, remove_training_duplicates, run_gumun

import gumun
from gumun import Sentence, Word

PATH_TEMPLATES = {"kaist": "ud-kaist/r2.2-{}.conllu", "gsd": "ud-gsd/r2.10-{}.conllu", "klue": "klue-dp/{}.tsv"}
MAX_DUPLICATE_FRACTION = 0.01  # with more, the test sentences that are not in the training set are also scored alone


def score_parser(parser: gumun.Parser, gold: list[Sentence]) -> list[str]:
    """Return UAS and LAS with the file's morphology, and from the forms alone."""
    forms_only = [Sentence([Word(word.form) for word in sentence.words], sentence.comments) for sentence in gold]
    results = (gumun.evaluate(gold, parser(sentences)) for sentences in (gold, forms_only))
    return [f"{scores['uas']:.2f} / {scores['las']:.2f}" for scores in results]


def main(data_directory: Path, work_directory: Path) -> None:
    print_header("test set", "the file's morphology", "forms alone", "training")
    for name, template in PATH_TEMPLATES.items():
        paths = {partition: data_directory / template.format(partition) for partition in ("train", "dev", "test")}
        model_directory = work_directory / name
        start_time = time.perf_counter()
        run_gumun("train", paths["train"], "--dev", paths["dev"], "-o", model_directory, "--force")
        minutes = (time.perf_counter() - start_time) / 60

        parser = gumun.load(model_directory, device="cpu")
        gold = list(gumun.read(paths["test"]))
        print_row(name, *score_parser(parser, gold), f"{minutes:.1f} min")
        unseen = remove_training_duplicates(gold, paths["train"])
        duplicate_count = len(gold) - len(unseen)
        if duplicate_count > MAX_DUPLICATE_FRACTION * len(gold):
            print_row(f"{name}, without {duplicate_count} training sentences", *score_parser(parser, unseen), "")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
