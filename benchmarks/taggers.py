"""Train and score the entity and role presets on the open data. A model that is already in WORK is reused.

    python benchmarks/taggers.py DATA WORK [MODEL...]

The networks are smaller than the papers', so that they train on two cores.
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from common import build_set_options, print_header, print_row, run_gumun

ENTITY_FILE_SUFFIXES = {"ko": "tsv", "ja": "bio", "zh": "iob2", "en": "conll"}
CHARACTER_VECTOR_SETTINGS = {"encoder.embedding_size": 64}
GRU_SETTINGS = CHARACTER_VECTOR_SETTINGS | {
    "encoder.hidden_size": 64,
    "encoder.input_dropout": 0.2,
    "encoder.dropout": 0.2,
    "training.learning_rate": 0.008,
    "training.batch_words": 1200,
}
GRU_EPOCHS = {"ko": 8, "ja": 20, "zh": 5, "en": 20}
XLMR_SETTINGS = {
    "encoder.name": "FacebookAI/xlm-roberta-base",
    "encoder.kept_layers": 9,
    "encoder.frozen_layers": 3,
    "training.epochs": 4,
}
ROLE_SETTINGS = {
    "encoder.name": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "encoder.kept_layers": 3,
    "encoder.embedding_size": 128,
    "decoder.attention_heads": 4,
    "training.learning_rate": 0.002,
    "training.pretrained_learning_rate": 0.0002,
    "training.arc_epochs": 1,
    "training.position_epochs": 2,
}


class Experiment(NamedTuple):
    task: str
    preset: str
    settings: dict[str, object]
    language: str = "ko"


EXPERIMENTS = {
    "fast": Experiment("ner", "fast", {}),
    "characters": Experiment("ner", "characters", {}),
    "word-context": Experiment("ner", "word-context", {}),
    "transformer": Experiment("ner", "transformer", XLMR_SETTINGS),
    **{
        f"{language}-{head_count}-heads": Experiment(
            "ner",
            "char-attention",
            GRU_SETTINGS | {"encoder.attention_heads": head_count, "training.epochs": epoch_count},
            language,
        )
        for language, epoch_count in GRU_EPOCHS.items()
        for head_count in (0, 4)
    },
    # 16 epochs take about as long as all the stages of `pipeline`.
    "baseline": Experiment("srl", "baseline", ROLE_SETTINGS | {"training.epochs": 16}),
    "pipeline": Experiment("srl", "pipeline", ROLE_SETTINGS | {"training.epochs": 5}),
}


def get_corpus_path(experiment: Experiment, partition: str, data_directory: Path) -> Path:
    if experiment.task == "srl":
        return data_directory / f"srl-kaist/{partition}.conllup"
    return data_directory / f"ner-{experiment.language}/{partition}.{ENTITY_FILE_SUFFIXES[experiment.language]}"


def prepare_character_vectors(experiment: Experiment, data_directory: Path, work_directory: Path) -> Path:
    vector_directory = work_directory / f"{experiment.language}-vectors"
    if not vector_directory.exists():
        text_paths = [get_corpus_path(experiment, "train", data_directory)]
        if experiment.language == "ko":
            text_paths.append(data_directory / "raw/news-reviews.txt.gz")
        options = build_set_options(CHARACTER_VECTOR_SETTINGS)
        run_gumun("pretrain", "vectors", "--characters", *text_paths, "-o", vector_directory, *options)
    return vector_directory


def prepare_training_arguments(experiment: Experiment, data_directory: Path, work_directory: Path) -> list[object]:
    arguments: list[object] = ["--preset", experiment.preset, *build_set_options(experiment.settings)]
    dev_path = get_corpus_path(experiment, "dev", data_directory)
    if experiment.task == "srl":
        arguments.append(dev_path)  # srl-kaist has no training set
    else:
        arguments += [get_corpus_path(experiment, "train", data_directory), "--dev", dev_path]
    if experiment.preset == "pipeline":
        arguments += ["--trees", data_directory / "ud-kaist/r2.2-train.conllu"]
    if experiment.preset == "char-attention":
        vector_directory = prepare_character_vectors(experiment, data_directory, work_directory)
        arguments += build_set_options({"encoder.vectors": vector_directory})
    return arguments


def run_experiment(name: str, data_directory: Path, work_directory: Path) -> dict[str, float]:
    experiment = EXPERIMENTS[name]
    model_directory = work_directory / name
    output_path = work_directory / f"{name}.out"
    test_path = get_corpus_path(experiment, "test", data_directory)
    if not model_directory.exists():
        arguments = prepare_training_arguments(experiment, data_directory, work_directory)
        run_gumun(experiment.task, "train", *arguments, "-o", model_directory, "--resume")
    if not output_path.exists():
        command = "label" if experiment.task == "srl" else "tag"
        run_gumun(experiment.task, command, test_path, "-m", model_directory, "-o", output_path)
    return json.loads(run_gumun(experiment.task, "evaluate", test_path, output_path, "--json"))


def main(data_directory: Path, work_directory: Path, names: list[str]) -> None:
    print_header("model", "precision", "recall", "F1")
    for name in names or EXPERIMENTS:
        scores = run_experiment(name, data_directory, work_directory)
        print_row(name, *(f"{scores[metric]:.2f}" for metric in ("precision", "recall", "f1")))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
