"""A format is detected from the bulk of a sample. Damaged corpora, tables and markup are not prose."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from format_samples import CONLLU, KLUE
from helpers import FAULTS

from gumun.document.layers import Layer
from gumun.errors import NotACorpusError, UsageError
from gumun.formats.base import ReadOptions
from gumun.formats.detection import detect_format
from gumun.formats.reader import read_batches
from gumun.io.sources import find_sources

PROSE = "정부가 새 정책을 발표했다.\n시민들은 환영했다.\n야당은 반대했다.\n"
TEXT_OPTIONS = ReadOptions(accepts_text=True)
ENTITY_OPTIONS = ReadOptions(layer=Layer.ENTITIES, accepts_text=True)


def detect_file_format(path, options=TEXT_OPTIONS):
    return detect_format(find_sources([path])[0], options)


@pytest.mark.parametrize("options", [TEXT_OPTIONS, ENTITY_OPTIONS], ids=["trees", "entities"])
@pytest.mark.parametrize("name", ["parenthesis-line.txt", "caption.txt", "angle-brackets.txt", "quiz.txt"])
def test_prose_with_corpus_syntax_is_read_whole(name, options):
    batches = read_batches(find_sources([FAULTS / name]), options)

    lines = [line for batch in batches for passage in batch.passages for line in passage.text.splitlines()]
    assert lines == (FAULTS / name).read_text("utf-8").splitlines()


@pytest.mark.parametrize(
    "content",
    [
        PROSE + "(NP 책/NNG)\n",
        PROSE + "1\t책" + "\t_" * 8 + "\n",
        PROSE + "# sent_id = 1\n",
        PROSE + "# transitions = arc-eager\n",
        PROSE + '{"words": [{"form": "책"}]}\n',
        "(AP 사진/EPA)\n",
        "# 제목\n\n1 비가 온다.\n2 눈이 온다.\n",
        "네, 좋아요.\n아니, 싫어요.\n글쎄, 몰라요.\n",
        "1,000원이다.\n2,000원이다.\n3,500원이다.\n",
        "\t비가 온다.\n\t눈이 온다.\n\t바람이 분다.\n",
        "<속보> 비가 온다.\n",
        "[단독] 비가 온다.\n",
    ],
)
def test_prose_is_detected(write_file, content):
    assert detect_file_format(write_file(content)) == "text"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((FAULTS / "quoted-cells.conllu").read_bytes(), "conllu, but its cells are in quotation marks"),
        ((FAULTS / "indented.conllu").read_bytes(), "conllu, but its lines are indented"),
        (CONLLU.replace("\t", ","), "separated by commas"),
        (KLUE.replace("\t", ";"), "separated by semicolons"),
        ('[{"title": "비"}]', "JSON"),
        ("{\\rtf1\\ansi \\u48708?\\par\n}", "RTF"),
        (f"<!DOCTYPE html>\n<html><body>\n{PROSE}</body></html>\n", "HTML"),
        ("<p>비가 온다.</p>\n<p>눈이 온다.</p>\n", "HTML"),
        ("김\tB-PS\n씨\tO\n가\tO\n\n", "this is bio"),
    ],
)
def test_non_prose_is_refused_with_cause(write_file, content, cause):
    with pytest.raises(NotACorpusError, match=cause):
        detect_file_format(write_file(content))


@pytest.mark.parametrize(
    ("content", "column_count"),
    [((FAULTS / "klue-with-spaces.tsv").read_bytes(), 6), (CONLLU.replace("\t", " "), 10)],
)
def test_space_separated_columns_are_rejected_with_cause(write_file, content, column_count):
    [batch] = read_batches(find_sources([write_file(content)]), TEXT_OPTIONS)

    assert batch.words.word_count == 0
    assert {reject.reason for reject in batch.all_rejects} == {f"expected {column_count} tab-separated columns, got 1"}


@pytest.mark.parametrize(
    ("content", "expected_format", "description"),
    [
        ((FAULTS / "table.csv").read_bytes(), "csv", "a CSV table"),
        ("id;text\n1;비가 온다.\n", "csv", "a CSV table"),
        ('id,text\n1,"비가 온다.\n눈도 온다."\n2,좋다.\n', "csv", "a CSV table"),
        ("id\tdocument\tlabel\n1\t재밌다\t1\n2\t별로다\t0\n", "tsv", "a TSV table"),
        ((FAULTS / "reviews.jsonl").read_bytes(), "documents", "JSONL"),
    ],
)
def test_table_is_text_but_not_a_corpus(write_file, content, expected_format, description):
    path = write_file(content)

    assert detect_file_format(path) == expected_format
    with pytest.raises(NotACorpusError, match=description):
        detect_file_format(path, ReadOptions())


def test_explicit_format_overrides_detection():
    assert detect_file_format(FAULTS / "table.csv", ReadOptions("text", accepts_text=True)) == "text"


def test_text_format_is_refused_where_corpus_is_required():
    with pytest.raises(UsageError, match="not plain text"):
        detect_file_format(FAULTS / "caption.txt", ReadOptions("text"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [("비가 온다.\n", "text"), (CONLLU, "conllu"), (f"{KLUE}\n", "klue"), ("; 네\n(IP 네/IC)\n", "sejong")],
)
def test_idle_pipe_yields_batch_before_it_closes(tmp_path, content, expected):
    pipe_path = tmp_path / "pipe"
    os.mkfifo(pipe_path)
    batches = read_batches(find_sources([pipe_path]), TEXT_OPTIONS)

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, batches)
        with pipe_path.open("wb", buffering=0) as pipe:
            pipe.write(content.encode())
            batch = future.result(timeout=60)

    assert batch.format == expected
