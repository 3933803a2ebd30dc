import numpy as np
import pytest
from helpers import DATA, build_conllu_record, get_column, parse_conllu, run_cli
from sklearn.linear_model import LogisticRegression

import gumun
from gumun.decoding.trees import ScoredBatch
from gumun.document.trees import TreeBatch, TreeConstraint
from gumun.parsers import backend
from gumun.parsers.backend import LogitScales, ParserOptions
from gumun.parsers.confidence import fit_platt_scaling
from gumun.parsers.outputs import build_result


def build_uniform_result(options):
    trees = TreeBatch(np.array([3, 3, 0, 2, 0]), np.array([3, 2]))
    scored_batch = ScoredBatch(np.array([0, 1]), np.zeros((2, 3, 3), np.float32))
    return build_result(trees, [scored_batch], np.zeros((5, 4), np.float32), options)


def parse_words(text):
    return [word for sentence in parse_conllu(text) for word in sentence]


def test_platt_scaling_matches_logistic_regression():
    rng = np.random.default_rng(0)
    log_odds = rng.uniform(-2, 10, 20_000)
    is_correct = rng.random(len(log_odds)) < 1 / (1 + np.exp(0.4 - 0.6 * log_odds))
    regression = LogisticRegression().fit(log_odds[:, None], is_correct)

    slope, intercept = fit_platt_scaling(1 / (1 + np.exp(-log_odds)), is_correct)

    assert slope == pytest.approx(regression.coef_.item(), abs=0.01)
    assert intercept == pytest.approx(regression.intercept_.item(), abs=0.01)


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [(TreeConstraint.HEAD_FINAL, [1 / 2, 1, 1, 1, 1]), (TreeConstraint.NON_PROJECTIVE, [1 / 3] * 3 + [1 / 2] * 2)],
)
def test_equal_scores_give_uniform_probability_over_allowed_heads(constraint, expected):
    result = build_uniform_result(ParserOptions(constraint, probabilities=True))

    assert result[backend.HEAD_PROBABILITIES] == pytest.approx(expected)
    assert result[backend.ARC_PROBABILITIES] == pytest.approx(np.array(expected) / 4)


def test_result_has_only_heads_and_labels_by_default():
    assert set(build_uniform_result(ParserOptions(TreeConstraint.PROJECTIVE)).arrays) == {"heads", "label_ids"}


def test_soft_targets_list_prediction_first_and_drop_improbable_choices():
    trees = TreeBatch(np.array([2, 0]), np.array([2]))
    scored_batch = ScoredBatch(np.array([0]), np.log(np.array([[[9, 1], [1, 1]]], np.float32)))
    label_logits = np.log(np.array([[1, 0.001, 3], [4, 4, 0.001]], np.float32))
    options = ParserOptions(TreeConstraint.PROJECTIVE, soft_targets=LogitScales(head=0.5, label=1))

    result = build_result(trees, [scored_batch], label_logits, options)

    assert result[backend.SOFT_HEADS].tolist() == [[1, 0, 0, 0], [1, 0, 0, 0]]
    assert result[backend.SOFT_HEAD_WEIGHTS].tolist() == [[0.25, 0.75, 0, 0], [0.5, 0.5, 0, 0]]
    assert result[backend.SOFT_LABELS].tolist() == [[2, 0, 0, 0], [0, 1, 0, 0]]
    assert result[backend.SOFT_LABEL_WEIGHTS].tolist() == [[0.75, 0.25, 0, 0], [0.5, 0.5, 0, 0]]


def test_confidence_is_added_to_misc_and_matches_accuracy(model, treebank):
    plain_output = run_cli("parse", treebank, "-m", model).stdout

    output = run_cli("parse", treebank, "-m", model, "--confidence").stdout

    assert "".join(map(str, gumun.load(model, confidence=True)(gumun.read(treebank)))) == output
    words = parse_words(output)
    head_confidences = np.array([float(word["misc"].pop("HeadConfidence")) for word in words])
    arc_confidences = np.array([float(word["misc"].pop("ArcConfidence")) for word in words])
    assert [{**word, "misc": word["misc"] or None} for word in words] == parse_words(plain_output)
    assert ((arc_confidences >= 0) & (arc_confidences <= head_confidences) & (head_confidences <= 1)).all()
    pairs = zip(parse_words(treebank.read_text("utf-8")), words, strict=True)
    accuracy = np.mean([(gold["head"], gold["deprel"]) == (word["head"], word["deprel"]) for gold, word in pairs])
    assert arc_confidences.mean() == pytest.approx(accuracy, abs=0.03)


def test_reparsing_removes_previous_confidence(model, write_file):
    record = build_conllu_record("책을 _ _ 책+을 NNG+JKO", "읽다 _ _ 읽+다 VV+EF")
    record = record.replace("\t_\n", "\tA=1|MyConfidence=2\n", 1)
    too_long_record = build_conllu_record(*["책 _ _ 책 NNG"] * 1001)
    options = ["-m", model, "--confidence"]
    parsed_path = write_file(run_cli("parse", write_file(too_long_record + record), *options, status=3).stdout)

    with_confidence = run_cli("parse", parsed_path, *options, status=3).stdout
    skipped, parsed = parse_conllu(run_cli("parse", parsed_path, "-m", model, status=3).stdout)

    assert with_confidence.count("ArcConfidence") == 2
    assert get_column(parsed, "misc") == [{"A": "1", "MyConfidence": "2"}, None]
    assert not any(get_column(skipped, "misc"))


def test_confidence_requires_output_format_with_misc(model, treebank):
    assert "MISC" in run_cli("parse", treebank, "-m", model, "--confidence", "--to", "klue", status=2).stderr


def test_confidence_requires_calibration(treebank):
    assert "fine-tune" in run_cli("parse", treebank, "-m", DATA / "model-format-1", "--confidence", status=1).stderr
