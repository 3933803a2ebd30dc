"""Small files are processed as one batch, with the same results as if each were processed alone."""

import pytest
from helpers import EXAMPLES, build_conllu_record, needs_kiwi, run_cli
from job_helpers import ENTITY_MODEL, MALFORMED_RECORD, OTHER_SENTENCE, ROLE_MODEL, SENTENCE, read_tree

from gumun.jobs import scheduling
from gumun.jobs.worker import JobWorker

MULTIWORD_SENTENCE = "# sent_id = 3\n1-2\t하늘이맑다" + "\t_" * 8 + "\n" + SENTENCE.partition("\n")[2]
CONLLU_FILES = [
    SENTENCE,
    "# sent_id = header\n\n" + OTHER_SENTENCE.rstrip("\n"),
    "\n\n" + SENTENCE + MALFORMED_RECORD + OTHER_SENTENCE + "# trailing comment\n",
    "",
    MULTIWORD_SENTENCE,
    build_conllu_record(*["네 0 IP 네 IC"] * 1001, comments=["# text = 네"]) + SENTENCE.replace("\t2\t", "\tx\t"),
]
TEXT_FILES = ["비가 왔다. 눈도 왔다.\n", "\n\n김민수가 왔다.", "해가 떴다.\n\n달도 떴다.\n\n\n", "네\n"]
BIO_FILES = [
    "token\ttag\n서울\tB-LC\n에\tO\n간다\tO\n\n부산\tB-LC\n에\tO\n",
    "token\ttag\n민수\tB-PS\n가\tO\n왔다\tO\n",
]


@pytest.fixture
def assert_grouping_is_invisible(write_file, tmp_path, monkeypatch):
    group_sizes = []
    process_task = JobWorker.process_task

    def record_group_size(self, task):
        group_sizes.append(len(task.chunks))
        return process_task(self, task)

    def run_job(command, directory):
        options = [*command, tmp_path / "in", "--rejects"]
        file_result = run_cli(*options, directory / "file.rejects")
        directory_result = run_cli(*options, directory / "directory.rejects", "-o", directory / "out")
        return file_result.stdout, file_result.stderr, directory_result.stderr.replace(str(directory), "")

    def compare(command, contents):
        for index, content in enumerate(contents):
            write_file(content, f"in/{index}.txt")
        monkeypatch.setattr(JobWorker, "process_task", record_group_size)
        grouped_messages = run_job(command, tmp_path / "grouped")
        assert max(group_sizes) > 1
        monkeypatch.setattr(scheduling, "MAX_GROUP_BYTES", 0)

        assert grouped_messages == run_job(command, tmp_path / "separate")
        assert read_tree(tmp_path / "grouped") == read_tree(tmp_path / "separate")

    return compare


@pytest.mark.parametrize(
    "command",
    [
        ["convert"],
        ["convert", "--to", "modu"],
        ["convert", "--to", "klue"],
        ["convert", "--labels", "ud"],
        ["parse"],
        ["parse", "--to", "jsonl"],
        ["ner", "tag", "-m", ENTITY_MODEL],
        ["srl", "label", "-m", ROLE_MODEL],
    ],
)
def test_grouping_conllu_files_changes_nothing(assert_grouping_is_invisible, command):
    assert_grouping_is_invisible(command, CONLLU_FILES)


@needs_kiwi
@pytest.mark.parametrize("command", [["parse"], ["parse", "--to", "klue"], ["ner", "tag", "-m", ENTITY_MODEL]])
def test_grouping_text_files_changes_nothing(assert_grouping_is_invisible, command):
    assert_grouping_is_invisible(command, TEXT_FILES)


def test_grouping_bio_files_changes_nothing(assert_grouping_is_invisible):
    assert_grouping_is_invisible(["ner", "tag", "-m", ENTITY_MODEL], BIO_FILES)


def test_grouping_bracket_files_changes_nothing(assert_grouping_is_invisible):
    contents = ["; 네\n(IP 네/IC)\n", EXAMPLES.read_text("utf-8"), "; 네\n(IP 네/IC)\n\n; 예\n(IP (예/IC)\n"]
    assert_grouping_is_invisible(["convert"], contents)


@pytest.mark.parametrize("format", ["conllx", "klue", "modu", "jsonl", "arc-eager"])
def test_grouping_converted_files_changes_nothing(assert_grouping_is_invisible, write_file, format):
    records = [SENTENCE, OTHER_SENTENCE + SENTENCE, OTHER_SENTENCE]
    contents = [run_cli("convert", write_file(record), "--to", format).stdout for record in records]
    assert_grouping_is_invisible(["convert"], contents)
