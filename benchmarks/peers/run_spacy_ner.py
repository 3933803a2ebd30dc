"""spaCy's entity recognizer, in its efficiency configuration.

`train TRAIN MODEL DEV EPOCHS` reads gumun's JSON Lines, and saves the best epoch. `tag FILE MODEL` reads plain text.
A Korean entity ends inside its word, so the tokens are Kiwi's morphemes. `tag-words FILE MODEL` uses spaCy's default
tokens, which is faster and far less accurate.
"""

import json
import random
import sys
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

sys.modules["torch"] = None  # spaCy imports it if it is installed, which takes seconds, and does not need it here

import spacy  # noqa: E402
from spacy.language import Language  # noqa: E402
from spacy.tokens import Doc  # noqa: E402
from spacy.training import Example  # noqa: E402


def read_lines(path: str) -> list[str]:
    return Path(path).read_text("utf-8").splitlines()


def tokenize_morphemes(nlp: Language, texts: list[str]) -> Iterator[Doc]:
    from kiwipiepy import Kiwi

    for text, morphemes in zip(texts, Kiwi(num_workers=1, load_multi_dict=False).tokenize(texts), strict=True):
        boundaries = sorted({0, len(text), *(morpheme.start for morpheme in morphemes)})
        segments = [text[start:end] for start, end in pairwise(boundaries)]
        tokens = [segment.removesuffix(" ") or segment for segment in segments]
        yield Doc(nlp.vocab, tokens, [token != segment for token, segment in zip(tokens, segments, strict=True)])


def read_examples(nlp: Language, path: str) -> list[Example]:
    records = list(map(json.loads, read_lines(path)))
    examples = []
    for document, record in zip(tokenize_morphemes(nlp, [record["text"] for record in records]), records, strict=True):
        gold = document.copy()
        spans = (
            gold.char_span(entity["start"], entity["end"], entity["type"], alignment_mode="expand")
            for entity in record["entities"]
        )
        gold.ents = spacy.util.filter_spans(filter(None, spans))
        examples.append(Example(document, gold))
    return examples


def train_model(train_path: str, model_path: str, dev_path: str, epoch_count: str) -> None:
    from spacy.cli.init_config import init_config

    spacy.util.fix_random_seed(1)
    config = init_config(lang="xx", pipeline=["ner"], optimize="efficiency")
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    train_examples = read_examples(nlp, train_path)
    dev_examples = read_examples(nlp, dev_path)
    optimizer = nlp.initialize(lambda: train_examples)
    best_f1 = -1
    for _ in range(int(epoch_count)):
        random.shuffle(train_examples)
        for batch in spacy.util.minibatch(train_examples, 16):
            nlp.update(batch, sgd=optimizer, drop=0.1)
        f1 = nlp.evaluate(dev_examples)["ents_f"]
        print(f"dev F1 {100 * f1:.2f}", file=sys.stderr)
        if f1 > best_f1:
            best_f1 = f1
            nlp.to_disk(model_path)


def print_entities(nlp: Language, inputs: Iterable[str | Doc]) -> None:
    for document in nlp.pipe(inputs, batch_size=256):
        entities = [{"start": span.start_char, "end": span.end_char, "type": span.label_} for span in document.ents]
        print(json.dumps({"text": document.text, "entities": entities}, ensure_ascii=False))


def tag_morphemes(text_path: str, model_path: str) -> None:
    nlp = spacy.load(model_path)
    print_entities(nlp, tokenize_morphemes(nlp, read_lines(text_path)))


def tag_words(text_path: str, model_path: str) -> None:
    print_entities(spacy.load(model_path), read_lines(text_path))


if __name__ == "__main__":
    action = {"train": train_model, "tag": tag_morphemes, "tag-words": tag_words}[sys.argv[1]]
    action(*sys.argv[2:])
