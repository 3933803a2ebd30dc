"""Several treebanks, fine-tuning and distillation."""

from unittest import mock

import numpy as np
import pytest
from helpers import (
    DATA,
    QUICK,
    SMALL,
    build_conllu_record,
    build_set_options,
    get_column,
    get_first_treebank,
    needs_kiwi,
    parse_conllu,
    read_directory,
    read_model_config,
    run_cli,
)
from training_helpers import NO_KIWI, score_parser, skip_onnx_export

import gumun
from gumun.parsers.onnx_backend import OnnxParserBackend
from gumun.parsers.task import ParsingTask

FAST_CONVERGENCE = [*SMALL, *NO_KIWI, "--epochs", 25, "--set", "training.learning_rate=0.02"]


@pytest.fixture(scope="module")
def ud_treebank(tmp_path_factory, treebank):
    path = tmp_path_factory.mktemp("ud") / "ud.conllu"
    run_cli("convert", treebank, "--labels", "ud", "-o", path)
    return path


@pytest.fixture(scope="module")
def two_decoder_model(tmp_path_factory, treebank, ud_treebank):
    sejong = f"sejong={treebank}"
    ud = f"ud={ud_treebank}"
    path = tmp_path_factory.mktemp("two-decoders") / "model"
    run_cli("train", sejong, ud, "--dev", sejong, "--dev", ud, "-o", path, *FAST_CONVERGENCE)
    return path


def test_each_treebank_has_decoder_with_its_conventions(two_decoder_model, treebank, ud_treebank, write_file):
    config = read_model_config(two_decoder_model)

    assert {entry["name"]: entry["tokenisation"] for entry in config["treebanks"]} == {
        "sejong": "eojeol",
        "ud": "split",
    }
    for name, gold_path, options in (("sejong", treebank, []), ("ud", ud_treebank, ["--treebank", "ud"])):
        las = score_parser(write_file, gold_path, two_decoder_model, *options)["las"]
        assert las > 80
        assert las == pytest.approx(config["dev_scores"][f"{name} LAS"], abs=1)


def test_unknown_treebank_name_lists_decoders(two_decoder_model, treebank):
    result = run_cli("parse", treebank, "-m", two_decoder_model, "--treebank", "gsd", status=2)

    assert "it has sejong, ud" in result.stderr


@needs_kiwi
@pytest.mark.parametrize(("name", "word_count"), [("sejong", 2), ("ud", 3)])
def test_text_is_tokenized_like_selected_treebank(two_decoder_model, name, word_count):
    (sentence,) = gumun.load(two_decoder_model, treebank=name)("비가 왔다.")

    assert len(sentence.words) == word_count


def test_fractional_repeats_sample_every_sentence_in_turn(treebank, ud_treebank, tmp_path):
    samples = []
    sample_epoch = ParsingTask.sample_epoch

    def record_sample(task, epoch, rng):
        samples.append(sample_epoch(task, epoch, rng))
        return samples[-1]

    treebanks = {"a": treebank, "b": ud_treebank}
    settings = {"training.repeats": {"a": 2, "b": 0.25}, "training.epochs": 4, "training.kiwi_share": 0}
    with mock.patch.object(ParsingTask, "sample_epoch", record_sample), skip_onnx_export():
        gumun.train(treebanks, tmp_path / "model", treebanks, settings=settings)

    assert np.bincount(np.concatenate(samples)).tolist() == [8] * 120 + [1] * 120


def test_existing_path_with_equals_sign_is_not_a_treebank_name(treebank, write_file, tmp_path, monkeypatch):
    write_file(treebank.read_bytes(), "seed=1.conllu")
    monkeypatch.chdir(tmp_path)

    with skip_onnx_export():
        run_cli("train", "seed=1.conllu", "-o", "model", *QUICK)

    assert get_first_treebank(tmp_path / "model")["name"] == "default"
    assert get_first_treebank(tmp_path / "model")["train"]["files"] == ["seed=1.conllu"]


