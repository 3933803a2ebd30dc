import io
import json
import random

import numpy as np
import pytest
from helpers import build_conllu_record, generate_random_tree, run_cli, run_evaluate
from sklearn.metrics import f1_score
from udtools import udeval

from gumun.evaluation.attachment import compute_attachment_scores, match_arcs
from gumun.io import sources

GOLD_FIRST_RECORD = build_conllu_record("a 2 nsubj", "b 0 root", ". 2 punct")
GOLD = GOLD_FIRST_RECORD + build_conllu_record("c 2 nmod:poss", "d 0 root")
SYSTEM = build_conllu_record("a 2 nsubj", "b 0 root", ". 1 punct") + build_conllu_record("c 2 nmod", "d 0 root")
ATTACHMENT_KEYS = ("uas", "las", "ucm", "lcm")
# The top-level JSON key of each official metric's F1.
OFFICIAL_METRIC_KEYS = {"Sentences": "sentence_f1", "Words": "word_f1"} | {
    name: name.lower()
    for name in ("Tokens", "UPOS", "XPOS", "UFeats", "AllTags", "Lemmas", "UAS", "LAS", "CLAS", "MLAS", "BLEX")
}
# Repeated values make agreement frequent enough for every metric to have correct words.
COLUMN_VALUES = {
    "lemma": ["가", "가", "나+다", "_"],
    "upos": ["NOUN"] * 5 + ["VERB"],
    "xpos": ["NNG", "NNG", "VV+EF"],
    "feats": ["Case=Nom|Number=Plur", "Number=Plur|Case=Nom", "Case=Nom|Number=Plur|Typo=Yes"] * 2 + ["_"],
    "deprel": ["nmod", "nmod:poss", "nmod", "obj", "case", "case:sub", "aux", "punct"],
}


def resegment(rng, sentences, merge_probability):
    """Return `sentences`, which are lists of tokens, with some adjacent tokens and sentences merged."""
    merged_sentences = [[]]
    for tokens in sentences:
        for token in tokens:
            if merged_sentences[-1] and rng.random() < merge_probability:
                merged_sentences[-1][-1] += token
            else:
                merged_sentences[-1].append(token)
        if rng.random() >= merge_probability:
            merged_sentences.append([])
    return [tokens for tokens in merged_sentences if tokens]


def generate_analysis(rng, sentences, merge_probability, multiword_probability):
    """Return CoNLL-U with a random segmentation, morphology and tree for the text of `sentences`."""
    lines = []
    for tokens in resegment(rng, sentences, merge_probability):
        token_words = [
            rng.choices("가나Aa", k=rng.randint(2, 3)) if rng.random() < multiword_probability else [token]
            for token in tokens
        ]
        word_count = sum(map(len, token_words))
        heads = generate_random_tree(rng, word_count) if rng.random() < 0.5 else range(word_count)
        word_id = 0
        for token, words in zip(tokens, token_words, strict=True):
            if len(words) > 1:
                lines.append(f"{word_id + 1}-{word_id + len(words)}\t{token}" + "\t_" * 8)
            for word in words:
                word_id += 1
                form = word if len(words) > 1 or rng.random() < 0.9 else " ".join(word)
                lemma, upos, xpos, feats, deprel = map(rng.choice, COLUMN_VALUES.values())
                lines.append(
                    f"{word_id}\t{form}\t{lemma}\t{upos}\t{xpos}\t{feats}\t{heads[word_id - 1]}\t{deprel}\t_\t_"
                )
        lines.append("")
    return "\n".join([*lines, ""])


@pytest.mark.parametrize(("merge_probability", "multiword_probability"), [(0, 0), (0.2, 0), (0, 0.2), (0.2, 0.3)])
@pytest.mark.parametrize("seed", range(4))
def test_all_metrics_equal_official_scorer(write_file, monkeypatch, merge_probability, multiword_probability, seed):
    monkeypatch.setattr(sources, "INITIAL_CHUNK_BYTES", (900, 300, 2000, 50, 1500))
    rng = random.Random(seed)
    sentences = [rng.choices(["가", "나", "a", "가나"], k=rng.randint(1, 4)) for _ in range(200)]
    texts = [generate_analysis(rng, sentences, merge_probability, multiword_probability) for _ in range(2)]
    official_scores = udeval.evaluate(*(udeval.load_conllu(io.StringIO(text), "", {}) for text in texts))

    scores = run_evaluate(*map(write_file, texts))

    for name, key in OFFICIAL_METRIC_KEYS.items():
        expected = official_scores[name]
        actual = scores["metrics"][name.lower()]
        assert expected.correct > 0, name
        assert actual["correct"] == expected.correct, name
        assert actual["gold"] == expected.gold_total, name
        assert actual["predicted"] == expected.system_total, name
        assert scores[key] == pytest.approx(100 * expected.f1), name


