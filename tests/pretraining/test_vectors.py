"""`gumun pretrain vectors`, and initializing embeddings from vectors."""

import random
import subprocess

import numpy as np
import pytest
from helpers import COMMAND, build_set_options, needs_kiwi, read_directory, run_cli
from safetensors.numpy import load_file
from training_helpers import skip_onnx_export, train_tiny_parser

from gumun.features.morpheme_features import MorphemeVocabularies


def read_word2vec_file(path):
    header, *lines = path.read_text("utf-8").splitlines()
    vectors = {token: np.array(values, float) for token, *values in map(str.split, lines)}
    assert header.split() == [str(len(lines)), str(len(lines[0].split()) - 1)]
    return vectors


@needs_kiwi
def test_vectors_from_plain_text_are_reproducible_and_initialize_any_preset(treebank, write_file, tmp_path):
    arguments = ["pretrain", "vectors", write_file(run_cli("convert", treebank, "--to", "text").stdout), "-o"]
    vector_directory = tmp_path / "vectors"

    subprocess.run([*COMMAND, *arguments, vector_directory], check=True, capture_output=True)
    run_cli(*arguments, tmp_path / "repeated")

    assert read_directory(vector_directory) == read_directory(tmp_path / "repeated")
    assert read_word2vec_file(vector_directory / "morphemes.vec")["었"].shape == (300,)
    assert read_word2vec_file(vector_directory / "syllables.vec")["다"].shape == (100,)
    assert read_word2vec_file(vector_directory / "tags.vec")["NNG"].shape == (50,)
    for preset in ("fast", "biaffine"):
        options = ["--preset", preset, "--set", f"encoder.vectors={vector_directory}", "--epochs", 1]
        with skip_onnx_export():
            messages = train_tiny_parser(treebank, tmp_path / preset, *options)
        assert int(messages.partition(" embeddings start")[0].split()[-1]) > 100


def test_characters_with_same_contexts_have_similar_vectors(write_file, tmp_path):
    rng = random.Random(0)
    alphabets = ["가나다라마바", "거너더러머버"]
    text = "".join("".join(rng.choices(alphabets[index % 2], k=30)) + "\n" for index in range(1000))

    run_cli("pretrain", "vectors", write_file(text), "--characters", "-o", tmp_path / "vectors")

    vectors = read_word2vec_file(tmp_path / "vectors/characters.vec")
    assert sorted(vectors) == sorted("".join(alphabets))
    matrix = np.stack([vectors[character] for character in "".join(alphabets)])
    distances = np.linalg.norm(matrix[:, None] - matrix, axis=2)
    assert max(distances[:6, :6].max(), distances[6:, 6:].max()) < distances[:6, 6:].min()


def test_seed_changes_vectors(treebank, tmp_path):
    for seed in (1, 2):
        run_cli(
            "pretrain", "vectors", treebank, "--characters", "-o", tmp_path / str(seed), f"--set=training.seed={seed}"
        )

    assert (tmp_path / "1/characters.vec").read_bytes() != (tmp_path / "2/characters.vec").read_bytes()


@pytest.mark.parametrize("text", ["", "가나\n", "가\n나\n다\n라\n마\n바\n"])
def test_too_little_text_is_an_error(write_file, tmp_path, text):
    result = run_cli("pretrain", "vectors", write_file(text), "--characters", "-o", tmp_path / "vectors", status=1)

    assert "nothing occurs 5 times" in result.stderr
    assert not (tmp_path / "vectors").exists()


def test_replacement_removes_character_vectors_and_preserves_user_files(treebank, write_file, tmp_path):
    run_cli("pretrain", "vectors", treebank, "-o", tmp_path / "fresh")
    run_cli("pretrain", "vectors", treebank, "-o", tmp_path / "replaced", "--characters")
    # Other kinds of model have files with the last two names.
    user_files = dict.fromkeys(["notes.txt", "tags.txt", "tokenizer.json"], b"mine")
    for name, data in user_files.items():
        write_file(data, f"replaced/{name}")

    run_cli("pretrain", "vectors", treebank, "-o", tmp_path / "replaced", "--force")

    assert read_directory(tmp_path / "replaced") == read_directory(tmp_path / "fresh") | user_files


@pytest.mark.parametrize(("header", "encoding"), [("3 2\r\n", "utf-8-sig"), ("", "cp949")])
def test_word2vec_or_glove_file_initializes_morpheme_embeddings(treebank, write_file, tmp_path, header, encoding):
    vector_path = write_file(f"{header}책/NNG 1 2 \r\n낯선말 1 2\r\n\r\n물 -2 -4\r\n".encode(encoding))
    options = build_set_options(f"encoder.vectors={vector_path}", "training.learning_rate=0")

    train_tiny_parser(treebank, tmp_path / "model", "--preset", "biaffine", *options, "--epochs", 1)

    morpheme_ids = MorphemeVocabularies.load(tmp_path / "model")["morpheme"].get_value_ids("morpheme")
    table = load_file(tmp_path / "model/model.safetensors")["encoder.composer.tables.morpheme.weight"]
    embeddings = table[[morpheme_ids["책"], morpheme_ids["낯선말"], morpheme_ids["물"]], :3]
    assert embeddings / embeddings[0, 0] == pytest.approx(np.array([[1, 2, 0], [1, 2, 0], [-2, -4, 0]]), abs=0.01)


@pytest.mark.parametrize("text", ["책 1 2\n물 1\n", "책 1 2\n물 1 x\n", "책 1 2\n물 1 nan\n"])
def test_invalid_vector_is_reported_with_its_line(treebank, write_file, tmp_path, text):
    messages = train_tiny_parser(treebank, tmp_path / "model", "--set", f"encoder.vectors={write_file(text)}", status=1)

    assert ":2: expected a word and 2 finite numbers" in messages
