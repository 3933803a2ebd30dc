"""Train the sentence splitter and the line-break classifier, and write gumun/korean/boundary_weights.npz.

    python recipes/sentence_splitter.py DATA

Both are logistic regressions, trained by AdaGrad in one pass over generated documents whose boundaries are known.
DATA has `model-labelled/` and `ud-gsd/`. The run is seeded.
"""

import argparse
import gzip
import random
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.types import BoolArray
from gumun.korean.boundary_model import WEIGHT_SCALE, WEIGHTS_PATH, Feature, compute_weight_indices
from gumun.korean.character_classes import BLANK_LINE, TERMINATORS
from gumun.korean.enclosures import find_url_interiors
from gumun.korean.line_breaks import LinePairs, ends_with_terminator
from gumun.korean.scanned_text import ScannedText
from gumun.korean.sentence_splitter import SentenceCandidates

REGISTERS = ("news", "headlines", "reviews", "dialogue", "statutes", "treebanks", "wikipedia")
#: Of every 50 lines of a register, the first is held out for tuning and the second for testing.
HELD_OUT_PERIOD = 50
# For each register: its fraction of the documents, and the probability that a document loses final punctuation.
DOCUMENT_MIXTURE = {
    "wikipedia": (0.17, 0.04),
    "news": (0.11, 0.1),
    "kaist": (0.09, 0.03),
    "statutes": (0.02, 0.03),
    "gsd": (0.02, 0.0),
    "reviews": (0.22, 0.35),
    "dialogue": (0.16, 0.4),
    "mixed": (0.12, 0.0),
    "headlines": (0.08, 0.0),
}
INFORMAL_REGISTERS = ("reviews", "dialogue")
PROSE_REGISTERS = ("wikipedia", "news", "kaist", "statutes")
EMOTICONS = ("😀", "😀😀", " 😀", " 😀😀", "ㅋㅋ", " ㅎㅎ", "^^", " ^^", " :)", " :(", "~", "!", "!!", "...", "…")
ITEM_MARKERS = ("1. ", "2. ", "12. ", "가. ", "- ", "① ", "(1) ", "▶ ", "※ ", "㈜", "北 ", "李 ", "[사진] ")
ABBREVIATIONS = ("2020. 3. 5.", "1998. 12. 24.", "Mr. Kim", "Dr. Lee", "U.S.", "B.C.", "vs.", "No. 1", "J. K.", "p. 12")
QUOTATION_MARKS = ('""', "“”", "''", "‘’")
QUOTATIVES = ("라고", "하고", "고", "라며", "하며", "라는", "하는", "하면서", "이라고", "며")
INNER_BOUNDARY = re.compile(r"[다요][.?!]+ ?[가-힣]")
DOCUMENTS_PER_STEP = 1000
BATCH_SIZE = 512
MIN_GRADIENT = 0.002  # an example with a smaller one is skipped

type Corpus = dict[str, list[str]]


class LogisticRegression:
    def __init__(self, weight_count: int, learning_rate: float, seed: int) -> None:
        self._weights = np.zeros(weight_count, np.float32)
        self._squared_gradients = np.ones(weight_count, np.float32)
        self._learning_rate = learning_rate
        self._generator = np.random.default_rng(seed)

    def update(self, features: Iterable[Feature], labels: BoolArray, mask: BoolArray, rate_factor: float) -> None:
        """Make one pass over the examples of `mask`."""
        indices = np.stack(list(compute_weight_indices(features, len(self._weights))), axis=1)
        order = self._generator.permutation(np.flatnonzero(mask))
        for start in range(0, len(order), BATCH_SIZE):
            rows = order[start : start + BATCH_SIZE]
            batch = indices.take(rows, axis=0)
            gradients = 0.5 + 0.5 * np.tanh(self._weights.take(batch).sum(axis=1) / 2) - labels[rows]
            is_active = np.abs(gradients) > MIN_GRADIENT
            active_indices = batch[is_active].ravel().astype(np.intp)
            gradients = np.repeat(gradients[is_active], batch.shape[1])
            np.add.at(self._squared_gradients, active_indices, gradients**2)
            steps = gradients / np.sqrt(self._squared_gradients[active_indices])
            np.subtract.at(self._weights, active_indices, self._learning_rate * rate_factor * steps)

    def quantize_weights(self) -> np.ndarray:
        return np.clip(np.rint(self._weights * WEIGHT_SCALE), -127, 127).astype(np.int8)


