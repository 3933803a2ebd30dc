"""Parsing corpora: the parser component and the `parse` command."""

import json
import os
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import (
    COMMAND,
    DATA,
    EXAMPLES,
    build_conllu_record,
    get_column,
    is_head_final,
    is_tree,
    needs_kiwi,
    parse_conllu,
    run_cli,
    run_evaluate,
)

from gumun.arrays.batching import compute_padded_indices
from gumun.arrays.segments import compute_offsets
from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.document.word_table import Column
from gumun.features.word_features import FEATURE_NAMES
from gumun.inference.onnx_backend import EncoderGraph
from gumun.korean import kiwi
from gumun.parsers.predictor import ParserPredictor

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
PYTORCH_DEVICES = [pytest.param("cpu", id="pytorch"), pytest.param("cuda", marks=needs_cuda)]
WORD = "책을 _ _ 책+을 NNG+JKO"
TREE_COLUMNS = (Column.HEAD, Column.DEPREL)


def load_predictor(model_directory, device="cpu", pytorch=False):
    return ParserPredictor(model_directory, kiwi.KiwiAnalyzer(1), device=device, jobs=1, pytorch=pytorch)


def run_predictor(predictor, conllu):
    return predictor.annotate_batch(DocumentBatch(words=ConlluTable(conllu.encode()))).words.to_conllu().decode()


def clear_columns(conllu, *columns):
    rows = [line.split("\t") for line in conllu.split("\n")]
    return "\n".join("\t".join("_" if index in columns else cell for index, cell in enumerate(row)) for row in rows)


@pytest.fixture(scope="module", params=["int8", *PYTORCH_DEVICES])
def predictor(request, model):
    """The parser on each backend."""
    return load_predictor(model) if request.param == "int8" else load_predictor(model, request.param, pytorch=True)


def test_model_fits_its_training_set(predictor, treebank, write_file):
    scores = run_evaluate(treebank, write_file(run_predictor(predictor, treebank.read_text("utf-8"))))

    assert scores["uas"] > 93
    assert scores["las"] > 90


def test_input_heads_and_labels_are_ignored(predictor, treebank):
    conllu = treebank.read_text("utf-8")
    expected = run_predictor(predictor, conllu)

    assert run_predictor(predictor, clear_columns(conllu, *TREE_COLUMNS)) == expected
    assert run_predictor(predictor, conllu.replace("\t0\tVP", "\t99\t?")) == expected


def test_only_tree_and_empty_cells_change(predictor):
    template = (
        "# newdoc\n#  odd\tcomment \n1-2\t책을 본다\t_\t_\t_\t_\t_\t_\t_\tA=1\n"
        "1\t새 책을\t새 책+을\t{}\tNNG+JKO\tCase=Acc\t{}\tB=\u2028\n{}"
        "2\t본다\t보\tODD\tVV+EF\t_\t{}\tOrigLemma=보+ㄴ다\n\n# only a comment\n\n"
    )
    empty_node = "1.1\tz\t_\t_\t_\t_\t_\t_\t2:x\t_\n"

    output = run_predictor(predictor, template.format("_", "x\ty\t2:z", empty_node, "1\t\t0:z"))

    assert output == template.format("NOUN", "2\tNP_OBJ\t_", "", "0\tVP\t_")


@pytest.mark.parametrize(
    "words",
    [[WORD] * 400, [WORD], ["WHY _ _ WHY SL", "NOT? _ _ NOT+? SL+SF"], ["책을 _ _ 책+을 ZZ+YY", WORD], ["_ _ _ _ SW"]],
    ids=["400 words", "one word", "capitals", "unseen tags", "underscore"],
)
def test_every_sentence_gets_tree_that_satisfies_constraint(predictor, words):
    sentences = parse_conllu(run_predictor(predictor, build_conllu_record(*words) + build_conllu_record(WORD, WORD)))

    assert len(sentences) == 2
    for sentence in sentences:
        assert is_tree(get_column(sentence, "head"))
        assert is_head_final(get_column(sentence, "head"))
        assert "_" not in get_column(sentence, "deprel")


def test_unparsable_sentence_is_written_without_tree_and_scored_as_wrong(model, write_file):
    long_words = [f"책을 {(index + 2) % 1002} x 책+을 NNG+JKO" for index in range(1001)]
    long_record = build_conllu_record(*long_words, comments=["# sent_id = long"])
    valid_record = build_conllu_record("읽다 0 VP 읽+다 VV+EF")
    input_path = write_file(valid_record + long_record + "1\t책\t_\t_\t_\t_\t2\tNP\n2\t끝\n\n" + valid_record)
    length_error = "a sentence of over 1,000 words"
    column_error = "expected 10 tab-separated columns, got 8"

    result = run_cli("parse", input_path, "-m", model, status=3)

    assert result.stderr == f"{input_path}:3: {length_error}\n{input_path}:1006: {column_error}\n"
    first, second, third, fourth, _ = result.stdout.split("\n\n")
    assert first == fourth
    assert second.startswith(f"# sent_id = long\n# error = {length_error}\n1\t")
    assert set(get_column(parse_conllu(second)[0], "head")) == {None}
    assert set(get_column(parse_conllu(second)[0], "deprel")) == {"_"}
    assert third == f"# error = {column_error}\n1\t책\t_\t_\t_\t_\t_\t_\n2\t끝"
    assert run_evaluate(input_path, write_file(result.stdout), status=3)["uas"] == pytest.approx(200 / 1003)


