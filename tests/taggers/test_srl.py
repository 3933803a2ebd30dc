import json

import pytest
import torch
from encoders import save_encoder
from helpers import (
    QUICK,
    build_conllu_record,
    build_set_options,
    needs_kiwi,
    parse_conllu,
    read_directory,
    read_model_config,
    run_cli,
)

import gumun
from gumun import srl
from gumun.training.reporter import TrainingReporter

CONLLU = build_conllu_record(
    "동생이 3 x 동생+이 NNG+JKS", "책을 3 x 책+을 NNG+JKO", "읽었다 0 x 읽+었+다 VV+EP+EF", comments=["# sent_id = a"]
)
CONLL09 = """; 동생이 책을 읽었다
1\t동생이\t동생+이\tp\tNNG+JKS\t_\t_\t_\t3\t0\tx\t_\t_\t_\tA0
2\t책을\t책+을\tp\tNNG+JKO\t_\t_\t_\t3\t0\tx\t_\t_\t_\tA1
3\t읽었다\t읽+었+다\tp\tVV+EP+EF\t_\t_\t_\t0\t0\tx\t_\tY\t읽.01\t_

"""
ROLE_BY_DEPREL = {"NP_SBJ": "A0", "NP_OBJ": "A1", "NP_AJT": "AM-LOC"}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, treebank):
    """Sentences in which the root is the predicate, and its subject, object and adjuncts are the arguments."""
    items = []
    for sentence in list(gumun.read(treebank))[:60]:
        root_id = len(sentence.words)
        arguments = tuple(
            srl.Argument(word_id, ROLE_BY_DEPREL[word.deprel])
            for word_id, word in enumerate(sentence.words, 1)
            if word.head == root_id and word.deprel in ROLE_BY_DEPREL
        )
        items.append(srl.Propositions(sentence, [srl.Frame(root_id, "x.01", arguments)]))
    path = tmp_path_factory.mktemp("roles") / "roles.conllup"
    srl.write(items, path)
    return path


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return {
        "encoder.name": save_encoder("albert", tmp_path_factory.mktemp("albert")),
        "encoder.embedding_size": 32,
        "decoder.attention_heads": 2,
        "decoder.layers": 1,
        "training.learning_rate": 0.01,
        "training.pretrained_learning_rate": 0.01,
        "training.batch_words": 80,
        "training.epochs": 22,
    }


@pytest.fixture(scope="module")
def pipeline_model(tmp_path_factory, corpus, settings, treebank):
    path = tmp_path_factory.mktemp("pipeline") / "model"
    srl.train(corpus, path, dev=corpus, trees=treebank, settings=settings)
    return path


@pytest.fixture(scope="module")
def baseline_model(tmp_path_factory, corpus, settings):
    path = tmp_path_factory.mktemp("baseline") / "model"
    srl.train(corpus, path, corpus, "baseline", settings)
    return path


def run_train(directory, *arguments, status=0):
    """Train for one epoch, and return the log."""
    return run_cli("srl", "train", *arguments, "-o", directory / "model", "--epochs", 1, status=status).stderr


def test_read_returns_sentence_that_prints_as_conllu(write_file):
    (item,) = srl.read(write_file(CONLL09))

    assert type(item.sentence) is gumun.Sentence
    (tokens,) = parse_conllu(str(item.sentence))
    assert [token["form"] for token in tokens] == ["동생이", "책을", "읽었다"]


@pytest.mark.parametrize("preset", ["pipeline", "baseline"])
def test_preset_learns_corpus_and_labels_as_it_scored_on_dev(request, corpus, tmp_path, preset):
    model_directory = request.getfixturevalue(f"{preset}_model")

    run_cli("srl", "label", corpus, "-m", model_directory, "-o", tmp_path / "output")

    score = srl.evaluate(corpus, tmp_path / "output")["f1"]
    assert score > 60
    assert score == pytest.approx(read_model_config(model_directory)["dev_scores"]["F1"], abs=3)
    assert list(model_directory.parent.glob("*checkpoint*")) == []


def test_labeling_ignores_input_arguments_and_trees(pipeline_model, corpus):
    items = list(srl.read(corpus))
    unannotated_items = [
        srl.Propositions(
            gumun.Sentence([gumun.Word(word.form) for word in item.sentence.words]),
            [item.frames[0]._replace(arguments=())],
        )
        for item in items
    ]
    labeller = srl.load(pipeline_model)

    assert [item.frames for item in labeller(items)] == [item.frames for item in labeller(unannotated_items)]


def test_labeling_retains_sentence(pipeline_model, corpus):
    items = list(srl.read(corpus))

    assert [item.sentence for item in srl.load(pipeline_model)(items)] == [item.sentence for item in items]


def test_labeller_reports_index_and_type_of_invalid_item(pipeline_model):
    with pytest.raises(gumun.GumunError, match="float at index 1"):
        srl.load(pipeline_model)(["비가 왔다.", float("nan")])