@pytest.mark.parametrize(
    ("options", "expected_scores", "expected_method"),
    [
        ([], [80, 80, 50, 50], "Punctuation counts; label subtypes do not count."),
        (["--no-punct"], [100, 100, 100, 100], "Punctuation does not count; label subtypes do not count."),
        (["--subtypes"], [80, 60, 50, 0], "Punctuation counts; label subtypes count."),
    ],
)
def test_punctuation_and_subtype_options(write_file, options, expected_scores, expected_method):
    paths = write_file(GOLD), write_file(SYSTEM)

    scores = run_evaluate(*paths, *options)
    output = run_cli("evaluate", *paths, *options).stdout

    assert [scores[key] for key in ATTACHMENT_KEYS] == expected_scores
    assert scores["punctuation"] == ("--no-punct" not in options)
    assert scores["subtypes"] == ("--subtypes" in options)
    assert output.split("\n")[1].split()[1:] == [f"{score:.2f}" for score in expected_scores]
    assert expected_method in output


def test_text_output_omits_metrics_without_gold_items(write_file):
    path = write_file(build_conllu_record("책을 2 NP_OBJ 책+을 NNG+JKO", "읽다 0 VP 읽+다 VV+EF"))

    rows = [line.split() for line in run_cli("evaluate", path, path).stdout.splitlines()]

    assert ["Morphemes", "100.00"] in rows
    assert not any("CLAS" in row for row in rows)


def test_file_with_multiword_tokens_and_empty_nodes_scores_100_against_itself(write_file):
    rows = build_conllu_record("a 2 x", "b 0 root").split("\n")
    path = write_file("\n".join(["1-2\tab" + "\t_" * 8, rows[0], "1.1\tz" + "\t_" * 8, *rows[1:]]))

    scores = run_evaluate(path, path)

    assert [scores[key] for key in ATTACHMENT_KEYS] == [100] * 4


@pytest.mark.parametrize(("record", "status"), [(build_conllu_record("c _ _", "d _ _"), 0), ("1\tc\t_\n2\td\n", 3)])
def test_unparsed_or_malformed_system_sentence_is_incorrect(write_file, record, status):
    assert run_evaluate(write_file(GOLD), write_file(GOLD_FIRST_RECORD + record), status=status)["uas"] == 60


def test_gold_sentence_with_invalid_head_is_reported_and_not_scored(write_file):
    gold_path = write_file(GOLD.replace("\t2\tnsubj", "\t9\tnsubj"))

    result = run_cli("evaluate", gold_path, write_file(SYSTEM), "--json", status=3)

    scores = json.loads(result.stdout)
    assert result.stderr.startswith(f"{gold_path}:1: not scored")
    assert scores["words"] == 2
    assert [scores[key] for key in OFFICIAL_METRIC_KEYS.values()] == [100] * len(OFFICIAL_METRIC_KEYS)


@pytest.mark.parametrize(
    ("system", "expected_gold_excerpt", "expected_system_excerpt"),
    [
        (SYSTEM.replace("\td\t", "\tx\t"), ":5: c d", ":5: c x"),
        (SYSTEM.replace("\td\t", "\t\x1b\t"), ":5: c d", ":5: c \ufffd"),
        (SYSTEM.partition("\n\n")[0], ":5: c d", "(the file ends here)"),
        (SYSTEM + build_conllu_record("e 0 root"), "(the file ends here)", ":8: e"),
        ("", ":1: a b .", "(the file ends here)"),
    ],
)
def test_text_mismatch_shows_both_sentences(write_file, system, expected_gold_excerpt, expected_system_excerpt):
    result = run_cli("evaluate", write_file(GOLD), write_file(system), status=1)

    _, gold_line, system_line = result.stderr.splitlines()
    assert gold_line.endswith(expected_gold_excerpt)
    assert system_line.endswith(expected_system_excerpt)


def test_text_mismatch_names_code_points(write_file):
    paths = write_file(build_conllu_record("\uf9e1백 0 x")), write_file(build_conllu_record("\u674e백 0 x"))

    assert "\uf9e1 (U+F9E1) against \u674e (U+674E)" in run_cli("evaluate", *paths, status=1).stderr


def test_empty_gold_file_is_an_error(write_file):
    assert "nothing to score" in run_cli("evaluate", write_file(""), write_file(""), status=1).stderr


