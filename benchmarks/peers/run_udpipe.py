"""Greedy UDPipe 1, with the file's tags: `train TREEBANK MODEL` (one epoch), or `parse FILE MODEL`."""

import sys
from pathlib import Path

from ufal import udpipe


def train_model(corpus: str, model_path: str) -> None:
    reader = udpipe.InputFormat.newConlluInputFormat()
    reader.setText(corpus)
    sentences = udpipe.Sentences()
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.append(sentence)
    model = udpipe.Trainer.train("morphodita_parsito", sentences, udpipe.Sentences(), "none", "none", "iterations=1")
    Path(model_path).write_bytes(model)


def parse_corpus(corpus: str, model_path: str) -> None:
    model = udpipe.Model.load(model_path)
    pipeline = udpipe.Pipeline(model, "conllu", udpipe.Pipeline.NONE, "beam_search=1", "conllu")
    sys.stdout.buffer.write(pipeline.process(corpus).encode())


if __name__ == "__main__":
    action = {"train": train_model, "parse": parse_corpus}[sys.argv[1]]
    action(Path(sys.argv[2]).read_text("utf-8"), sys.argv[3])
