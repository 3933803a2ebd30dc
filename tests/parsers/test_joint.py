import json

import numpy as np
import pytest
from helpers import (
    SMALL,
    build_set_options,
    get_column,
    get_first_treebank,
    needs_kiwi,
    parse_conllu,
    read_directory,
    read_model_config,
    run_cli,
    run_evaluate,
)

import gumun
from gumun.document.batch import DocumentBatch
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.parsers.backend import HEADS, ParserOptions
from gumun.parsers.network import ParserNetwork
from gumun.parsers.predictor import ParserPredictor
from gumun.parsers.torch_backend import PackedParserBackend
from gumun.taggers.morphology.backend import CHARACTER_LABEL_IDS, UPOS_IDS
from gumun.training.reporter import TrainingReporter

JOINT = [
    *("--preset", "joint", *SMALL),
    *build_set_options("encoder.character_size=16", "encoder.character_hidden_size=32", "training.kiwi_share=0"),
]
QUICK_LEARNING = build_set_options(
    "encoder.feature_dropout=0.05", "encoder.dropout=0", "training.batch_words=120", "training.learning_rate=0.01"
)
NO_MORPHOLOGY = {"lemma": "_", "upos": "_", "xpos": "_", "feats": "_", "misc": "_"}


def rewrite_words(source_path, output_path, change_word):
    sentences = list(gumun.read(source_path))
    for sentence in sentences:
        sentence.words = [change_word(word) for word in sentence.words]
    gumun.write(sentences, output_path)
    return output_path


def apply_custom_conventions(word):
    """Lower-case tags, a UPOS that no rule gives, a feature, and shortened lemmas for verbs."""
    word = word._replace(xpos=word.xpos.lower(), feats="Tense=Past" if "EP" in word.xpos else "_")
    if word.xpos.endswith("jko"):
        return word._replace(upos="X")
    if word.upos == "VERB" and "+" in word.lemma:
        return word._replace(lemma=word.lemma.partition("+")[0], misc=f"OrigLemma={word.lemma}")
    return word


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("joint")


@pytest.fixture(scope="module")
def forms(directory, treebank):
    return rewrite_words(treebank, directory / "forms.conllu", lambda word: word._replace(**NO_MORPHOLOGY))


@pytest.fixture(scope="module")
def custom_treebank(directory, treebank):
    return rewrite_words(treebank, directory / "custom.conllu", apply_custom_conventions)


@pytest.fixture(scope="module")
def joint_model(directory, treebank):
    run_cli("train", treebank, "--dev", treebank, "-o", directory / "model", "--epochs", 30, *JOINT, *QUICK_LEARNING)
    return directory / "model"


def score_model(model_directory, input_path, gold_path, write_file):
    return run_evaluate(gold_path, write_file(run_cli("parse", input_path, "-m", model_directory).stdout))


def test_int8_model_reproduces_training_columns_from_forms(joint_model, forms, treebank, write_file):
    scores = score_model(joint_model, forms, treebank, write_file)

    assert scores["las"] > 90
    assert scores["xpos"] > 90
    assert scores["lemmas"] > 90
    assert scores["upos"] > 90
    assert scores["xpos"] == pytest.approx(read_model_config(joint_model)["dev_scores"]["XPOS"], abs=1.5)


def test_existing_cells_are_not_overwritten(joint_model, write_file):
    rows = ["1\t책을\tA+B\tX\tC+D\t_\t_\t_\t_\t_", "2\t책을\tE\t_\t_\t_\t_\t_\t_\t_", "3\t책을\t_\t_\t_\t_\t_\t_\t_\t_"]

    (sentence,) = parse_conllu(run_cli("parse", write_file("\n".join(rows) + "\n\n"), "-m", joint_model).stdout)

    assert get_column(sentence, "lemma") == ["A+B", "E", "책+을"]
    assert get_column(sentence, "xpos") == ["C+D", "NNG+JKO", "NNG+JKO"]
    assert get_column(sentence, "upos") == ["X", "NOUN", "NOUN"]


def test_morphology_given_fills_nothing_and_gives_same_trees(joint_model, forms):
    unfilled = parse_conllu(run_cli("parse", forms, "-m", joint_model, "--morphology", "given").stdout)
    filled = parse_conllu(run_cli("parse", forms, "-m", joint_model).stdout)

    assert {word["xpos"] for sentence in unfilled for word in sentence} == {None}
    assert [get_column(sentence, "head") for sentence in unfilled] == [
        get_column(sentence, "head") for sentence in filled
    ]


@needs_kiwi
def test_user_dictionary_selects_kiwi(joint_model, write_file):
    dictionary = write_file("먹었다\tNNP\t50\n")

    output = run_cli("parse", write_file("먹었다\n"), "-m", joint_model, "--user-dict", dictionary).stdout

    assert get_column(parse_conllu(output)[0], "xpos") == ["NNP"]


def test_morphology_model_requires_joint_model(model, forms):
    assert "requires a joint model" in run_cli("parse", forms, "-m", model, "--morphology", "model", status=2).stderr


def test_output_is_batch_invariant(joint_model, forms):
    parser = gumun.load(joint_model, confidence=True)
    sentences = list(gumun.read(forms))

    assert [str(parser([sentence])[0]) for sentence in sentences[:20]] == list(map(str, parser(sentences)[:20]))


