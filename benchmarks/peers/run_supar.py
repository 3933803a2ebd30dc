"""SuPar's biaffine parser at its default size, with the file's tags: `train TREEBANK MODEL`, or `parse FILE MODEL`."""

import os
import sys
from tempfile import TemporaryDirectory

os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # the model is a pickle that this script wrote
from supar import BiaffineDependencyParser


def train_model(corpus_path: str, model_path: str) -> None:
    data = {"train": corpus_path, "dev": corpus_path, "test": corpus_path}
    network = {"encoder": "lstm", "feat": ["tag"], "embed": None, "n_embed": 100, "build": True, "checkpoint": False}
    parser = BiaffineDependencyParser.build(model_path, **data, **network)
    schedule = {"lr": 2e-3, "mu": 0.9, "nu": 0.9, "eps": 1e-12, "weight_decay": 0, "decay": 0.75, "decay_steps": 5000}
    parser.train(**data, **schedule, epochs=1, batch_size=1000, tree=True, verbose=False)


def parse_corpus(corpus_path: str, model_path: str) -> None:
    """Parse without tree decoding, which a model with one epoch of training would need for most sentences."""
    parser = BiaffineDependencyParser.load(model_path)
    with TemporaryDirectory() as output_directory:
        parser.predict(corpus_path, pred=f"{output_directory}/parsed.conllu", tree=False, verbose=False)


if __name__ == "__main__":
    action = {"train": train_model, "parse": parse_corpus}[sys.argv[1]]
    action(*sys.argv[2:])
