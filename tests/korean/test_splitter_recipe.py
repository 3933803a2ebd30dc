"""The script that trains the boundary classifiers."""

import gzip
import runpy
from pathlib import Path

import numpy as np

from gumun.korean.boundary_model import load_weights

RECIPE = runpy.run_path(str(Path(__file__).parents[2] / "recipes" / "sentence_splitter.py"))


def test_recipe_is_seeded_and_omits_held_out_sentences(write_file, tmp_path):
    lines = ["조율에 쓴다.", "시험에 쓴다.", "동생이 책을 읽었다.", "배고파", "밥 먹자", "개발 문장이다."]
    for register in RECIPE["REGISTERS"]:
        write_file(gzip.compress("\n".join(lines).encode()), f"model-labelled/{register}.txt.gz")
    for name, text in [("current-dev", lines[-1]), ("r2.10-dev", lines[-1]), ("r2.10-train", "비가 온다.")]:
        write_file(f"# text = {text}\n", f"ud-gsd/{name}.conllu")

    corpus = RECIPE["read_corpus"](tmp_path)

    assert corpus["wikipedia"] == lines[2:-1]
    for function_name, model_name in [("train_sentence_model", "sentences"), ("train_line_model", "lines")]:
        first, second = (RECIPE[function_name](corpus, 1, seed=1) for _ in range(2))
        assert first.any()
        assert first.shape == load_weights(model_name).shape
        assert np.array_equal(first, second)