def test_contradictory_options_are_usage_errors(treebank, ud_treebank, model, tmp_path):
    for options, message in (
        ([f"a={treebank}", f"b={ud_treebank}", "--dev", ud_treebank], "--dev names no treebank"),
        ([treebank, "--set", "training.repeats={x=2}"], "training.repeats names no treebank"),
        ([treebank, "--teacher", model], "--teacher and --unlabelled must be passed together"),
        ([ud_treebank, "--teacher", model, "--unlabelled", ud_treebank], "has other labels"),
        ([treebank, "--init", model, "--set", "encoder.layers=3"], "encoder.layers cannot change with --init"),
        ([treebank, "--init", model, "--set", "encoder.kept_layers=1"], "encoder.kept_layers cannot change"),
        ([treebank, "--init", model, "--set", "encoder.vectors=file"], "encoder.vectors cannot be set with --init"),
        ([treebank, "--init", model, "--preset", "transformer"], "keeps the model's preset"),
    ):
        assert message in run_cli("train", *options, "-o", tmp_path / "model", status=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_init_of_another_task_is_refused(treebank, tmp_path):
    result = run_cli("train", treebank, "--init", DATA / "ner-format-2", "-o", tmp_path / "model", status=1)

    assert "expected a model with task='parser', got task='ner'" in result.stderr


@pytest.mark.parametrize("is_format_1", [False, True])
def test_fine_tuning_starts_with_predictions_of_initial_model(model, treebank, write_file, tmp_path, is_format_1):
    initial_model = DATA / "model-format-1" if is_format_1 else model
    record = build_conllu_record("낯선말을 2 NP_OBJ 낯선말+을 NNG+JKO", "썼다. 0 VP 쓰+었+다+. VV+EP+EF+SF")
    train_path = write_file(record * 5)
    tuned_model = tmp_path / "model"
    options = [*build_set_options("training.learning_rate=0", "training.embedding_learning_rate=0"), *NO_KIWI]

    run_cli(
        "train", train_path, "--dev", train_path, "--init", initial_model, "-o", tuned_model, "--epochs", 1, *options
    )

    assert "낯선말" in (tuned_model / "features.txt").read_text("utf-8")
    assert (
        run_cli("parse", treebank, "-m", tuned_model).stdout == run_cli("parse", treebank, "-m", initial_model).stdout
    )
    assert read_model_config(tuned_model)["init"] == initial_model.name


def test_fine_tuning_learns_new_label_and_retains_accuracy(model, treebank, write_file, tmp_path):
    record = build_conllu_record("얘야 2 NP_CALL 얘+야 NP+JKV", "왔다. 0 VP 오+았+다+. VV+EP+EF+SF")
    train_path = write_file(record * 20)
    options = ["--init", model, "--set", "training.batch_words=4", *NO_KIWI]

    with skip_onnx_export():
        run_cli("train", train_path, "--dev", train_path, "-o", tmp_path / "model", *options)
        uas = score_parser(write_file, treebank, tmp_path / "model")["uas"]

    assert read_model_config(tmp_path / "model")["dev_scores"]["LAS"] == 100
    assert uas > 70


@pytest.mark.parametrize("has_ud_decoder", [True, False])
def test_fine_tuning_reuses_decoder_with_same_label_scheme(
    two_decoder_model, model, ud_treebank, tmp_path, has_ud_decoder
):
    options = ["--init", two_decoder_model if has_ud_decoder else model, "--epochs", 1, *NO_KIWI]

    with skip_onnx_export():
        run_cli("train", ud_treebank, "--dev", ud_treebank, "-o", tmp_path / "model", *options)

    config = read_model_config(tmp_path / "model")
    assert config["treebanks"][0]["labels"] == read_model_config(two_decoder_model)["treebanks"][1]["labels"]
    assert (config["dev_scores"]["LAS"] > 80) == has_ud_decoder


@needs_kiwi
def test_student_learns_from_teacher_labels_of_plain_text(model, treebank, write_file, tmp_path):
    text_path = write_file(run_cli("convert", treebank, "--to", "text").stdout)
    gold_path = write_file("\n\n".join(treebank.read_text("utf-8").split("\n\n")[:3]))
    arguments = ["train", gold_path, "--dev", treebank, *FAST_CONVERGENCE]

    with skip_onnx_export():
        run_cli(*arguments, "-o", tmp_path / "baseline")
    run_cli(*arguments, "-o", tmp_path / "student", "--teacher", model, "--unlabelled", text_path)

    student_config = read_model_config(tmp_path / "student")
    assert student_config["dev_scores"]["LAS"] > read_model_config(tmp_path / "baseline")["dev_scores"]["LAS"] + 20
    assert student_config["teacher"] == "model"
    assert student_config["unlabelled"]["sentences"] == 120
    first_sentence = parse_conllu(run_cli("parse", text_path, "-m", tmp_path / "student").stdout)[0]
    assert get_column(first_sentence, "head") == [3, 3, 0]


def test_teacher_labels_are_cached_by_teacher_and_batch(model, treebank, write_file, tmp_path):
    records = treebank.read_text("utf-8").split("\n\n")
    # An LSTM over morphemes makes the student a PyTorch model, so that only the teacher calls ONNX Runtime.
    arguments = ["train", treebank, "--teacher", model, *QUICK, "--set", "encoder.morphemes=lstm", "--device", "cpu"]
    for start in range(3):
        arguments += ["--unlabelled", write_file("\n\n".join([*records[start::3], ""]))]
    run_cli(*arguments, "-o", tmp_path / "uninterrupted")
    arguments += ["-o", tmp_path / "student"]
    predict_batch = OnnxParserBackend.predict_batch
    requests = []

    def interrupt_third_request(backend, request):
        requests.append(request)
        if len(requests) == 3:
            raise KeyboardInterrupt
        return predict_batch(backend, request)

    with mock.patch.object(OnnxParserBackend, "predict_batch", interrupt_third_request):
        run_cli(*arguments, status=1)
        run_cli(*arguments)
        assert len(requests) == 4
        assert read_directory(tmp_path / "student") == read_directory(tmp_path / "uninterrupted")

        run_cli(*arguments, "--force", "--teacher", DATA / "model-format-1")
        assert len(requests) == 7

    for path in (tmp_path / "student.labels").iterdir():
        path.write_bytes(b"truncated")
    assert "these labels are damaged" in run_cli(*arguments, "--force", status=1).stderr
