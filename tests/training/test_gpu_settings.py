"""The presets' `on_gpu` tables."""

import pytest
from helpers import SMALL, read_model_config, run_cli
from training_helpers import NO_KIWI, interrupt_after_epoch, skip_onnx_export

from gumun.inference import gpu_detection
from gumun.model_store.preset_loader import list_presets, load_settings
from gumun.parsers.config import ParserSettings
from gumun.taggers.entities.config import EntitySettings
from gumun.taggers.semantic_roles.config import RoleSettings

TASKS = {"": ParserSettings, "ner": EntitySettings, "srl": RoleSettings}
RATES = ("learning_rate", "embedding_learning_rate", "pretrained_learning_rate")


@pytest.mark.parametrize(("directory", "preset"), [(name, preset) for name in TASKS for preset in list_presets(name)])
def test_batches_are_larger_and_rates_at_most_double(directory, preset):
    options = {"preset_directory": directory, "assignments": [("encoder.language_model", "m")] * (preset == "koelmo")}

    default = load_settings(TASKS[directory], preset, **options).training
    on_gpu = load_settings(TASKS[directory], preset, on_gpu=True, **options).training

    assert on_gpu.batch_words == 4 * default.batch_words
    assert all(1 <= getattr(on_gpu, rate) / getattr(default, rate) <= 2 for rate in RATES)


def test_explicit_rate_overrides_table():
    training = load_settings(ParserSettings, "fast", assignments=["training.learning_rate=0.001"], on_gpu=True).training

    assert training.learning_rate == 0.001
    assert training.batch_words == 3200


@pytest.mark.parametrize(
    "options", [{"assignments": ["training.batch_words=100"]}, {"initial": load_settings(ParserSettings, "fast")}]
)
def test_explicit_batch_size_or_fine_tuning_disables_table(options):
    assert load_settings(ParserSettings, "fast", on_gpu=True, **options) == load_settings(
        ParserSettings, "fast", **options
    )


@pytest.mark.parametrize(("first_gpu_count", "expected_batch_words"), [(0, 800), (1, 3200)])
def test_resumed_run_keeps_its_settings(treebank, tmp_path, monkeypatch, first_gpu_count, expected_batch_words):
    arguments = ["train", treebank, "--dev", treebank, "-o", tmp_path / "model", *SMALL, *NO_KIWI, "--epochs", 2]
    monkeypatch.setattr(gpu_detection, "count_gpus", lambda: first_gpu_count)
    with interrupt_after_epoch(1):
        run_cli(*arguments, status=1)
    monkeypatch.setattr(gpu_detection, "count_gpus", lambda: 1 - first_gpu_count)

    with skip_onnx_export():
        messages = run_cli(*arguments, "--resume").stderr

    assert "Resuming after epoch 1." in messages
    assert read_model_config(tmp_path / "model")["settings"]["training"]["batch_words"] == expected_batch_words
