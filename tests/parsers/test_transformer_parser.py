import json
import shutil

import pytest
import torch
from encoders import MAX_POSITIONS, save_encoder
from helpers import (
    QUICK,
    build_conllu_record,
    build_set_options,
    get_column,
    is_head_final,
    parse_conllu,
    read_directory,
    read_model_config,
    run_cli,
)
from safetensors.torch import load_file
from training_helpers import interrupt_after_epoch, score_parser

TINY = [*QUICK, "--preset", "transformer", *build_set_options("decoder.arc_size=32", "decoder.label_size=32")]


def train_parser(treebank, encoder, output_directory, *options, status=0):
    arguments = ["train", treebank, "--dev", treebank, "-o", output_directory, "--set", f"encoder.name={encoder}"]
    return run_cli(*arguments, *TINY, *options, status=status).stderr


def get_dev_las(model_directory):
    return read_model_config(model_directory)["dev_scores"]["LAS"]


@pytest.fixture(scope="module", params=["bert", "roberta", "electra"])
def transformer_model(request, tmp_path_factory, treebank):
    """A trained parser, whose original encoder has been deleted."""
    directory = tmp_path_factory.mktemp(request.param)
    encoder = save_encoder(request.param, directory / "encoder")
    train_parser(treebank, encoder, directory / "model", "--epochs", 25, "--set", "training.learning_rate=0.02")
    shutil.rmtree(encoder)
    return directory / "model"


def test_saved_model_is_accurate_and_self_contained(transformer_model, treebank, write_file, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("the parser opened a connection"))

    las = score_parser(write_file, treebank, transformer_model)["las"]

    assert las > 50
    assert las == pytest.approx(get_dev_las(transformer_model), abs=2)
    private_path = str(transformer_model.parent).encode()
    assert not any(private_path in data for data in read_directory(transformer_model).values())


def test_sentence_longer_than_window_with_unusual_words_is_parsed(transformer_model, write_file):
    forms = ["책을"] * 4 * MAX_POSITIONS + ["\u200b", "😀", "</s>", "a.b/" * 500, "읽었다."]
    input_path = write_file(build_conllu_record(*(f"{form} _ _ 책 NNG" for form in forms)))

    (sentence,) = parse_conllu(run_cli("parse", input_path, "-m", transformer_model).stdout)

    assert get_column(sentence, "form") == forms
    assert is_head_final(get_column(sentence, "head"))


def test_output_does_not_depend_on_jobs(transformer_model, treebank):
    arguments = ["parse", treebank, "-m", transformer_model, "--device", "cpu", "--confidence", "--jobs"]

    assert run_cli(*arguments, 1).stdout == run_cli(*arguments, 3).stdout


def test_init_fine_tunes_transformer_from_model_directory(transformer_model, treebank, tmp_path):
    options = ["--init", transformer_model, "--epochs", 1, "--set", "training.kiwi_share=0"]

    run_cli("train", treebank, "--dev", treebank, "-o", tmp_path / "model", *options)

    assert get_dev_las(tmp_path / "model") > get_dev_las(transformer_model) - 3


def test_transformer_config_cannot_name_code_to_run(transformer_model, treebank, tmp_path):
    model_directory = shutil.copytree(transformer_model, tmp_path / "model")
    (model_directory / "custom.py").write_text("raise SystemExit('custom code ran')")
    config_path = model_directory / "transformer.json"
    unsafe_values = {
        "auto_map": {"AutoModel": "custom.Model"},
        "_attn_implementation_internal": "x",
        "attn_implementation": "x",
    }
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | unsafe_values))

    output = run_cli("parse", treebank, "-m", model_directory).stdout

    assert output == run_cli("parse", treebank, "-m", transformer_model).stdout


def test_layers_are_dropped_and_frozen_and_training_resumes(treebank, tmp_path):
    encoder = save_encoder("bert", tmp_path / "encoder")
    options = [*build_set_options("encoder.kept_layers=2", "encoder.frozen_layers=1"), "--epochs", 2, "--device", "cpu"]
    train_parser(treebank, encoder, tmp_path / "uninterrupted", *options)
    with interrupt_after_epoch(1):
        train_parser(treebank, encoder, tmp_path / "model", *options, status=1)

    messages = train_parser(treebank, encoder, tmp_path / "model", *options, "--resume")

    assert "Resuming after epoch 1" in messages
    assert read_directory(tmp_path / "model") == read_directory(tmp_path / "uninterrupted")
    initial_weights = load_file(encoder / "model.safetensors")
    weights = load_file(tmp_path / "model/model.safetensors")
    frozen, trained, dropped = (f"encoder.layer.{index}.output.dense.weight" for index in range(3))
    prefix = "encoder.transformer.pretrained."
    assert torch.equal(weights[prefix + frozen], initial_weights[frozen].half())
    assert not torch.equal(weights[prefix + trained], initial_weights[trained].half())
    assert prefix + dropped not in weights


def test_modernbert_with_dropped_layers_opens(treebank, tmp_path):
    encoder = save_encoder("modernbert", tmp_path / "encoder")

    train_parser(treebank, encoder, tmp_path / "model", "--set", "encoder.kept_layers=2")

    assert len(json.loads((tmp_path / "model/transformer.json").read_text())["layer_types"]) == 2
    run_cli("parse", treebank, "-m", tmp_path / "model")


def test_unavailable_encoder_is_reported_in_one_line(treebank, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    for name, advice in (("nobody/nothing", "set encoder.name to a directory"), (tmp_path, "could not be loaded")):
        message = train_parser(treebank, name, tmp_path / "model", status=1)
        assert advice in message
        assert message.count("\n") == 1
