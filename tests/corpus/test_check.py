import json
import random
import re

import pytest
from helpers import FAULTS, build_conllu_record, run_cli
from udtools.validator import Validator

from gumun.io import sources

VALID_RECORD = build_conllu_record(
    "책을 2 obj 책+을 NNG+JKO", "읽다 0 root 읽+다 VV+EF", comments=["# text = 책을 읽다"]
)


def run_check(*arguments, status=0):
    return json.loads(run_cli("check", "--json", *arguments, status=status).stdout)


def test_statistics(write_file):
    records = [
        VALID_RECORD,
        build_conllu_record("a 3 x", "b 4 x", "c 4 x", "d 0 root"),
        build_conllu_record("e 0 root", "f 1 x"),
        build_conllu_record("g"),
    ]

    report = run_check(write_file("".join(records)))

    assert report["sentences"] == 4
    assert report["words"] == 9
    assert report["trees"] == 3
    assert report["tag_set"] == "sejong"
    assert report["problems"] == []
    assert report["length"] == {"min": 1, "median": 2, "mean": 2.25, "max": 4}
    assert report["head_final_percent"] == pytest.approx(100 / 3)
    assert report["projective_percent"] == pytest.approx(200 / 3)
    assert report["labels"] == {"x": 4, "root": 3, "obj": 1}


def test_problems_have_path_line_level_and_code(write_file):
    records = [
        VALID_RECORD,
        build_conllu_record("a 2 x", "b 1 x"),
        build_conllu_record("c 0 x", "d 0 x"),
        build_conllu_record("e 0 x", "f 7 x"),
        build_conllu_record("1+1 0 x 1+++1 SN+SW+SN", "C++ 1 x C++ SL", "책을 1 x 책 NNG+JKO"),
        build_conllu_record("g 0 x", comments=["# text = h"]),
        VALID_RECORD,
        build_conllu_record("\uf90a 0 x"),
        "1\tx\n\n",
    ]
    first_path = str(write_file("".join(records)))
    second_path = str(write_file(VALID_RECORD))

    problems = run_check(first_path, second_path, status=3)["problems"]
    output = run_cli("check", first_path, second_path, status=3).stdout

    assert [(problem["path"], problem["line"], problem["level"], problem["kind"]) for problem in problems] == [
        (first_path, 5, "error", "cycle"),
        (first_path, 8, "error", "multiple-roots"),
        (first_path, 11, "error", "invalid-head"),
        (first_path, 16, "warning", "morpheme-count"),
        (first_path, 18, "warning", "text-mismatch"),
        (first_path, 21, "warning", "duplicate-sentence"),
        (first_path, 25, "warning", "unicode-normalization"),
        (first_path, 27, "error", "column-count"),
        (second_path, 1, "warning", "shared-sentence"),
    ]
    assert f"{second_path}:1: warning: a sentence shared with another file: also at {first_path}:1" in output


def test_valid_file_has_no_problems(write_file):
    assert run_cli("check", write_file(VALID_RECORD)).stdout.endswith("No problems.\n")


def test_text_output_lists_first_problems_of_each_code_and_counts_all(write_file):
    path = write_file(VALID_RECORD * 2707 + build_conllu_record("a 1 x"))

    output = run_cli("check", path, status=3).stdout

    assert output.count("warning: a duplicate sentence") == 5
    assert "error: the heads form a cycle" in output
    assert "2,706  warning: duplicate-sentence" in output
    assert len(run_check(path, status=3)["problems"]) == 2707


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_control_characters_are_escaped(write_file, options):
    record = build_conllu_record("a\x1b[2J 0 x\x1b[2J\x9b a NNG\x1b[2J", comments=["# text = b\x1b[2J"])

    output = run_cli("check", write_file(record * 2, "\x1b[2J.conllu"), *options).stdout

    assert "[2J" in output
    assert not {"\x1b", "\x9b"} & set(output)


def build_record(*row_ids):
    """Return a record with these IDs, in which each word is the head of the next."""
    rows = [
        f"{row_id}\ta\ta\tX\t_\t_\t{int(row_id) - 1}\tdep\t_\t_" if row_id.isdigit() else f"{row_id}\ta" + "\t_" * 8
        for row_id in row_ids
    ]
    return "\n".join([*rows, "\n"])