def test_long_sentence_is_read_in_window_around_each_predicate(pipeline_model, corpus, monkeypatch):
    monkeypatch.setattr("gumun.taggers.semantic_roles.inputs.MAX_ARGUMENT_DISTANCE", 2)
    words = [word for item in srl.read(corpus) for word in item.sentence.words][:60]
    predicates = range(3, 58)
    long_item = srl.Propositions(gumun.Sentence(words), [srl.Frame(predicate, "x") for predicate in predicates])
    windows = [
        srl.Propositions(gumun.Sentence(words[predicate - 3 : predicate + 2]), [srl.Frame(3, "x")])
        for predicate in predicates
    ]

    long_result, *window_results = srl.load(pipeline_model)([long_item, *windows])

    shifted_arguments = [
        tuple((word_id - frame.predicate + 3, role) for word_id, role in frame.arguments)
        for frame in long_result.frames
    ]
    assert any(shifted_arguments)
    assert shifted_arguments == [item.frames[0].arguments for item in window_results]


def test_conll09_retains_other_columns(pipeline_model, write_file):
    output = run_cli("srl", "label", write_file(CONLL09), "-m", pipeline_model).stdout

    expected_rows = [line.split("\t")[:14] for line in CONLL09.split("\n")]
    assert [line.split("\t")[:14] for line in output.split("\n")] == expected_rows


@needs_kiwi
def test_predicates_are_identified_in_plain_text(pipeline_model, write_file):
    text_path = write_file("동생이 책을 읽고 있다.\n😀 사과\n" + "긴 " * 4 + "책 " * 2500 + "공부했다.\n")

    output = run_cli("srl", "label", text_path, "--from", "lines", "-m", pipeline_model, "--to", "jsonl").stdout

    records = map(json.loads, output.splitlines())
    predicates = [[(frame["word"], frame["sense"]) for frame in record["predicates"]] for record in records]
    assert predicates[:2] == [[(3, "읽")], []]
    assert predicates[2][-1] == (2505, "공부하")


def test_predicates_are_identified_in_conllu(pipeline_model, write_file):
    assert "\t읽\t" in run_cli("srl", "label", write_file(CONLLU), "-m", pipeline_model).stdout


@needs_kiwi
def test_empty_and_too_long_sentences_have_no_frames(pipeline_model):
    items = srl.load(pipeline_model)(["", "비가 왔다.", "책 " * 10_001])

    assert [len(item.frames) for item in items] == [0, 1, 0]
    assert items[2].sentence.comments[-1] == "# error = a sentence of over 10,000 words"


def test_too_long_sentence_is_reported_and_written(pipeline_model, write_file):
    input_path = write_file(CONLLU + build_conllu_record(*["책 0 x"] * 10_001))

    result = run_cli("srl", "label", input_path, "-m", pipeline_model, status=3)

    assert f"{input_path}:6: a sentence of over 10,000 words" in result.stderr
    assert result.stdout.count("\t책\t") == 10_001


def test_run_interrupted_in_last_stage_resumes_to_same_model(corpus, settings, tmp_path, monkeypatch):
    settings = settings | {"training.epochs": 2, "training.arc_epochs": 1, "training.position_epochs": 1}
    srl.train(corpus, tmp_path / "uninterrupted", settings=settings)
    epoch_results = []

    def interrupt_third_epoch(self, result):
        epoch_results.append(result)
        if len(epoch_results) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrainingReporter, "report_epoch", interrupt_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        srl.train(corpus, tmp_path / "resumed", settings=settings)
    srl.train(corpus, tmp_path / "resumed", settings=settings, resume=True)

    assert len(epoch_results) == 4
    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "uninterrupted")


def test_init_from_labeler_skips_arc_stage(pipeline_model, corpus, tmp_path):
    log = run_train(tmp_path, corpus, "--init", pipeline_model)

    assert "Learning positions" in log
    assert "Learning arcs" not in log


def test_init_from_parser_takes_its_transformer(corpus, settings, treebank, tmp_path):
    name_option = build_set_options(f"encoder.name={settings['encoder.name']}")
    run_cli("train", treebank, "-o", tmp_path / "parser", "--preset", "transformer", *name_option, *QUICK)
    small_options = build_set_options("encoder.embedding_size=16", "training.position_epochs=1")

    assert "Learning arcs" in run_train(tmp_path, corpus, "--init", tmp_path / "parser", *small_options)


def test_init_from_parser_without_transformer_is_refused(corpus, tmp_path):
    assert "no transformer" in run_train(tmp_path, corpus, "--init", "ko", status=2)


def test_pipeline_without_trees_is_refused(corpus, settings, write_file, tmp_path):
    input_path = write_file(CONLL09.replace("\t3\t0\tx", "\t_\t_\t_"))
    name_option = build_set_options(f"encoder.name={settings['encoder.name']}")

    assert "--trees names" in run_train(tmp_path, input_path, "--dev", corpus, *name_option, status=1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_gpu_trains_and_labels(corpus, settings, tmp_path):
    srl.train(corpus, tmp_path / "model", corpus, settings=settings, device="cuda")

    items = srl.load(tmp_path / "model", "cuda")(srl.read(corpus))

    assert srl.evaluate(corpus, items)["f1"] > 60
