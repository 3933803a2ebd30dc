"""Score the bundled models on their test sets.

    python benchmarks/bundled.py DATA WORK [NAME[=MODEL]...] [--dev NAME=FILE]... [--treebank TREEBANK]

NAME is ko, ko-ud, ko-gsd or ko-ner, and the default is all four. MODEL is a directory to score instead. With
--dev, only the named files are scored, and no test set is read.

The parsers' scores are the official UD scorer's F1, on the sentences joined into running text. Calibration error is
the expected one, over 15 bins of equal width, in which a word with the wrong boundaries is an error. A sentence is
invalid if the official validator reports an error in it, with `--lang ko` at level 5.
"""

import argparse
import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import print_header, print_row, remove_training_duplicates, run_gumun
from udtools import Validator, udeval

import gumun
from gumun import Sentence, Word
from gumun.korean.tagsets import pair_morphemes

TEST_PATHS = {
    "ko": "klue-dp/test.tsv",
    "ko-ud": "ud-kaist/current-test.conllu",
    "ko-gsd": "ud-gsd/current-test.conllu",
    "ko-ner": "ner-ko/test.tsv",
}
GSD_TRAIN_PATH = "ud-gsd/r2.10-train.conllu"
UD_METRICS = ("Tokens", "Sentences", "UPOS", "XPOS", "UFeats", "Lemmas", "UAS", "LAS", "MLAS")
CALIBRATION_BIN_COUNT = 15
VALIDATION_LEVEL = 5
# Applied in order to a verb ending, they unify its allomorphs.
ENDING_SUBSTITUTIONS = (
    ("^[았였]", "었"),  # 막+았+다
    ("^[아여]", "어"),  # 막+아서
    ("^으", ""),  # 먹+으면
    ("^은$", "ㄴ"),  # 먹+은
    ("^을$", "ㄹ"),  # 먹+을
    ("^음$", "ㅁ"),  # 먹+음
)

type Span = tuple[int, int]  # offsets in the text without its white space


class AttachedWord(NamedTuple):
    word: Word
    head_span: Span | None  # None for the root


def index_words(sentences: Iterable[Sentence]) -> dict[Span, AttachedWord]:
    """Return the words by their spans, which align them between two tokenizations of one text."""
    words_by_span = {}
    offset = 0
    for sentence in sentences:
        boundaries = list(accumulate((len("".join(word.form.split())) for word in sentence.words), initial=offset))
        spans = list(pairwise(boundaries))
        for span, word in zip(spans, sentence.words, strict=True):
            words_by_span[span] = AttachedWord(word, spans[word.head - 1] if word.head else None)
        offset = boundaries[-1]
    return words_by_span


