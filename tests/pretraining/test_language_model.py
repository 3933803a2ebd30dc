"""`gumun pretrain lm`, and the `koelmo` preset's use of its result."""

import pytest
import torch
from helpers import DATA, build_conllu_record, build_set_options, run_cli
from safetensors.torch import load_file
from training_helpers import TINY_ENCODER, TWO_WORDS, train_tiny_parser

from gumun.model_store.migrations import migrate_weight_names
from gumun.nn.koelmo import LanguageModel


@pytest.fixture(scope="module")
def language_model(tmp_path_factory, treebank):
    path = tmp_path_factory.mktemp("language-model") / "model"
    run_cli("pretrain", "lm", treebank, "-o", path, *TINY_ENCODER, "--set", "training.held_out=0.1")
    return path


def test_perplexity_is_far_below_vocabulary_size(language_model):
    network, config = LanguageModel.load(language_model)

    assert config.dev_scores["perplexity"] < network.softmax.n_classes / 3


def test_each_direction_never_reads_the_word_it_predicts(language_model):
    network, _ = LanguageModel.load(language_model)
    word_ids = torch.from_numpy(network.layers.vocabularies.encode_words(TWO_WORDS)).long()
    sentences = torch.stack([word_ids[[0, 1, 0, 0, 1]], word_ids[[0, 1, 1, 0, 1]]], 1)  # they differ in the middle word

    forward_differs, backward_differs = network(sentences).diff(dim=2).abs().amax((2, 3)) > 1e-5
    state_differences = network.layers(sentences)[-1].diff(dim=1)[:, 0].unflatten(1, (2, -1))
    forward_state_differs, backward_state_differs = (state_differences.abs().amax(2) > 1e-5).T

    assert forward_differs.tolist() == [False, True, True, True]
    assert backward_differs.tolist() == [True, True, True, False]
    assert forward_state_differs.tolist() == [False, False, True, True, True]
    assert backward_state_differs.tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("tuning", ["none", "before", "joint"])
@pytest.mark.parametrize("is_format_2", [False, True])
def test_tuning_selects_when_language_model_changes(language_model, treebank, tmp_path, tuning, is_format_2):
    source = DATA / "language-model-format-2" if is_format_2 else language_model
    options = build_set_options(f"encoder.language_model={source}", f"encoder.language_model_tuning={tuning}")

    messages = train_tiny_parser(treebank, tmp_path / "model", "--preset", "koelmo", *options, "--epochs", 1)

    name = "forward_lstms.0.weight_hh_l0"
    initial_weight = migrate_weight_names(load_file(source / "model.safetensors"))[f"layers.{name}"].half()
    final_weight = load_file(tmp_path / "model/model.safetensors")[f"encoder.language_model.pretrained.{name}"]
    assert torch.equal(initial_weight, final_weight) == (tuning == "none")
    assert ("dev perplexity went from" in messages) == (tuning == "before")


def test_language_model_is_not_a_parser(language_model, treebank):
    result = run_cli("parse", treebank, "-m", language_model, status=1)

    assert "expected a model with task='parser', got task='language model'" in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no sentence to learn from"), (build_conllu_record("책 0 x 책 NNG"), "too few sentences")],
)
def test_too_little_text_is_an_error(write_file, tmp_path, text, message):
    assert message in run_cli("pretrain", "lm", write_file(text), "-o", tmp_path / "model", status=1).stderr