def read_treebank_texts(path: Path) -> list[str]:
    return re.findall(r"^# text = (.*)", path.read_text("utf-8"), re.MULTILINE)


def read_register(data_directory: Path, register: str) -> list[str]:
    return gzip.decompress((data_directory / f"model-labelled/{register}.txt.gz").read_bytes()).decode().splitlines()


def read_corpus(data_directory: Path) -> Corpus:
    """Return the training sentences by register. GSD's dev set, which is in `treebanks`, is excluded."""
    dev_texts = set(read_treebank_texts(data_directory / "ud-gsd/current-dev.conllu"))
    dev_texts.update(read_treebank_texts(data_directory / "ud-gsd/r2.10-dev.conllu"))
    corpus = {}
    for register in REGISTERS:
        lines = read_register(data_directory, register)
        lines = [line for index, line in enumerate(lines) if index % HELD_OUT_PERIOD > 1 and line not in dev_texts]
        corpus[register] = [line for line in lines if not BLANK_LINE.fullmatch(line)]
    corpus["words"] = [line for line in corpus["dialogue"] if " " not in line]
    corpus["dialogue"] = [line for line in corpus["dialogue"] if " " in line]
    corpus["gsd"] = read_treebank_texts(data_directory / "ud-gsd/r2.10-train.conllu")
    gsd_texts = set(corpus["gsd"])
    corpus["kaist"] = [line for line in corpus.pop("treebanks") if line not in gsd_texts]
    # KLUE's unlabelled sentences include reviews, which would teach that news is unpunctuated.
    corpus["news"] = list(filter(ends_with_terminator, corpus["news"]))
    return corpus


def sample_sentence(corpus: Corpus, register: str, generator: random.Random) -> str:
    """Return a line of `register` that does not evidently have several sentences."""
    if register == "mixed":
        register = generator.choice(["wikipedia", "news", "news", "reviews", "dialogue", "gsd"])
    while True:
        sentence = generator.choice(corpus[register])
        if '"' in sentence or "“" in sentence or not INNER_BOUNDARY.search(sentence):
            return sentence


def augment_sentence(sentence: str, register: str, corpus: Corpus, generator: random.Random) -> str:
    """Return `sentence`, or sometimes a variant with something that the corpus has too little of."""
    draw = generator.random()
    if draw < 0.015:
        return generator.choice(ITEM_MARKERS) + sentence
    if draw < 0.025:
        words = sentence.split(" ")
        words.insert(generator.randrange(len(words)), generator.choice(ABBREVIATIONS))
        return " ".join(words)
    if draw < 0.055:
        opening, closing = generator.choice(QUOTATION_MARKS)
        if draw < 0.04:
            return opening + sentence + closing
        predicate = " ".join(sample_sentence(corpus, "kaist", generator).split()[-generator.randint(1, 5) :])
        return f"{opening}{sentence}{closing} {generator.choice(QUOTATIVES)} {predicate}"
    if draw < 0.13 and register in INFORMAL_REGISTERS:
        return (sentence.rstrip(".") if generator.random() < 0.7 else sentence) + generator.choice(EMOTICONS)
    return sentence


def generate_document(corpus: Corpus, generator: random.Random) -> list[str]:
    """Return sentences, each with the space after it if there is one."""
    weights = [fraction for fraction, _ in DOCUMENT_MIXTURE.values()]
    [register] = generator.choices(list(DOCUMENT_MIXTURE), weights)
    if register == "headlines":  # one is a whole line, and nothing follows it
        return [generator.choice(corpus[register])]
    removal_rate = generator.choice([0.5, 1.0]) if generator.random() < DOCUMENT_MIXTURE[register][1] else 0.0
    omits_spaces = generator.random() < (0.15 if register in INFORMAL_REGISTERS else 0.03)
    sentences = []
    for _ in range(generator.choice([1, 2, 2, 3, 3, 4, 6, 12, 24])):
        sentence = sample_sentence(corpus, register, generator)
        if generator.random() < removal_rate:
            sentence = sentence.rstrip(TERMINATORS) or sentence
        sentence = augment_sentence(sentence, register, corpus, generator)
        sentences.append(sentence if omits_spaces and ends_with_terminator(sentence) else f"{sentence} ")
    return sentences