TWO_WORDS = build_record("1", "2")
# Each file, and the code and line of its only problem.
LEVEL_1_CASES = [
    (TWO_WORDS.replace("X\t_", "X\t", 1), "empty-cell", 1),
    (TWO_WORDS.replace("_\n\n", "\n\n"), "empty-cell", 2),
    (TWO_WORDS.replace("_\n\n", "_\t\t\n\n"), "column-count", 2),
    (TWO_WORDS.replace("_\t_\n\n", "_\n\n"), "column-count", 2),
    (TWO_WORDS.replace("dep", "d ep", 1), "invalid-whitespace", 1),
    (TWO_WORDS.replace("dep", "d\u3000ep", 1), "invalid-whitespace", 1),
    (TWO_WORDS.replace("1\ta", "1\t a"), "invalid-whitespace", 1),
    (TWO_WORDS.replace("1\ta", "1\ta\u00a0"), "invalid-whitespace", 1),
    (TWO_WORDS.replace("2\ta", "2\ta  b"), "invalid-whitespace", 2),
    (build_record("1-2", "1", "2").replace("1-2\ta", "1-2\ta b"), "invalid-whitespace", 1),
    (build_record("1", "02"), "invalid-id", 2),
    (build_record("01-2", "1", "2"), "invalid-id", 1),
    (build_record("1", "1.0"), "invalid-id", 2),
    (build_record("1", "3"), "id-sequence", 2),
    (build_record("1", "2-1", "2"), "invalid-range", 2),
    (build_record("1", "2-3", "2"), "invalid-range", 2),
    (build_record("1", "1-2", "2"), "invalid-range", 2),
    (build_record("1-2", "1", "2-3", "2", "3"), "invalid-range", 3),
    (build_record("1", "2.1", "2"), "misplaced-empty-node", 2),
    (build_record("1", "1.2", "2"), "misplaced-empty-node", 2),
    (build_record("1", "2-3", "1.1", "2", "3"), "misplaced-empty-node", 3),
    (TWO_WORDS.replace("\n2", "\n# note\n2"), "misplaced-comment", 2),
    (TWO_WORDS + "# note\n\n", "no-words", 4),
    (TWO_WORDS + "\n", "extra-empty-line", 4),
    ("\n" + TWO_WORDS, "extra-empty-line", 1),
    (TWO_WORDS.replace("\n\n", "\n \n"), "pseudo-empty-line", 3),
    (TWO_WORDS[:-1], "missing-empty-line", 2),
    (TWO_WORDS[:-2], "missing-empty-line", 2),
    ("Title\n" + TWO_WORDS, "invalid-line", 1),
    (TWO_WORDS.replace("\n", "\r\n"), "non-unix-newline", 1),
    ("\ufeff" + TWO_WORDS, "byte-order-mark", 1),
    (TWO_WORDS.replace("2\ta", "2\t\ufffd"), "replacement-character", 2),
    (TWO_WORDS.replace("2\ta\ta", "2\ta\t\u1100\u1161"), "unicode-normalization", 1),
]


@pytest.fixture(scope="module")
def passes_official_level_1():
    validator = Validator(lang="ko", level=1, output=None)
    return lambda path: validator.validate_files([str(path)]).passed()


@pytest.mark.parametrize(("text", "expected_code", "expected_line"), LEVEL_1_CASES)
def test_level_1_violation_is_reported(write_file, passes_official_level_1, text, expected_code, expected_line):
    path = write_file(text)

    problems = run_check(path, status=0 if expected_code == "unicode-normalization" else 3)["problems"]

    assert not passes_official_level_1(path)
    assert [(problem["kind"], problem["line"]) for problem in problems] == [(expected_code, expected_line)]


def test_range_past_last_word_is_an_error():
    assert [problem["line"] for problem in run_check(FAULTS / "bad-range.conllu", status=3)["problems"]] == [3]


def test_level_1_verdict_equals_official_validator_on_mutated_files(write_file, passes_official_level_1, monkeypatch):
    monkeypatch.setattr(sources, "INITIAL_CHUNK_BYTES", (60, 70, 50))
    rng = random.Random(1)
    original = (
        "# note\n" + build_record("0.1", "1-2", "1", "2", "2.1", "2.2", "3") + TWO_WORDS.replace("\ta", "\t가 나")
    )
    beyond_level_1 = {"cycle", "multiple-roots", "invalid-head", "morpheme-count", "duplicate-sentence"}
    verdicts = []
    for _ in range(300):
        start = rng.randrange(len(original))
        replacement = rng.choice(["", "", " ", "\t", "\n", "#", "0", "1", "2", "-", ".", "b", "\u2003"])
        text = original[:start] + replacement + original[start + rng.randint(0, 1) :]
        if re.search(r"^0\.1\t.*\n\n", text, re.MULTILINE):  # a sentence of only an empty node fails at level 2
            continue
        path = write_file(text)

        result = run_cli("check", path, "--json", "--from", "conllu", "--rejects", path.with_suffix(".rejects"))

        is_valid = all(problem["kind"] in beyond_level_1 for problem in json.loads(result.stdout)["problems"])
        assert is_valid == passes_official_level_1(path), text
        verdicts.append(is_valid)
    assert 50 < verdicts.count(True) < 250


def test_record_with_several_errors_is_written_to_rejects_once(write_file, tmp_path):
    record = build_conllu_record("a 1 x", "b 1 x").replace("\t_\t", "\t\t")

    run_cli("check", write_file(VALID_RECORD + record), "--rejects", tmp_path / "rejects")

    assert (tmp_path / "rejects").read_text("utf-8") == record
