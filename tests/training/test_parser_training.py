"""`gumun train`: the model directory, the destination, resuming, and what is learned of a treebank's conventions."""

import random
from unittest import mock

import pytest
import torch
from helpers import (
    QUICK,
    SMALL,
    build_conllu_record,
    generate_random_tree,
    get_column,
    get_first_treebank,
    is_projective,
    is_tree,
    needs_kiwi,
    parse_conllu,
    read_directory,
    read_model_config,
    run_cli,
)
from training_helpers import interrupt_after_epoch, score_parser, skip_onnx_export

from gumun.korean import kiwi
from gumun.parsers.task import ParsingTask


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def run_train(output_directory):
    """A function that trains into `output_directory` without the ONNX export, and returns the messages."""

    def train(*arguments, status=0):
        return run_cli("train", "-o", output_directory, *QUICK, *arguments, status=status).stderr

    with skip_onnx_export():
        yield train


def build_treebank(trees):
    records = []
    for offset, heads in enumerate(trees):
        words = [f"말{offset + index} {head} {'dep' if head else 'root'} 말 NNG" for index, head in enumerate(heads)]
        records.append(build_conllu_record(*words))
    return "".join(records)


def test_model_directory_has_only_data_files_and_no_local_path(model, treebank):
    files = read_directory(model)

    assert sorted(files) == [
        "README.md",
        "arcs.onnx",
        "config.json",
        "features.txt",
        "labels.onnx",
        "model.safetensors",
    ]
    assert [name for name, data in files.items() if str(treebank.parent).encode() in data] == []
    assert [name for name, data in files.items() if b"/gumun/" in data] == []
    assert list(model.parent.iterdir()) == [model]


def test_config_describes_treebank_and_dev_scores(model, treebank, write_file):
    config = read_model_config(model)
    word_count = sum(map(len, parse_conllu(treebank.read_text("utf-8"))))

    assert config["format_version"] == 3
    assert config["tag_sets"] == ["sejong"]
    assert config["treebanks"][0]["constraint"] == "head-final"
    assert config["treebanks"][0]["tokenisation"] == "eojeol"
    assert config["treebanks"][0]["train"] == {"files": ["treebank.conllu"], "sentences": 120, "words": word_count}
    assert config["dev_scores"]["LAS"] == pytest.approx(score_parser(write_file, treebank, model)["las"], abs=0.6)


def test_dev_set_is_held_out_and_reported_if_absent(run_train, treebank, output_directory):
    assert "There is no dev set, so 6 of the sentences are held out" in run_train(treebank)
    assert get_first_treebank(output_directory)["train"]["sentences"] == 114
    assert get_first_treebank(output_directory)["dev"]["sentences"] == 6


def test_directory_that_is_not_a_model_is_never_replaced(run_train, treebank, write_file):
    write_file("mine", "model/notes.txt")

    assert "is not a gumun model" in run_train(treebank, "--force", status=1)


def test_model_is_replaced_only_with_force_and_other_files_are_preserved(
    run_train, treebank, output_directory, write_file
):
    run_train(treebank)
    write_file("mine", "model/notes.txt")
    previous_files = read_directory(output_directory)

    assert "--force replaces it" in run_train(treebank, status=1)
    run_train(treebank, "--force", "--set", "training.seed=2")

    files = read_directory(output_directory)
    assert files["notes.txt"] == b"mine"
    assert files["model.safetensors"] != previous_files["model.safetensors"]


def test_resumed_run_writes_same_files_as_uninterrupted_run(run_train, treebank, tmp_path, output_directory):
    options = [treebank, "--epochs", 4, "--device", "cpu"]
    run_cli("train", "-o", tmp_path / "uninterrupted", *QUICK, *options)
    with interrupt_after_epoch(2):
        assert "Run the same command with --resume" in run_train(*options, status=1)

    assert not output_directory.exists()
    assert "--resume continues it" in run_train(*options, status=1)
    assert "other data or settings" in run_train(*options, "--resume", "--set", "training.seed=2", status=1)
    assert "Resuming after epoch 2" in run_train(*options, "--resume")
    assert read_directory(output_directory) == read_directory(tmp_path / "uninterrupted")


def test_interrupt_before_first_checkpoint_does_not_suggest_resume(run_train, treebank):
    with mock.patch.object(ParsingTask, "compute_loss", side_effect=KeyboardInterrupt):
        messages = run_train(treebank, status=1)

    assert "Interrupted before any checkpoint" in messages
    assert "--resume" not in messages