def train_sentence_model(corpus: Corpus, step_count: int, seed: int) -> np.ndarray:
    generator = random.Random(seed)
    model = LogisticRegression(1 << 19, 0.15, seed)
    for step in range(step_count):
        documents = [generate_document(corpus, generator) for _ in range(DOCUMENTS_PER_STEP)]
        text = ScannedText(["".join(document) for document in documents])
        lengths = compute_lengths([sentence for document in documents for sentence in document])
        document_numbers = np.repeat(np.arange(1, len(documents) + 1), compute_lengths(documents))
        sentence_starts = compute_offsets(lengths)[:-1] + document_numbers
        candidates = SentenceCandidates(text, text.word_offsets, find_url_interiors(text))
        labels = np.isin(text.source_offsets[candidates.starts], sentence_starts)
        model.update(candidates.iterate_features(), labels, candidates.is_allowed, 1 - 0.9 * step / step_count)
    return model.quantize_weights()


def generate_lines(corpus: Corpus, generator: random.Random) -> list[tuple[str, bool]]:
    """Return lines, each with whether it ends a sentence."""
    kind = generator.choice(["article"] * 3 + ["headlines", "reviews", "dialogue", "chat", "list"])
    if kind == "article":
        register = generator.choice(PROSE_REGISTERS)
        sentences = [sample_sentence(corpus, register, generator) for _ in range(generator.randint(1, 4))]
        paragraph = " ".join(filter(ends_with_terminator, sentences)) or "끝."
        lines = textwrap.wrap(paragraph, generator.randint(14, 70), break_long_words=False, break_on_hyphens=False)
        heading = generator.choice(corpus["headlines"])
        if generator.random() < 0.3:
            heading = " ".join(heading.split()[-generator.randint(1, 3) :])
        if generator.random() < 0.3:
            return [(heading, True), (paragraph, True)]
        return [(heading, True), *((line, False) for line in lines[:-1]), (lines[-1], True)]
    if kind == "list":
        return [(" ".join(generator.choices(corpus["words"], k=generator.randint(1, 4))), True) for _ in range(4)]
    if kind == "chat":  # a sentence that is sent as several messages
        message = generator.choice(corpus["dialogue"]).rstrip(TERMINATORS)
        return [(line, True) for line in textwrap.wrap(message, generator.randint(6, 16), break_long_words=False)]
    return [(generator.choice(corpus[kind]), True) for _ in range(5)]


def train_line_model(corpus: Corpus, step_count: int, seed: int) -> np.ndarray:
    generator = random.Random(seed)
    model = LogisticRegression(1 << 16, 0.2, seed)
    for step in range(step_count):
        pairs = [pair for _ in range(DOCUMENTS_PER_STEP) for pair in generate_lines(corpus, generator)]
        pairs = [(line, label) for line, label in pairs if not BLANK_LINE.fullmatch(line)]
        text = ScannedText([line for line, _ in pairs])
        labels = np.array([label for _, label in pairs[:-1]])
        mask = np.array([not ends_with_terminator(line) for line, _ in pairs[:-1]])
        model.update(LinePairs(text, text.word_offsets).iterate_features(), labels, mask, 1 - 0.9 * step / step_count)
    return model.quantize_weights()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", metavar="DATA", type=Path)
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH)
    parser.add_argument("--steps", type=int, default=450, help=f"Each has {DOCUMENTS_PER_STEP} documents.")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.data_directory)
    np.savez_compressed(
        arguments.output,
        sentences=train_sentence_model(corpus, arguments.steps, arguments.seed),
        lines=train_line_model(corpus, arguments.steps // 5, arguments.seed),
    )


if __name__ == "__main__":
    main()