def test_backends_agree(joint_model, forms):
    sentences = list(gumun.read(forms))
    sentences[1].words = [word._replace(lemma="x", xpos="y") for word in sentences[1].words]
    predictor = ParserPredictor(joint_model, KiwiAnalyzer(1))
    request = predictor.encode_batch(DocumentBatch.from_sentences(sentences)).request
    network = ParserNetwork.load(joint_model, predictor.config, predictor.featurizer)
    packed_backend = PackedParserBackend(network, ParserOptions(predictor.treebank.constraint))
    packed_backend.max_tokens = 5

    float_result = ParserPredictor(joint_model, KiwiAnalyzer(1), pytorch=True).backend.predict_batch(request)
    packed_result = packed_backend.predict_batch(request)
    int8_result = predictor.backend.predict_batch(request)

    for name in (HEADS, CHARACTER_LABEL_IDS, UPOS_IDS):
        assert np.array_equal(packed_result[name], float_result[name])
        assert np.mean(int8_result[name] == float_result[name]) > 0.98


def test_fine_tuned_model_follows_new_conventions(joint_model, custom_treebank, forms, tmp_path, write_file):
    options = ["--init", joint_model, "--epochs", 30, "--set", "training.kiwi_share=0", *QUICK_LEARNING]
    run_cli("train", custom_treebank, "--dev", custom_treebank, "-o", tmp_path / "tuned", *options)

    scores = score_model(tmp_path / "tuned", forms, custom_treebank, write_file)
    output = run_cli("parse", forms, "-m", tmp_path / "tuned").stdout

    assert min(scores["upos"], scores["xpos"], scores["ufeats"], scores["lemmas"]) > 88
    assert "OrigLemma=열+었+다+." in output
    assert "NNG" not in output


def test_each_column_is_learned_from_files_that_have_it(treebank, forms, custom_treebank, tmp_path, write_file):
    tags_only = rewrite_words(treebank, tmp_path / "tags.conllu", lambda word: word._replace(head=None, deprel="_"))
    settings = build_set_options(
        "training.auxiliary_morphology=['custom.*']", 'training.repeats={"custom.conllu"=0.25, "forms.conllu"=0.75}'
    )
    files = [forms, tags_only, custom_treebank]
    run_cli(
        "train", *files, "--dev", treebank, "-o", tmp_path / "mixed", "--epochs", 25, *JOINT, *QUICK_LEARNING, *settings
    )

    scores = score_model(tmp_path / "mixed", forms, treebank, write_file)

    assert scores["las"] > 80
    assert scores["xpos"] > 85
    assert read_model_config(tmp_path / "mixed")["tag_sets"] == ["sejong"]


@needs_kiwi
def test_kiwi_supplies_missing_morphology(forms, tmp_path):
    run_cli("train", forms, "-o", tmp_path / "model", "--epochs", 1, *JOINT, "--set", "training.kiwi_share=1")

    assert "JKO/" in get_first_treebank(tmp_path / "model")["morphology"]["labels"]


@pytest.mark.parametrize(
    ("setting", "status", "message"),
    [
        ("training.kiwi_share=0", 1, "needs Kiwi's"),
        ('training.repeats={"missing.conllu"=2}', 2, "names no treebank or file"),
        ("decoder.kind=stack-pointer", 2, "requires decoder.kind='biaffine'"),
    ],
)
def test_invalid_training_input_is_refused(forms, tmp_path, setting, status, message):
    assert message in run_cli("train", forms, "-o", tmp_path / "model", *JOINT, "--set", setting, status=status).stderr


def test_vocabulary_limits_apply(treebank, tmp_path):
    limits = build_set_options("training.max_features=100", "training.max_character_features=60")
    run_cli("train", treebank, "-o", tmp_path / "model", "--epochs", 1, *JOINT, *limits)

    assert len((tmp_path / "model" / "features.txt").read_bytes().splitlines()) == 100
    assert len((tmp_path / "model" / "characters.txt").read_bytes().splitlines()) == 60


def test_student_learns_teacher_morphology(joint_model, treebank, forms, tmp_path, write_file):
    sentences = list(gumun.read(forms))
    gumun.write(sentences[:10], tmp_path / "small.conllu")
    text = write_file("".join(f"{sentence.text}\n" for sentence in sentences))
    teacher = ["--teacher", joint_model, "--unlabelled", text, "--epochs", 25, *JOINT, *QUICK_LEARNING]
    run_cli("train", tmp_path / "small.conllu", "--dev", treebank, "-o", tmp_path / "student", *teacher)

    scores = score_model(tmp_path / "student", forms, treebank, write_file)

    assert scores["las"] > 75
    assert scores["xpos"] > 75


def test_resumed_run_writes_same_model(treebank, tmp_path, monkeypatch):
    settings = {"training.epochs": 3, "training.kiwi_share": 0} | {
        key: json.loads(value) for key, value in (assignment.split("=") for assignment in JOINT[3::2])
    }

    def train(name, **options):
        gumun.train(treebank, tmp_path / name, preset="joint", settings=settings, device="cpu", **options)

    def interrupt(reporter, result):
        raise KeyboardInterrupt

    train("uninterrupted")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainingReporter, "report_epoch", interrupt)
        train("resumed")
    train("resumed", resume=True)

    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "uninterrupted")
