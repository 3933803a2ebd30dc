"""spaCy's parser, in its efficiency configuration.

`train TREEBANK MODEL`; `parse FILE MODEL` for CoNLL-U; `parse-text FILE MODEL` for one sentence a line. Text goes
through the rule-based tokenizer and gets no morphology, which is less work than spaCy's Korean pipelines do.
"""

import sys
from pathlib import Path

sys.modules["torch"] = None  # spaCy imports it if it is installed, which takes seconds, and does not need it here

import spacy  # noqa: E402
from spacy.tokens import Doc  # noqa: E402
from spacy.training import Example  # noqa: E402

FORM = 1
HEAD = 6
DEPREL = 7
BATCH_SIZE = 256
EPOCH_COUNT = 2


def parse_conllu(corpus: str) -> list[list[list[str]]]:
    records = [record.split("\n") for record in corpus.strip().split("\n\n")]
    return [[line.split("\t") for line in lines if not line.startswith("#")] for lines in records]


def train_model(corpus: str, model_path: str) -> None:
    from spacy.cli.init_config import init_config

    config = init_config(lang="xx", pipeline=["parser"], optimize="efficiency")
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    examples = []
    for rows in parse_conllu(corpus):
        heads = [index if row[HEAD] == "0" else int(row[HEAD]) - 1 for index, row in enumerate(rows)]
        document = Doc(nlp.vocab, [row[FORM] for row in rows])
        examples.append(Example.from_dict(document, {"heads": heads, "deps": [row[DEPREL] for row in rows]}))
    optimizer = nlp.initialize(lambda: examples)
    for batch in spacy.util.minibatch(examples * EPOCH_COUNT, 32):
        nlp.update(batch, sgd=optimizer)
    nlp.to_disk(model_path)


def parse_text(text: str, model_path: str) -> None:
    for document in spacy.load(model_path).pipe(text.splitlines(), batch_size=BATCH_SIZE):
        print("".join(f"{token.i}\t{token.text}\t{token.head.i}\t{token.dep_}\n" for token in document))


def parse_corpus(corpus: str, model_path: str) -> None:
    nlp = spacy.load(model_path)
    sentences = parse_conllu(corpus)
    documents = nlp.pipe((Doc(nlp.vocab, [row[FORM] for row in rows]) for rows in sentences), batch_size=BATCH_SIZE)
    for rows, document in zip(sentences, documents, strict=True):
        for row, token in zip(rows, document, strict=True):
            row[HEAD] = str(0 if token.head.i == token.i else token.head.i + 1)
            row[DEPREL] = token.dep_
        print("".join("\t".join(row) + "\n" for row in rows))


if __name__ == "__main__":
    action = {"train": train_model, "parse": parse_corpus, "parse-text": parse_text}[sys.argv[1]]
    action(Path(sys.argv[2]).read_text("utf-8"), sys.argv[3])
