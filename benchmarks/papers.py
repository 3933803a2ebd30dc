"""Test each paper's claim on KLUE-DP, with the file's morphology. A model that is already in WORK is reused.

python benchmarks/papers.py DATA WORK [CLAIM...]

The networks are smaller than the papers', so that they train on 2,000 sentences and two cores.
"""

import gzip
import json
import sys
from itertools import islice
from pathlib import Path

from common import build_set_options, print_header, print_row, run_gumun

VECTOR_SETTINGS = {"encoder.morpheme_size": 100, "encoder.syllable_size": 32}
SMALL_EMBEDDING_SETTINGS = VECTOR_SETTINGS | {"encoder.spelling_size": 64}
PARSER_SETTINGS = SMALL_EMBEDDING_SETTINGS | {
    "encoder.embedding_size": 160,
    "encoder.hidden_size": 128,
    "encoder.layers": 2,
    "encoder.dropout": 0.33,
    "encoder.input_dropout": 0.33,
    "decoder.arc_size": 128,
    "decoder.label_size": 48,
    "decoder.input_size": 128,
    "decoder.hidden_size": 128,
    "decoder.layers": 1,
    "training.learning_rate": 0.004,
    "training.kiwi_share": 0,
    "training.epochs": 40,
}
WIDER_SETTINGS = {
    "encoder.embedding_size": 200,
    "encoder.hidden_size": 272,
    "encoder.dropout": 0.4,
    "encoder.input_dropout": 0.4,
    "decoder.arc_size": 200,
    "training.learning_rate": 0.003,
    "training.epochs": 60,
}
GRAPH_ATTENTION_SETTINGS = PARSER_SETTINGS | {
    "encoder.name": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "encoder.kept_layers": 4,
    "encoder.embedding_size": 256,
    "encoder.input_dropout": 0.1,
    "encoder.dropout": 0.2,
    "training.learning_rate": 0.003,
    "training.pretrained_learning_rate": 0.0003,
    "training.batch_words": 240,
    "training.epochs": 10,
}
XLMR_SETTINGS = GRAPH_ATTENTION_SETTINGS | {
    "encoder.name": "FacebookAI/xlm-roberta-base",
    "encoder.kept_layers": 0,
    "encoder.frozen_layers": 2,
    "encoder.embedding_size": 320,
    "encoder.hidden_size": 256,
    "training.learning_rate": 0.002,
    "training.pretrained_learning_rate": 0.0001,
    "training.epochs": 12,
}
LANGUAGE_MODEL_SETTINGS = SMALL_EMBEDDING_SETTINGS | {
    "encoder.hidden_size": 192,
    "encoder.min_count": 20,
    "training.epochs": 1,
}
# The significance of each model's scores is tested against the first model of its claim.
MODELS_BY_CLAIM = {
    "orders": ["inside-out", "left-to-right"],  # in head-final trees, right-to-left equals inside-out
    "language-model": ["biaffine-lstm", "koelmo-before"],
    "attention": ["attention-0", "attention-1", "attention-2"],
    "freezing": ["attention-2", "frozen-mixed"],
    "wider": ["wider"],
    "xlm-r": ["xlm-r"],
}
METRICS = ("uas", "las", "ucm", "lcm")


def build_experiments(work_directory: Path) -> dict[str, tuple[str, dict]]:
    """Return each model's preset and settings."""
    cnn_settings = PARSER_SETTINGS | {"encoder.vectors": work_directory / "vectors"}
    lstm_settings = cnn_settings | {"encoder.morphemes": "lstm"}
    frozen_settings = GRAPH_ATTENTION_SETTINGS | {"encoder.frozen": "true", "encoder.mix_layers": "true"}
    experiments = {
        "wider": ("stack-pointer", cnn_settings | WIDER_SETTINGS),
        "xlm-r": ("stack-pointer-gat", XLMR_SETTINGS),
        "frozen-mixed": ("stack-pointer-gat", frozen_settings),
        "biaffine-lstm": ("biaffine", lstm_settings),
        "koelmo-before": ("koelmo", lstm_settings | {"encoder.language_model": work_directory / "lm"}),
    }
    for order in MODELS_BY_CLAIM["orders"]:
        experiments[order] = ("stack-pointer", cnn_settings | {"decoder.order": order})
    for layer_count in range(3):
        settings = GRAPH_ATTENTION_SETTINGS | {"decoder.attention_layers": layer_count}
        experiments[f"attention-{layer_count}"] = ("stack-pointer-gat", settings)
    return experiments


def pretrain_encoder_inputs(settings: dict, data_directory: Path, work_directory: Path) -> None:
    """Train the vectors and the language model that `settings` name, unless they exist."""
    wikipedia_path = data_directory / "raw/wikipedia.txt.gz"
    common_arguments = [data_directory / "raw/news-reviews.txt.gz", "--from", "lines"]
    vector_directory = settings.get("encoder.vectors")
    if vector_directory and not vector_directory.exists():
        options = build_set_options(VECTOR_SETTINGS | {"training.epochs": 3})
        run_gumun("pretrain", "vectors", wikipedia_path, *common_arguments, "-o", vector_directory, *options)
    model_directory = settings.get("encoder.language_model")
    if model_directory and not model_directory.exists():
        sample_path = work_directory / "wikipedia.txt"
        with gzip.open(wikipedia_path) as lines:
            sample_path.write_bytes(b"".join(islice(lines, 0, None, 3)))
        options = build_set_options(LANGUAGE_MODEL_SETTINGS | {"encoder.vectors": vector_directory})
        run_gumun("pretrain", "lm", sample_path, *common_arguments, "-o", model_directory, "--resume", *options)


def parse_test_set(name: str, data_directory: Path, work_directory: Path) -> Path:
    """Train the model `name` unless it exists, and return the path of its output on the test set."""
    preset, settings = build_experiments(work_directory)[name]
    klue_directory = data_directory / "klue-dp"
    model_directory = work_directory / name
    if not model_directory.exists():
        pretrain_encoder_inputs(settings, data_directory, work_directory)
        inputs = [klue_directory / "train.tsv", "--dev", klue_directory / "dev.tsv"]
        run_gumun("train", *inputs, "-o", model_directory, "--preset", preset, "--resume", *build_set_options(settings))
    output_path = work_directory / f"{name}.conllu"
    options = ["--morphology", "given", "--beam", 10 if preset.startswith("stack-pointer") else 1]
    run_gumun("parse", klue_directory / "test.tsv", "-m", model_directory, *options, "-o", output_path)
    return output_path


def format_score(scores: dict, metric: str) -> str:
    p_value = (scores.get("p_values") or {}).get(metric)
    return f"{scores[metric]:.2f}" if p_value is None else f"{scores[metric]:.2f} ({p_value:.2g})"


def main(data_directory: Path, work_directory: Path, claims: list[str]) -> None:
    print_header("claim", "model", *(f"{metric.upper()} (p)" for metric in METRICS))
    for claim in claims or MODELS_BY_CLAIM:
        names = MODELS_BY_CLAIM[claim]
        system_paths = [parse_test_set(name, data_directory, work_directory) for name in names]
        lines = run_gumun("evaluate", data_directory / "klue-dp/test.tsv", *system_paths, "--json").splitlines()
        for name, scores in zip(names, map(json.loads, lines), strict=True):
            print_row(claim, name, *(format_score(scores, metric) for metric in METRICS))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