def generate_feature_ids(predictor, sentence_lengths):
    shape = (sentence_lengths.sum(), len(FEATURE_NAMES))
    return np.random.default_rng(0).integers(predictor.featurizer.features.size, size=shape)


def compute_int8_arc_scores(graph, feature_ids, sentence_lengths):
    scores = {}
    for batch in graph.run_batches(feature_ids, sentence_lengths):
        scores.update(zip(batch.sentence_indices.tolist(), batch.outputs[0], strict=True))
    return [scores[index] for index in range(len(sentence_lengths))]


def test_int8_scores_are_batch_invariant(model):
    predictor = load_predictor(model)
    graph = EncoderGraph(model, "arcs.onnx", predictor.featurizer.features.size)
    lengths = np.array([9] * 40)
    feature_ids = generate_feature_ids(predictor, lengths)

    batched_scores = compute_int8_arc_scores(graph, feature_ids, lengths)

    for sentence_ids, expected in zip(np.split(feature_ids, 40), batched_scores, strict=True):
        assert np.array_equal(compute_int8_arc_scores(graph, sentence_ids, lengths[:1])[0], expected)


@torch.inference_mode()
def test_padded_pytorch_scores_are_close_to_int8_scores(model):
    predictor = load_predictor(model, pytorch=True)
    graph = EncoderGraph(model, "arcs.onnx", predictor.featurizer.features.size)
    lengths = np.array([50, 12, 12, 11, 7, 3, 1])
    feature_ids = generate_feature_ids(predictor, lengths)
    word_indices, _ = compute_padded_indices(compute_offsets(lengths), np.arange(len(lengths)))
    network = predictor.backend.network

    states = network(torch.from_numpy(feature_ids[word_indices.T]), torch.from_numpy(lengths))
    output = network.get_decoder(0).compute_scores(states, torch.from_numpy(lengths), predictor.treebank.constraint, 1)

    int8_scores = compute_int8_arc_scores(graph, feature_ids, lengths)
    for length, padded_scores, scores in zip(lengths, output.arc_scores.numpy(), int8_scores, strict=True):
        expected = padded_scores[:length, :length]
        assert abs(scores - expected).mean() < 0.05 * expected.std() + 0.05


def test_output_does_not_depend_on_jobs_chunking_or_order(model, treebank, write_file, monkeypatch):
    options = ["-m", model, "--device", "cpu"]
    expected = run_cli("parse", treebank, *options, "--jobs", 1).stdout
    monkeypatch.setattr("gumun.io.sources.INITIAL_CHUNK_BYTES", [700] * 50)
    records = treebank.read_text("utf-8").split("\n\n")[:-1]
    shuffled_path = write_file("\n\n".join(random.Random(1).sample(records, len(records))))

    assert run_cli("parse", treebank, *options, "--jobs", 3).stdout == expected
    assert sorted(run_cli("parse", shuffled_path, *options).stdout.split("\n\n")) == sorted(expected.split("\n\n"))


@needs_cuda
def test_gpu_with_little_memory_still_parses(model):
    predictor = load_predictor(model, "cuda")
    assert predictor.backend.network.get_decoder(0).project.weight.dtype == torch.float16
    run_predictor(predictor, build_conllu_record(WORD))
    torch.cuda.empty_cache()
    initial_oom_count = torch.cuda.memory_stats()["num_ooms"]
    allowed_bytes = torch.cuda.memory_reserved() + (90 << 20)

    torch.cuda.set_per_process_memory_fraction(allowed_bytes / torch.cuda.get_device_properties(0).total_memory)
    try:
        sentences = parse_conllu(run_predictor(predictor, build_conllu_record(*[WORD] * 300) * 200))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert torch.cuda.memory_stats()["num_ooms"] > initial_oom_count
    assert [get_column(sentence, "head").count(0) for sentence in sentences] == [1] * 200


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_gpu_is_reported(model, treebank, tmp_path):
    for command in (["parse", "-m", model], ["train", "-o", tmp_path / "model"]):
        result = run_cli(*command, treebank, "--device", "cuda", status=1)

        assert result.stderr.startswith("Error: --device cuda")
        assert "PyTorch" in result.stderr


def test_cpu_parsing_imports_neither_pytorch_nor_kiwi(model, treebank):
    command = [sys.executable, "-X", "importtime", "-m", "gumun", "parse", treebank, "-m", model]

    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    modules = {line.split("|")[-1].strip() for line in import_log.split("\n")}
    assert "onnxruntime" in modules
    assert not modules & {"torch", "kiwipiepy", "nltk"}


