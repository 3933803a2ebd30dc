"""Models, checkpoints and fingerprints of earlier releases."""

import hashlib
import shutil
from unittest import mock

import msgspec
import pytest
import torch
from helpers import DATA, parse_conllu, run_cli
from safetensors.torch import load_file
from training_helpers import skip_onnx_export

from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.features.morphology import get_word_columns
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.model_store.migrations import get_fingerprint_settings, migrate_weight_names
from gumun.model_store.preset_loader import load_settings
from gumun.nn.koelmo import LanguageModel
from gumun.parsers.predictor import ParserPredictor
from gumun.parsers.recipe import ParserRecipe
from gumun.parsers.task import ParsingTask
from gumun.pretraining.language_model import LanguageModelRecipe, LanguageModelTask
from gumun.pretraining.text import AnalyzedText
from gumun.taggers.entities.recipe import EntityRecipe
from gumun.taggers.semantic_roles.recipe import RoleRecipe

RECIPES = {recipe.task: recipe for recipe in (ParserRecipe, EntityRecipe, RoleRecipe, LanguageModelRecipe)}
# The start of the SHA-256 digest of each preset's settings, as 0.3.0 serialized them for a checkpoint's fingerprint.
RECORDED_DIGESTS = [line.split("\t") for line in (DATA / "settings-digests-0.3.0.tsv").read_text().splitlines()]


@pytest.mark.parametrize(("task", "preset", "mode", "expected_digest"), RECORDED_DIGESTS)
def test_fingerprint_settings_match_release_0_3_0(task, preset, mode, expected_digest):
    recipe = RECIPES[task]
    assignments = ["encoder.language_model=lm"] if preset == "koelmo" else []

    def load_preset(**options):
        return load_settings(
            recipe.settings_type, preset, None, assignments, preset_directory=recipe.preset_directory, **options
        )

    stored_settings = msgspec.json.decode(msgspec.json.encode(load_preset()), type=recipe.settings_type)
    settings = load_preset(initial=stored_settings if mode == "init" else None, has_teacher=mode == "teacher")

    encoded = msgspec.json.encode(get_fingerprint_settings(task, settings))
    assert hashlib.sha256(encoded).hexdigest()[:12] == expected_digest


def rename_format_1_weight(name):
    return name.replace("scorer.", "decoders.0.").replace("forbidden", "forbidden_labels")


@pytest.mark.parametrize(
    ("file_name", "preset", "rename_weight"),
    [("checkpoint-format-1", "fast", rename_format_1_weight), ("checkpoint-format-2", "joint", str)],
)
def test_checkpoint_restores_every_weight(file_name, preset, rename_weight, tmp_path):
    shutil.copy(DATA / file_name, tmp_path / "model.checkpoint")
    stored = {
        rename_weight(name.removeprefix("network/")): tensor
        for name, tensor in load_file(DATA / file_name).items()
        if name.startswith("network/")
    }
    weights_by_epoch = {}
    sample_epoch = ParsingTask.sample_epoch

    def record_weights(task, epoch, rng):
        weights_by_epoch[epoch] = {name: tensor.cpu().clone() for name, tensor in task.network.state_dict().items()}
        return sample_epoch(task, epoch, rng)

    options = ["--preset", preset, "--config", DATA / f"{file_name}.toml", "--resume"]
    with mock.patch.object(ParsingTask, "sample_epoch", record_weights), skip_onnx_export():
        run_cli("train", DATA / "model-format-1.conllu", "-o", tmp_path / "model", *options)

    assert list(weights_by_epoch) == [1]
    torch.testing.assert_close(weights_by_epoch[1], stored, rtol=0, atol=0)


@pytest.mark.parametrize("weights_path", sorted(DATA.glob("*/model.safetensors")), ids=lambda path: path.parent.name)
def test_weight_migration_is_idempotent_and_loses_nothing(weights_path):
    stored = load_file(weights_path)

    migrated = migrate_weight_names(stored)

    assert len(migrated) == len(stored)
    assert list(migrate_weight_names(migrated)) == list(migrated)


# The second model has every kind of input, and the stack-pointer decoder with graph attention.
@pytest.mark.parametrize(("name", "treebank_name"), [("model-format-2", "sejong"), ("model-format-2-pointer", None)])
@pytest.mark.parametrize("pytorch", [False, True])
def test_format_2_parser_gives_recorded_trees(name, treebank_name, pytorch):
    expected = (DATA / "model-format-2.conllu").read_bytes()
    parser = ParserPredictor(DATA / name, KiwiAnalyzer(1), device="cpu", pytorch=pytorch, treebank=treebank_name)

    parsed = parser.annotate_batch(DocumentBatch(words=ConlluTable(expected)))

    assert parsed.words.to_conllu() == expected


def test_format_3_joint_parser_gives_recorded_analysis(write_file):
    expected_path = DATA / "model-format-3.conllu"
    text_path = write_file(run_cli("convert", expected_path, "--to", "text").stdout)

    output = run_cli("parse", text_path, "--from", "lines", "-m", DATA / "model-format-3", "--device", "cpu").stdout

    assert list(map(list, parse_conllu(output))) == list(map(list, parse_conllu(expected_path.read_text("utf-8"))))


def test_format_2_language_model_gives_recorded_perplexity():
    table = ConlluTable((DATA / "model-format-2.conllu").read_bytes())
    text = AnalyzedText(get_word_columns(table), table.sentence_lengths)
    network, _ = LanguageModel.load(DATA / "language-model-format-2")

    mean_probability, scores = LanguageModelTask(network, text, text).evaluate()

    # Both values were computed by gumun 0.3.0.
    assert mean_probability == pytest.approx(0.11478447, rel=1e-5)
    assert scores == {"perplexity": 8.71}