def test_model_that_does_not_load_preserves_checkpoint_and_previous_model(
    run_train, treebank, tmp_path, output_directory
):
    run_train(treebank)
    previous_files = read_directory(output_directory)
    options = [treebank, "--force", "--resume", "--set", "training.seed=2"]

    with mock.patch("gumun.parsers.recipe.serialize_weights", return_value=b"truncated"):
        messages = run_train(*options, status=1)

    assert "the trained model does not load" in messages
    assert read_directory(output_directory) == previous_files
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "model.checkpoint"]
    assert "Resuming after epoch 1" in run_train(*options)


@pytest.mark.parametrize(
    ("rare_tree", "count", "constraint"),
    [([0, 1], 1, "head-final"), ([0, 1], 9, "projective"), ([3, 4, 4, 0], 9, "non-projective")],
)
def test_tightest_constraint_allows_few_violations(
    run_train, write_file, output_directory, rare_tree, count, constraint
):
    train_path = write_file(build_treebank([[2, 3, 0]] * 200 + [rare_tree] * count))
    rng = random.Random(0)
    test_path = write_file(build_treebank(generate_random_tree(rng, rng.randint(1, 30)) for _ in range(50)))

    run_train(train_path, "--dev", train_path)

    assert get_first_treebank(output_directory)["constraint"] == constraint
    sentences = parse_conllu(run_cli("parse", test_path, "-m", output_directory).stdout)
    assert len(sentences) == 50
    for sentence in sentences:
        heads = get_column(sentence, "head")
        assert is_tree(heads)
        assert constraint == "non-projective" or is_projective(heads)
        assert get_column(sentence, "deprel") == ["dep" if head else "root" for head in heads]


def test_invalid_trees_are_rejected_and_other_problems_are_warnings(run_train, write_file, output_directory):
    uneven_morphology = build_conllu_record("책을 0 root 책 NNG+JKO")
    cycle = build_conllu_record("a 2 x", "b 1 x")
    train_path = write_file(uneven_morphology + cycle + build_treebank([[*range(2, 401), 0]]))
    dev_path = write_file(uneven_morphology + build_conllu_record("새 0 unseen 새 ZZ"))

    messages = run_train(train_path, "--dev", dev_path, status=3)

    assert f"{train_path}:3: the heads form a cycle" in messages
    assert f"Warning: {train_path}:1: morpheme and tag counts differ" in messages
    assert f"Warning: {dev_path}:1: a sentence shared with another file" in messages
    assert get_first_treebank(output_directory)["train"]["words"] == 401


@pytest.mark.parametrize(
    ("text", "message"), [("", "no sentence with a labelled tree"), (build_conllu_record("a 0 x a SL"), "too few")]
)
def test_too_little_data_is_an_error(run_train, write_file, text, message):
    assert message in run_train(write_file(text), status=1)


def test_training_continues_without_kiwi(run_train, treebank, output_directory, monkeypatch):
    monkeypatch.setattr(kiwi, "is_installed", lambda: False)

    assert "Kiwi is not installed" in run_train(treebank, "--set", "training.kiwi_share=0.4")
    assert list(read_model_config(output_directory)["dev_scores"]) == ["UAS", "LAS"]


@needs_kiwi
def test_treebank_without_morphology_is_analyzed_by_kiwi(write_file, output_directory):
    first_record = build_conllu_record("책을 2 obj", "읽다 0 root", ". 2 punct")
    train_path = write_file(first_record + build_conllu_record("간다 0 root", ". 1 punct"))

    with skip_onnx_export():
        run_cli("train", train_path, "-o", output_directory, *SMALL, "--epochs", 1)

    assert read_model_config(output_directory)["tag_sets"] == ["sejong"]
    assert get_first_treebank(output_directory)["tokenisation"] == "split"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_gpu_trains_in_float16_and_resumes(run_train, treebank):
    training_dtypes = set()

    def record_dtype(module, inputs, output):
        if isinstance(module, torch.nn.Linear) and module.training:
            training_dtypes.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(record_dtype), interrupt_after_epoch(1):
        assert " on cuda;" in run_train(treebank, "--epochs", 2, status=1)

    assert torch.float16 in training_dtypes
    assert "Resuming after epoch 1" in run_train(treebank, "--epochs", 2, "--resume")
