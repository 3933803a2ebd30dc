"""No command replaces a file whose content would be lost, unless it has --force."""

import subprocess

import pytest
from helpers import COMMAND, EXAMPLES, build_conllu_record, needs_kiwi, run_cli
from job_helpers import MALFORMED_RECORD, OTHER_SENTENCE, SENTENCE, read_tree


def test_named_output_is_replaced(write_file):
    output_path = write_file("previous")

    run_cli("convert", write_file(SENTENCE), "-o", output_path)

    assert output_path.read_text("utf-8") == SENTENCE


def test_lossless_conversion_in_place_preserves_permissions(write_file):
    path = write_file(SENTENCE + "\n\n" + OTHER_SENTENCE)
    path.chmod(0o600)

    run_cli("convert", path, "-o", path)

    assert path.read_text("utf-8") == SENTENCE + OTHER_SENTENCE
    assert path.stat().st_mode & 0o777 == 0o600


def test_file_without_trees_can_be_parsed_in_place(write_file):
    path = write_file(build_conllu_record("네 _ _ 네 IC"))

    run_cli("parse", path, "-o", path)

    assert "\t0\t" in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "command", "forced_status"),
    [
        (SENTENCE + MALFORMED_RECORD, ["convert"], 3),
        (SENTENCE, ["convert", "--to", "text"], 0),
        (SENTENCE, ["convert", "--labels", "ud"], 0),
        (EXAMPLES.read_bytes(), ["convert"], 0),
        (SENTENCE.replace("NP_SBJ", "gold"), ["parse"], 0),
    ],
    ids=["rejects", "output-format", "labels", "input-format", "trees"],
)
def test_lossy_job_in_place_needs_force(write_file, tmp_path, content, command, forced_status):
    path = write_file(content)
    original_files = read_tree(tmp_path)

    assert "--force" in run_cli(*command, path, "-o", path, status=2).stderr
    assert read_tree(tmp_path) == original_files
    run_cli(*command, path, "-o", path, "--force", status=forced_status)
    assert read_tree(tmp_path) != original_files


def test_standard_input_is_protected(write_file):
    path = write_file(SENTENCE)

    with path.open() as stdin:
        process = subprocess.run([*COMMAND, "convert", "--to", "text", "-o", path], stdin=stdin, capture_output=True)

    assert process.returncode == 2
    assert path.read_text("utf-8") == SENTENCE


@pytest.mark.parametrize("command", [["convert", "--rules"], pytest.param(["parse", "--user-dict"], marks=needs_kiwi)])
def test_output_cannot_replace_option_file(write_file, command):
    path = write_file("# entries\n")

    assert "is also an input" in run_cli(*command, path, write_file(SENTENCE), "-o", path, status=2).stderr
    assert path.read_text() == "# entries\n"


@pytest.mark.parametrize("command", [["convert", "--rejects"], ["show", "--html"], ["evaluate", "-", "--html"]])
def test_secondary_output_cannot_replace_input(write_file, command):
    path = write_file(SENTENCE)

    run_cli(command[0], path, *command[1:], path, status=2)

    assert path.read_text("utf-8") == SENTENCE


@pytest.mark.parametrize("command", [["convert", "-o"], ["convert", "--rejects"], ["show", "--html"]])
def test_file_in_input_directory_is_not_replaced(write_file, command):
    write_file(SENTENCE, "in/dev.conllu")
    path = write_file(OTHER_SENTENCE, "in/train.conllu")

    assert "inside an input directory" in run_cli(command[0], path.parent, command[1], path, status=2).stderr
    assert path.read_text("utf-8") == OTHER_SENTENCE


def test_file_linked_from_input_directory_is_not_replaced(write_file):
    input_directory = write_file(SENTENCE, "in/dev.conllu").parent
    path = write_file(OTHER_SENTENCE)
    (input_directory / "train.conllu").symlink_to(path)

    run_cli("convert", input_directory, "-o", path, status=2)

    assert path.read_text("utf-8") == OTHER_SENTENCE


def test_output_in_input_directory_is_replaced_until_it_is_edited(write_file, tmp_path):
    output_path = tmp_path / "in/all.conllu"
    arguments = ["convert", write_file(SENTENCE, "in/a.conllu").parent, "-o", output_path]
    run_cli(*arguments)
    write_file(OTHER_SENTENCE, "in/b.conllu")

    run_cli(*arguments)
    assert output_path.read_text("utf-8") == SENTENCE + OTHER_SENTENCE
    output_path.write_text("edited")
    run_cli(*arguments, status=2)
    run_cli(*arguments, "--force")
    assert output_path.read_text("utf-8") == SENTENCE + OTHER_SENTENCE


def test_input_with_no_sentence_leaves_previous_output(write_file):
    output_path = write_file("previous")

    result = run_cli(
        "convert", write_file("# sent_id = 1\n"), "--from", "conllu", "--to", "jsonl", "-o", output_path, status=1
    )

    assert "has no sentence" in result.stderr
    assert output_path.read_text() == "previous"
