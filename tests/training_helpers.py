"""Helpers for the tests of training and pretraining."""

from unittest import mock

from helpers import SMALL, build_set_options, run_cli, run_evaluate

from gumun.arrays.strings import StringArray
from gumun.cli.training import ConsoleReporter
from gumun.features.word_columns import WordColumns
from gumun.model_store.preset_loader import load_settings
from gumun.parsers.config import ParserSettings

NO_KIWI = build_set_options("training.kiwi_share=0")
TINY_ENCODER = SMALL + build_set_options(
    "encoder.morpheme_size=24",
    "encoder.syllable_size=8",
    "encoder.tag_size=16",
    "encoder.spelling_size=8",
    "encoder.layers=1",
    "training.learning_rate=0.02",
)
TINY_PARSER = TINY_ENCODER + build_set_options(
    "decoder.arc_size=24",
    "decoder.label_size=16",
    "decoder.input_size=24",
    "decoder.hidden_size=24",
    "training.kiwi_share=0",
    "encoder.dropout=0.05",
    "encoder.input_dropout=0.05",
)
TWO_WORDS = WordColumns(
    StringArray.from_strings(["먹었다", "코르넬리우스키를"]),
    StringArray.from_strings(["먹+었+다", "코르넬리우스키+를"]),
    StringArray.from_strings(["VV+EP+EF", "NNP"]),
)


def load_parser_settings(preset="fast", assignments=()):
    return load_settings(ParserSettings, preset, assignments=assignments)


def train_tiny_parser(treebank, output_directory, *options, status=0):
    """Train with `treebank` as its own dev set, and return the messages."""
    arguments = ["train", treebank, "--dev", treebank, "-o", output_directory, *TINY_PARSER, *options]
    return run_cli(*arguments, status=status).stderr


def score_parser(write_file, gold_path, model_directory, *options):
    """Parse `gold_path` and return the result of `evaluate --json`."""
    parsed = run_cli("parse", gold_path, "-m", model_directory, *options).stdout
    return run_evaluate(gold_path, write_file(parsed))


def interrupt_after_epoch(epoch):
    """Return a context in which a training command receives Ctrl-C after it has saved `epoch`."""

    def report_epoch(reporter, result):
        if result.epoch == epoch:
            raise KeyboardInterrupt

    return mock.patch.object(ConsoleReporter, "report_epoch", report_epoch)


def skip_onnx_export():
    """Return a context in which `fast` parsers are saved and run as PyTorch networks, which saves seconds."""
    return mock.patch.object(ParserSettings, "has_graph", False)