def test_parsing_starts_no_telemetry(model, treebank, tmp_path):
    """ONNX Runtime's telemetry would write a device id in the home directory."""
    environment = {"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}

    subprocess.run([*COMMAND, "parse", treebank, "-m", model], env=environment, capture_output=True, check=True)

    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "record", [build_conllu_record(WORD, WORD), "; 책을\n(NP 책/NNG + 을/JKO)\n"], ids=["conllu", "sejong"]
)
def test_record_on_open_pipe_is_parsed_immediately(model, record):
    with subprocess.Popen([*COMMAND, "parse", "-m", model], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for _ in range(3):
            process.stdin.write(record.encode())
            process.stdin.flush()
            (sentence,) = parse_conllu(b"".join(iter(process.stdout.readline, b"\n")).decode())
            assert is_tree(get_column(sentence, "head"))
        process.stdin.close()
        assert process.wait() == 0


@needs_kiwi
def test_missing_morphology_is_filled_by_kiwi(model, treebank, write_file):
    forms_only = clear_columns(treebank.read_text("utf-8"), Column.LEMMA, Column.UPOS, Column.XPOS, *TREE_COLUMNS)

    output = run_cli("parse", write_file(forms_only), "-m", model).stdout

    assert "열었다.\n1\t아침에\t아침+에\tNOUN\tNNG+JKB\t_\t3\tNP_AJT" in output
    assert run_evaluate(treebank, write_file(output))["las"] > 90


@needs_kiwi
def test_unknown_tag_set_is_preserved_and_parsed_from_kiwi_morphology(model, treebank, write_file):
    conllu = treebank.read_text("utf-8").lower()
    input_path = write_file(conllu)

    outputs = {
        morphology: run_cli("parse", input_path, "-m", model, "--morphology", morphology).stdout
        for morphology in ("auto", "given", "kiwi")
    }

    assert outputs["auto"] == outputs["kiwi"]
    assert outputs["auto"] != outputs["given"]
    assert clear_columns(outputs["auto"], *TREE_COLUMNS) == clear_columns(conllu, *TREE_COLUMNS)


def test_sentence_without_morphology_gets_error_comment_without_kiwi(model, write_file, monkeypatch):
    monkeypatch.setattr(kiwi, "is_installed", lambda: False)
    input_path = write_file(build_conllu_record("책") + build_conllu_record(WORD))

    first, second = parse_conllu(run_cli("parse", input_path, "-m", model, status=3).stdout)

    assert "Kiwi is not installed" in first.metadata["error"]
    assert first[0]["head"] is None
    assert second[0]["head"] == 0


def test_beam_requires_stack_pointer(model, treebank):
    assert "--beam 2 requires decoder.kind=" in run_cli("parse", treebank, "-m", model, "--beam", 2, status=2).stderr


def test_input_and_output_formats_can_differ(model):
    lines = run_cli("parse", EXAMPLES, "-m", model, "--to", "jsonl").stdout.splitlines()

    assert [is_tree([word["head"] for word in json.loads(line)["words"]]) for line in lines] == [True] * 120


@pytest.mark.parametrize("name", ["config.json", "features.txt", "model.safetensors", "arcs.onnx", "labels.onnx"])
@pytest.mark.parametrize("damage", ["truncated", "missing"])
def test_damaged_model_gives_one_line_error(model, treebank, tmp_path, name, damage):
    model_directory = shutil.copytree(model, tmp_path / "copy")
    content = (model_directory / name).read_bytes()
    if damage == "truncated":
        (model_directory / name).write_bytes(content[: len(content) // 2])
    else:
        (model_directory / name).unlink()

    message = run_cli("parse", treebank, "-m", model_directory, "--device", "cpu", status=1).stderr

    assert message.startswith(f"Error: {model_directory}: ")
    assert message.count("\n") == 1


def test_newer_model_format_asks_for_upgrade(treebank, write_file):
    config_path = write_file('{"format_version": 99, "task": "parser"}', "model/config.json")

    assert "upgrade" in run_cli("parse", treebank, "-m", config_path.parent, status=1).stderr


def test_hub_id_is_downloaded_and_mistyped_path_is_not(model, treebank, tmp_path, monkeypatch):
    requested_ids = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: requested_ids.append(name) or str(model))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()

    assert len(parse_conllu(run_cli("parse", treebank, "-m", "someone/parser").stdout)) == 120
    assert "no such model directory" in run_cli("parse", treebank, "-m", "models/typo", status=1).stderr
    assert requested_ids == ["someone/parser"]


@pytest.mark.parametrize("pytorch", [False, True])
def test_format_1_model_gives_recorded_trees(pytorch):
    expected = (DATA / "model-format-1.conllu").read_text("utf-8")
    predictor = load_predictor(DATA / "model-format-1", pytorch=pytorch)

    assert run_predictor(predictor, clear_columns(expected, *TREE_COLUMNS)) == expected
