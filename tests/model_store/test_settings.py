"""Presets, overrides and the settings struct of each task."""

import pytest
from helpers import DATA, run_cli
from training_helpers import load_parser_settings

from gumun.model_store.preset_loader import load_settings
from gumun.parsers.config import ParserSettings


def test_assignments_override_config_file_which_overrides_preset(write_file):
    config_path = write_file("[encoder]\r\nlayers = 3\r\ndropout = 0.1\r\n".encode("utf-8-sig"))

    settings = load_settings(ParserSettings, "fast", config_path, ["encoder.layers=4", "decoder.constraint=projective"])

    assert settings.encoder.layers == 4
    assert settings.encoder.dropout == 0.1
    assert settings.decoder.constraint == "projective"
    assert settings.encoder.embedding_size == 128


def test_renamed_attribute_is_set_by_its_stored_key():
    settings = load_parser_settings(assignments=["encoder.kept_layers=2", ("training.held_out", 0.25)])

    assert settings.encoder.layer_limit == 2
    assert settings.training.dev_fraction == 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "encoder.layer=3"], "no setting 'encoder.layer'; did you mean 'encoder.layers'?"),
        (["--set", "encoder.layer_limit=3"], "no setting 'encoder.layer_limit'"),
        (["--set", "encoder.layers=many"], "Expected 'int', got 'str' - at 'encoder.layers'"),
        (["--set", "encoder.dropout=1.5"], "encoder.dropout"),
        (["--set", "encoder.layers"], "KEY=VALUE"),
        (["--set", "encoder.features=false"], "the encoder has no input"),
        (["--set", "decoder.attention_layers=1", "--set", "decoder.attention_heads=5"], "must be a multiple"),
        (["--preset", "slow"], "choose from biaffine, fast"),
        (["--preset", "lm"], "there is no preset 'lm'"),
        (["--preset", "koelmo"], "gumun pretrain lm"),
    ],
)
def test_invalid_setting_is_usage_error(treebank, tmp_path, options, message):
    assert message in run_cli("train", treebank, "-o", tmp_path / "model", *options, status=2).stderr


def test_unknown_key_in_config_file_is_usage_error(treebank, write_file, tmp_path):
    config_path = write_file("[training]\nspeed = 9")

    result = run_cli("train", treebank, "-o", tmp_path / "model", "--config", config_path, status=2)

    assert "no setting 'training.speed'" in result.stderr


@pytest.mark.parametrize(
    ("command", "key", "value"),
    [
        ("ner train", "decoder.kind", "stack-pointer"),
        ("ner train", "encoder.morphemes", "cnn"),
        ("srl train", "decoder.constraint", "projective"),
        ("srl train", "encoder.hidden_size", "8"),
        ("train", "decoder.finds_arguments", "true"),
        ("train", "encoder.kind", "char-attention"),
        ("pretrain lm", "decoder.arc_size", "8"),
        ("pretrain vectors", "training.learning_rate", "0.1"),
    ],
)
def test_key_of_another_task_is_unknown(tmp_path, command, key, value):
    arguments = [*command.split(), DATA / "model-format-2.conllu", "-o", tmp_path / "model"]

    result = run_cli(*arguments, "--set", f"{key}={value}", status=2)

    assert f"there is no setting '{key}'" in result.stderr


def test_stack_pointer_preset_matches_table_1_of_its_paper():
    settings = load_parser_settings("stack-pointer")

    assert settings.encoder.morpheme_size == 300
    assert settings.encoder.syllable_size == 100
    assert settings.encoder.tag_size == 50
    assert settings.encoder.syllable_cnn_size == 128
    assert settings.encoder.embedding_size == 300
    assert settings.encoder.hidden_size == 512
    assert settings.encoder.layers == 3
    assert settings.encoder.dropout == 0.2
    assert settings.decoder.input_size == 256
    assert settings.decoder.hidden_size == 512
    assert settings.decoder.layers == 2
    assert settings.decoder.arc_size == 512
    assert settings.decoder.label_size == 128
    assert settings.training.learning_rate == 1e-3
    assert settings.training.weight_decay == 1e-5