def compute_calibration_error(confidences: list[float], is_correct: list[bool]) -> float:
    """Return the difference between confidence and accuracy in each bin, weighted by its number of words."""
    bin_indices = np.minimum((np.array(confidences) * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1)
    return float(np.abs(np.bincount(bin_indices, np.subtract(confidences, is_correct))).sum() / len(bin_indices))


def format_calibration(gold_words: dict[Span, AttachedWord], system_words: dict[Span, AttachedWord]) -> str:
    """Return the calibration error of the heads, and that of the labeled arcs."""
    is_head_correct = []
    is_arc_correct = []
    for span, system in system_words.items():
        gold = gold_words.get(span)
        has_gold_head = gold is not None and gold.head_span == system.head_span
        is_head_correct.append(has_gold_head)
        is_arc_correct.append(has_gold_head and gold.word.deprel.split(":")[0] == system.word.deprel.split(":")[0])
    errors = []
    for key, is_correct in (("HeadConfidence", is_head_correct), ("ArcConfidence", is_arc_correct)):
        confidences = [float(re.search(rf"{key}=([\d.]+)", word.misc)[1]) for word, _ in system_words.values()]
        errors.append(f"{compute_calibration_error(confidences, is_correct):.3f}")
    return " / ".join(errors)


def normalize_morphemes(word: Word) -> list[tuple[str, str]]:
    """Return the (morpheme, tag) pairs of `word`, with one spelling for each ending and one tag for determiners."""
    morphemes = []
    for form, tag in pair_morphemes(word.form, word.full_lemma, word.xpos):
        if tag.startswith("E"):
            for pattern, replacement in ENDING_SUBSTITUTIONS:
                form = re.sub(pattern, replacement, form)
        morphemes.append((form, "MM" if tag in ("MMA", "MMD", "MMN") else tag))
    return morphemes


def format_morphology_accuracy(gold_words: dict[Span, AttachedWord], system_words: dict[Span, AttachedWord]) -> str:
    """Return the percentage of gold words whose morphemes and tags are all correct."""
    correct_count = sum(
        span in system_words and normalize_morphemes(gold.word) == normalize_morphemes(system_words[span].word)
        for span, gold in gold_words.items()
    )
    return f"{100 * correct_count / len(gold_words):.2f}"


def format_validation(system_path: Path) -> str:
    """Return the percentage of invalid sentences, and the number that have each of the most frequent errors."""
    lines = system_path.read_text("utf-8").split("\n")[:-1]
    terminator_line_numbers = [line_number for line_number, line in enumerate(lines, 1) if not line]
    state = Validator(lang="ko", level=VALIDATION_LEVEL, output=None).validate_files([str(system_path)])
    errors = {
        (bisect_right(terminator_line_numbers, incident.lineno - 1), incident.testid)
        for incident in state.error_tracker
        if incident.is_error()
    }
    invalid_count = len({sentence_index for sentence_index, _ in errors})
    percentage = f"{100 * invalid_count / len(terminator_line_numbers):.1f}%"
    error_counts = Counter(code for _, code in errors).most_common(3)
    return ", ".join([percentage, *(f"{code} {count}" for code, count in error_counts)])


class ParserScorer:
    """Prints a row for each condition, and writes its input and output to `work_directory`."""

    def __init__(self, name: str, model_options: list[str], work_directory: Path) -> None:
        self._name = name
        self._model_options = model_options
        self._work_directory = work_directory

    def score_condition(self, condition: str, gold: list[Sentence], *options: str, input_format: str = "text") -> None:
        stem = re.sub(r"\W+", "-", f"{self._name} {condition}")
        gold_path = self._work_directory / f"{stem}.gold.conllu"
        text_path = self._work_directory / f"{stem}.txt"
        system_path = self._work_directory / f"{stem}.conllu"
        gold_path.write_text("".join(map(str, gold)), "utf-8")
        # The text is rebuilt from the forms, because the official scorer requires the same characters in both files.
        separator = "\n" if input_format == "lines" else " "
        text_path.write_text(separator.join(Sentence(sentence.words).text for sentence in gold) + "\n", "utf-8")
        output = run_gumun("parse", text_path, "--from", input_format, "--confidence", *self._model_options, *options)
        system_path.write_text(output, "utf-8")

        scores = udeval.evaluate(udeval.load_conllu_file(str(gold_path)), udeval.load_conllu_file(str(system_path)))
        cells = {metric: f"{100 * scores[metric].f1:.2f}" for metric in UD_METRICS}
        gold_words = index_words(gold)
        system_words = index_words(gumun.read(system_path))
        cells["calibration"] = format_calibration(gold_words, system_words)
        if self._name == "ko":
            cells["UFeats"] = ""  # KLUE-DP has neither features nor UD's relations
            cells["MLAS"] = ""
            cells["morphology"] = format_morphology_accuracy(gold_words, system_words)
            cells["validation"] = ""
        else:
            cells["morphology"] = ""
            cells["validation"] = format_validation(system_path)
        print_row(self._name, condition, *cells.values())

    def score_treebank(self, gold_path: Path, data_directory: Path) -> None:
        gold = list(gumun.read(gold_path))
        self.score_condition("running text", gold)
        if self._name == "ko":
            self.score_condition("lines", gold, input_format="lines")
            self.score_condition("lines, with Kiwi", gold, "--morphology", "kiwi", input_format="lines")
        if self._name == "ko-gsd":
            unseen = remove_training_duplicates(gold, data_directory / GSD_TRAIN_PATH)
            self.score_condition(f"running text, without {len(gold) - len(unseen)} training sentences", unseen)


def score_entities(model: str, gold_path: Path, work_directory: Path) -> None:
    system_path = work_directory / "ko-ner.jsonl"
    system_path.write_text(run_gumun("ner", "tag", gold_path, "-m", model, "--to", "jsonl"), "utf-8")
    scores = json.loads(run_gumun("ner", "evaluate", gold_path, system_path, "--klue", "--json"))
    print()
    print_header("ko-ner", "precision", "recall", "F1")
    for label, label_scores in {"all": scores, **scores["by_label"]}.items():
        print_row(label, *(f"{label_scores[metric]:.2f}" for metric in ("precision", "recall", "f1")))
    for unit in ("entity", "character"):
        print_row(f"KLUE's {unit} macro average", "", "", f"{scores[f'klue_{unit}_macro_f1']:.2f}")


def parse_assignment(argument: str) -> tuple[str, str]:
    name, _, value = argument.partition("=")
    if name not in TEST_PATHS:
        raise argparse.ArgumentTypeError(f"NAME must be one of {', '.join(TEST_PATHS)}, got {name!r}")
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("models", nargs="*", type=parse_assignment, metavar="NAME[=MODEL]")
    parser.add_argument("--dev", action="append", type=parse_assignment, default=[], metavar="NAME=FILE")
    parser.add_argument("--treebank", help="the decoder to use, in a model that has several")
    options = parser.parse_intermixed_args()
    gold_paths = {name: Path(path) for name, path in options.dev}
    gold_paths = gold_paths or {name: options.data / path for name, path in TEST_PATHS.items()}
    models = {name: model or name for name, model in options.models} or {name: name for name in gold_paths}
    if missing_names := sorted(models.keys() - gold_paths.keys()):
        parser.error(f"--dev has no file for {', '.join(missing_names)}")

    options.work.mkdir(parents=True, exist_ok=True)
    entity_model = models.pop("ko-ner", None)
    if models:
        print_header("model", "input", *UD_METRICS, "calibration error, heads / arcs", "correct morphology", "invalid")
    treebank_options = ["--treebank", options.treebank] if options.treebank else []
    for name, model in models.items():
        scorer = ParserScorer(name, ["-m", model, *treebank_options], options.work)
        scorer.score_treebank(gold_paths[name], options.data)
    if entity_model:
        score_entities(entity_model, gold_paths["ko-ner"], options.work)


if __name__ == "__main__":
    main()
