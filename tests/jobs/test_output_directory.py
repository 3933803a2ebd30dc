import gzip
import re
import signal

import pytest
from helpers import EXAMPLES, run_cli
from job_helpers import (
    OTHER_SENTENCE,
    SENTENCE,
    read_visible_files,
    run_interrupted,
    use_small_chunks,
    write_corpus_directory,
)

from gumun.io.atomic import lock_path


@pytest.fixture
def corpus(write_file, treebank):
    return write_corpus_directory(write_file, treebank)


@pytest.fixture
def output_directory(write_file, tmp_path):
    """The converted form of `in/`, which has two files."""
    write_file(SENTENCE, "in/1.conllu")
    write_file(OTHER_SENTENCE, "in/2.conllu")
    run_cli("convert", tmp_path / "in", "-o", tmp_path / "out")
    return tmp_path / "out"


def test_each_output_equals_that_of_its_input_alone(corpus, write_file, tmp_path):
    write_file(SENTENCE, "in/a.txt")

    run_cli("parse", corpus, "-o", tmp_path / "out", status=3)

    outputs = read_visible_files(tmp_path / "out")
    assert sorted(outputs) == ["a.conllu.conllu", "a.txt.conllu", "b/c.conllu.gz", "d.conllu"]
    assert outputs["a.conllu.conllu"] == run_cli("parse", corpus / "a.conllu", status=3).stdout_bytes
    assert gzip.decompress(outputs["b/c.conllu.gz"]) == run_cli("parse", corpus / "b").stdout_bytes


def test_only_outdated_outputs_are_written_again(corpus, write_file):
    def count_written_files(*options):
        messages = run_cli("parse", corpus, "-o", corpus / "out", *options, status=3).stderr
        assert "a.conllu:1: expected 10 tab-separated columns" in messages
        return int(re.search(r"Wrote (\d+) file", messages)[1])

    assert count_written_files() == 3
    assert count_written_files() == 0
    assert count_written_files("--jobs", 1) == 0
    write_file(SENTENCE, "in/d")
    assert count_written_files() == 1
    (corpus / "out/a.conllu").unlink()
    assert count_written_files() == 1
    assert count_written_files("--confidence") == 3
    assert count_written_files("--confidence", "-m", "ko-ud") == 3


def test_changed_rules_file_outdates_outputs(write_file, tmp_path):
    arguments = ["convert", EXAMPLES, "-o", f"{tmp_path}/out/", "--rules"]
    run_cli(*arguments, write_file("# first\n", "rules.tsv"))

    assert "Wrote 0 files" in run_cli(*arguments, write_file("# first\n", "moved.tsv")).stderr
    assert "Wrote 1 file " in run_cli(*arguments, write_file("# second\n", "rules.tsv")).stderr


def test_unreadable_file_fails_alone_and_is_named_last(corpus, write_file, tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    write_file(gzip.compress(EXAMPLES.read_bytes())[:-900], "in/0.gz")
    write_file(bytes(range(256)) * 20, "in/1.bin")
    write_file("읽어 보세요\n", "in/README")
    (corpus / "link").symlink_to("missing")

    lines = run_cli("convert", corpus, "-o", f"{tmp_path}/out/", status=1).stderr.splitlines()

    names = [line.partition(":")[0].rpartition("/")[2] for line in lines[-5:]]
    assert names == ["Error", "0.gz", "1.bin", "README", "link"]
    assert sorted(read_visible_files(tmp_path / "out")) == ["a.conllu", "b/c.conllu.gz", "d.conllu"]


@pytest.mark.parametrize("input_name", ["", "a.conllu"])
def test_output_directory_cannot_replace_input(corpus, input_name):
    original_files = read_visible_files(corpus)

    assert "is an input" in run_cli("convert", corpus / input_name, "-o", corpus, status=2).stderr
    assert read_visible_files(corpus) == original_files


def test_edited_output_is_replaced_only_with_force(output_directory, write_file, tmp_path):
    edited_path = write_file("edited", "out/1.conllu")
    write_file(SENTENCE, "in/2.conllu")

    messages = run_cli("convert", tmp_path / "in", "-o", output_directory, status=1).stderr

    assert f"{edited_path}: not replaced, because it was edited" in messages
    assert "--force" in messages
    assert read_visible_files(output_directory) == {"1.conllu": b"edited", "2.conllu": SENTENCE.encode()}
    run_cli("convert", tmp_path / "in", "-o", output_directory, "--force")
    assert edited_path.read_text("utf-8") == SENTENCE


@pytest.mark.parametrize(("command", "input_name"), [("convert", "other"), ("parse", "in")])
def test_outputs_of_another_job_are_not_replaced(output_directory, write_file, tmp_path, command, input_name):
    write_file(SENTENCE * 2, "other/1.conllu")
    original_files = read_visible_files(output_directory)

    result = run_cli(command, tmp_path / input_name, "-o", output_directory, status=1)

    assert "the output of another input or command" in result.stderr
    assert read_visible_files(output_directory) == original_files


def test_unrecorded_file_is_not_replaced(write_file):
    existing_path = write_file("notes", "out/1.conllu")

    run_cli("convert", write_file(SENTENCE, "1.conllu"), "-o", existing_path.parent, status=1)

    assert existing_path.read_text() == "notes"


def test_job_is_recognized_after_input_and_output_are_moved(output_directory, write_file, tmp_path):
    (tmp_path / "moved").mkdir()
    for name in ("in", "out"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    write_file(OTHER_SENTENCE, "moved/in/1.conllu")

    assert "Wrote 1 file " in run_cli("convert", tmp_path / "moved/in", "-o", tmp_path / "moved/out").stderr


def test_outputs_of_killed_job_are_recognized(output_directory, write_file, tmp_path):
    arguments = ["convert", tmp_path / "in", "-o", output_directory]
    for name in ("in/1.conllu", "in/2.conllu"):
        write_file(SENTENCE * 2, name)
    run_interrupted("fsync", signal.SIGKILL, 2, *arguments)
    write_file(SENTENCE * 3, "in/1.conllu")

    run_cli(*arguments)

    expected_files = {"1.conllu": SENTENCE.encode() * 3, "2.conllu": SENTENCE.encode() * 2}
    assert read_visible_files(output_directory) == expected_files


@pytest.mark.parametrize("command", ["convert", "split"])
def test_second_job_reports_locked_directory(tmp_path, command):
    with lock_path(tmp_path):
        assert "another gumun job is running" in run_cli(command, EXAMPLES, "-o", tmp_path, status=1).stderr


def test_input_with_no_sentence_fails_alone(write_file, tmp_path):
    write_file("# sent_id = 1\n", "in/1.conllu")
    write_file(SENTENCE, "in/2.conllu")

    result = run_cli("convert", tmp_path / "in", "-o", tmp_path / "out", "--from", "conllu", "--to", "jsonl", status=1)

    assert "1.conllu: the input is not empty, but has no sentence" in result.stderr
    assert list(read_visible_files(tmp_path / "out")) == ["2.jsonl"]