def test_breakdowns(write_file):
    options = ["--subtypes", "--by", "label", "--by", "length", "--by", "distance"]

    scores = run_evaluate(write_file(GOLD), write_file(SYSTEM), *options)

    assert {row["label"]: (row["gold"], row["system"], row["f1"]) for row in scores["by_label"]} == {
        "root": (2, 2, 100),
        "nsubj": (1, 1, 100),
        "punct": (1, 1, 0),
        "nmod:poss": (1, 0, 0),
        "nmod": (0, 1, 0),
    }
    assert scores["confusions"] == [{"gold": "nmod:poss", "system": "nmod", "words": 1}]
    assert scores["by_length"] == [{"length": "1-5", "sentences": 2, "uas": 80, "las": 60}]
    assert scores["by_distance"] == [
        {"distance": "root", "words": 2, "uas": 100, "las": 100},
        {"distance": "1", "words": 3, "uas": pytest.approx(200 / 3), "las": pytest.approx(100 / 3)},
    ]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_control_characters_in_labels_and_file_names_are_escaped(write_file, options):
    gold_path = write_file(build_conllu_record("a 0 x\x1b[2J\x9b"))
    system_path = write_file(build_conllu_record("a 0 y\x1b[2J"), "\x1b[2J.conllu")

    output = run_cli("evaluate", gold_path, system_path, "--by", "label", *options).stdout

    assert "[2J" in output
    assert not {"\x1b", "\x9b"} & set(output)


def test_klue_scores_equal_scikit_learn_macro_f1(write_file):
    rng = random.Random(2)
    label_classes = {"NP": 0, "VP": 1, "NP_SBJ": 2, "IP": 15, "X_AJT": 15}
    sentence_lengths = [rng.randint(1, 6) for _ in range(80)]

    def write_random_trees():
        trees = [
            [(head, rng.choice(list(label_classes))) for head in generate_random_tree(rng, length)]
            for length in sentence_lengths
        ]
        records = [build_conllu_record(*(f"w {head} {label}" for head, label in tree)) for tree in trees]
        heads = np.array([head for tree in trees for head, _ in tree])
        classes = np.array([label_classes[label] for tree in trees for _, label in tree])
        return write_file("".join(records)), heads, classes

    gold_path, gold_heads, gold_classes = write_random_trees()
    system_path, system_heads, system_classes = write_random_trees()

    scores = run_evaluate(gold_path, system_path, "--klue")

    system_classes[system_heads != gold_heads] = -1
    assert scores["klue_head_macro_f1"] == pytest.approx(100 * f1_score(gold_heads, system_heads, average="macro"))
    assert scores["klue_label_macro_f1"] == pytest.approx(100 * f1_score(gold_classes, system_classes, average="macro"))


def test_intervals_and_p_values_agree_with_normal_approximation(write_file):
    def write_one_word_sentences(is_correct):
        return write_file("".join(build_conllu_record("w 0 a" if value else "w 0 b") for value in is_correct))

    indices = np.arange(2000)
    baseline = indices < 1600
    similar = (indices >= 100) & (indices < 1720)  # 100 sentences lost and 120 gained: McNemar's p is 0.18
    better = indices < 1700
    paths = list(map(write_one_word_sentences, (indices >= 0, baseline, baseline, similar, better)))

    output = run_cli("evaluate", *paths, "--json").stdout

    first_result, *later_results = map(json.loads, output.splitlines())
    margin = 196 * (0.8 * 0.2 / 2000) ** 0.5
    assert first_result["intervals"]["las"] == pytest.approx([80 - margin, 80 + margin], abs=0.25)
    assert "p_values" not in first_result
    assert [result["p_values"]["las"] for result in later_results] == [1, pytest.approx(0.18, abs=0.04), 1 / 1001]
    assert run_cli("evaluate", *paths, "--json").stdout == output
    reseeded_result = json.loads(run_cli("evaluate", *paths, "--json", "--seed", 2).stdout.splitlines()[3])
    assert reseeded_result["p_values"] != later_results[1]["p_values"]


def test_attachment_scores_of_arrays_ignore_subtypes():
    correct_masks = match_arcs(
        np.array([2, 0, 2]),
        np.array([0, 1, 2]),
        ["nmod:poss", "root", "punct"],
        np.array([2, 0, 1]),
        np.array([1, 0, 0]),
        ["punct", "nmod"],
    )

    assert correct_masks.tolist() == [[True, True, False], [True, False, False]]
    assert compute_attachment_scores(correct_masks) == {"UAS": 66.67, "LAS": 33.33}


def test_html_report_names_gold_file_and_worst_sentences(write_file, tmp_path):
    gold_path = write_file(f"# sent_id = news-17\n# text = a b.\n{GOLD}")
    report_path = tmp_path / "report.html"

    run_cli("evaluate", gold_path, write_file(SYSTEM), "--html", report_path)

    report = report_path.read_text("utf-8")
    assert f"Gold file: {gold_path}" in report
    assert "UCM (unlabeled complete match)" in report
    assert "LCM (labeled complete match)" in report
    assert f"<h3>news-17 ({gold_path}:1): 1 of 3 words wrong</h3>\n<p>a b.</p>" in report
    assert report.count("<h3>") == 1
