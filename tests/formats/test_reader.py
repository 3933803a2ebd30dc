"""Every line of input is converted or reported, however the input is laid out and chunked."""

import io

import pytest
from helpers import EXAMPLES, FAULTS, build_conllu_record, parse_conllu, run_cli

from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.document.sentence import Sentence, Word
from gumun.document.word_table import WordTable
from gumun.errors import NotACorpusError, raise_on_reject
from gumun.formats.base import ReadOptions
from gumun.formats.reader import read_batches, split_sources
from gumun.formats.writer import resolve_output_format, write_batches
from gumun.io import sources
from gumun.io.sources import find_sources

FIRST = build_conllu_record("하늘이 2 NP_SBJ", "맑다 0 VP", comments=["# sent_id = 1"])
SECOND = build_conllu_record("네 0 IP", comments=["# sent_id = 2"])
TREE = "; 네\n(IP 네/IC)\n"


def read_path(path, **options):
    return list(read_batches(find_sources([path]), ReadOptions(**options)))


def get_rejects(batches):
    return [reject for batch in batches for reject in batch.all_rejects]


def count_sentences(batches):
    return sum(len(list(batch.get_words().iterate_sentences())) for batch in batches)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(FIRST + "\n\n" + SECOND.rstrip(), id="blank-lines"),
        pytest.param("\n\n" + FIRST[:-1] + " \t\n" + SECOND + "\t" * 9 + "\n", id="white-space"),
        pytest.param("2024년 말뭉치\nID\tFORM\tLEMMA\n" + FIRST + SECOND, id="column-names"),
        pytest.param("말뭉치\n\n" + FIRST + SECOND, id="title"),
        pytest.param((FIRST + SECOND).replace("_\n", "_\t\t\n"), id="padded"),
        pytest.param(" " * 70_000 + "\n" + FIRST + SECOND, id="long-blank-line"),
    ],
)
def test_irregular_layout_is_normalized(write_file, content):
    assert run_cli("convert", write_file(content)).stdout == FIRST + SECOND


@pytest.mark.parametrize("format", ["sejong", "conllu", "conllx", "klue", "modu", "jsonl", "arc-eager"])
@pytest.mark.parametrize("chunk_bytes", [7, 64, 1000])
def test_output_is_independent_of_chunk_size(write_file, monkeypatch, format, chunk_bytes):
    input_path = EXAMPLES if format == "sejong" else write_file(run_cli("convert", EXAMPLES, "--to", format).stdout)
    expected = run_cli("convert", input_path).stdout
    monkeypatch.setattr(sources, "INITIAL_CHUNK_BYTES", ())
    monkeypatch.setattr(sources, "CHUNK_BYTES", chunk_bytes)

    assert run_cli("convert", input_path, "--encoding", "utf-8").stdout == expected


def test_process_pool_gives_same_batches(monkeypatch, treebank):
    def read_records(jobs):
        batches = read_batches(find_sources([EXAMPLES, treebank, EXAMPLES]), ReadOptions(), jobs)
        return [batch.words.to_conllu() for batch in batches]

    expected = read_records(jobs=1)
    monkeypatch.setattr("gumun.formats.reader.MIN_BYTES_FOR_PROCESS_POOL", 0)

    assert read_records(jobs=2) == expected


def test_chunk_digest_depends_on_content(write_file):
    def compute_digest(content):
        [chunk] = split_sources(find_sources([write_file(content, "a.txt")]), ReadOptions())
        return chunk.compute_digest()

    digests = [compute_digest(content) for content in (FIRST, SECOND, TREE, TREE.replace("네", "예"), FIRST)]

    assert len(set(digests)) == 4
    assert digests[0] == digests[-1]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("2\t맑다\t_", "expected 10 tab-separated columns, got 3"),
        ("x\t맑다" + "\t_" * 8, "expected a number, a range or a decimal as ID, got 'x'"),
        ("2.0\t맑다" + "\t_" * 8, "expected a number, a range or a decimal as ID, got '2.0'"),
        ("3\t맑다" + "\t_" * 8, "expected ID 2, got 3"),
    ],
)
def test_malformed_row_is_reported_at_its_line(write_file, row, reason):
    input_path = write_file(FIRST + "\n\n" + build_conllu_record("하늘이 0 x")[:-1] + row + "\n\n" + SECOND)

    result = run_cli("convert", input_path, status=3)

    assert result.stdout == FIRST + SECOND
    assert result.stderr.split("\n")[0] == f"{input_path}:8: {reason}"


@pytest.mark.parametrize(
    ("record", "reason"),
    [("1.1\t네" + "\t_" * 8, "the sentence has no words"), (build_conllu_record("네 0.0 IP"), "HEAD is not a number")],
)
def test_unwritable_record_is_rejected(write_file, record, reason):
    assert reason in run_cli("convert", write_file(FIRST + record), "--to", "jsonl", status=3).stderr


def test_quoted_bracket_record_is_rejected():
    batches = read_path(FAULTS / "quoted-record.txt")

    assert count_sentences(batches) == 3
    assert [(reject.line, reject.code) for reject in get_rejects(batches)] == [(4, "stray-text")]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (f"제목\n{TREE}{TREE}", 1),
        (f"\n  제목\n{TREE}{TREE}", 2),
        (f"{TREE}메모\n둘째 줄\n{TREE}", 3),
        (f"{TREE}{TREE}\n끝", 6),
        (f"<body>\n  메모\n{TREE}{TREE}", 2),
        (f"{TREE}<p>메모</p>\n{TREE}", 3),
    ],
)
def test_text_between_bracket_records_is_rejected(write_file, content, line):
    batches = read_path(write_file(content))

    assert count_sentences(batches) == 2
    assert [reject.line for reject in get_rejects(batches)] == [line]


def test_sgml_header_and_markup_are_skipped(write_file):
    header = (
        '<!DOCTYPE tei.2 SYSTEM "a.dtd" [\n<!ENTITY % a "b">\n]>\n<tei.2>\n<teiHeader>\n<title>제목\n둘째 줄</title>\n'
    )

    batches = read_path(write_file(f"{header}</teiHeader>\n<text>\n<body>\n{TREE}</body>\n</text>\n</tei.2>\n"))

    assert count_sentences(batches) == 1
    assert get_rejects(batches) == []


@pytest.mark.parametrize("content", ["# sent_id = 1\n", "<teiHeader>\n</teiHeader>\n", '{"document": []}\n'])
def test_input_without_sentences_is_an_error(write_file, content):
    assert "no sentences" in run_cli("convert", write_file(content), status=1).stderr


@pytest.mark.parametrize("content", ["", " \n\n"])
def test_blank_input_gives_no_batches(write_file, content):
    assert read_path(write_file(content)) == []


def test_plain_text_keeps_lines_and_white_space(write_file):
    [batch] = read_path(write_file("\n \n 비가 온다. \n\n눈도 온다.\n", "a.txt"), accepts_text=True)

    assert [passage.text for passage in batch.passages] == [" 비가 온다. ", "눈도 온다."]
    assert [passage.space_before for passage in batch.passages] == ["\n \n", "\n"]
    assert [(passage.id, passage.line) for passage in batch.passages] == [("a-1", 3), ("a-2", 5)]


def test_unknown_file_in_directory_is_rejected(write_file, tmp_path):
    write_file("읽어 보세요\n", "in/README")
    write_file(FIRST, "in/x.conllu")

    result = run_cli("convert", tmp_path / "in", status=3)

    assert result.stdout == FIRST
    assert "README:1: not a known corpus format" in result.stderr


def test_unknown_named_file_is_an_error(write_file):
    with pytest.raises(NotACorpusError):
        read_path(write_file("읽어 보세요\n"))


def test_prose_among_corpus_files_is_rejected(write_file, tmp_path):
    readme_path = write_file("읽어 보세요\n", "in/README")
    write_file(FIRST, "in/x.conllu")

    batches = read_path(tmp_path / "in", accepts_text=True)

    assert [reject.path for reject in get_rejects(batches)] == [str(readme_path)]
    assert count_sentences(batches) == 1


def test_prose_is_read_from_directory_of_mostly_prose(write_file, tmp_path):
    for name, content in {"a.txt": "비가 온다.\n", "b.txt": "눈이 온다.\n", "c.conllu": FIRST}.items():
        write_file(content, f"in/{name}")

    assert [batch.format for batch in read_path(tmp_path / "in", accepts_text=True)] == ["text", "text", "conllu"]


def test_broken_link_in_directory_is_rejected(write_file, tmp_path):
    write_file(FIRST, "in/b.conllu")
    (tmp_path / "in/a.conllu").symlink_to("missing.conllu")

    result = run_cli("convert", tmp_path / "in", status=3)

    assert result.stdout == FIRST
    assert "a.conllu:1: broken symbolic link to missing.conllu" in result.stderr


def test_files_with_same_name_give_distinct_ids(write_file):
    paths = [write_file(TREE, f"{directory}/x.txt") for directory in "ab"]

    sentences = parse_conllu(run_cli("convert", *paths).stdout)

    assert [sentence.metadata["sent_id"] for sentence in sentences] == ["x-1", "x.2-1"]


@pytest.mark.parametrize("format", ["conllu", "klue", "modu", "jsonl", "arc-eager"])
def test_writer_numbers_sentences_per_prefix(write_file, format):
    words = WordTable.from_sentences([Sentence([Word("네", head=0)])] * 2)
    batches = [DocumentBatch(words=words, sentence_id_prefix=prefix) for prefix in "aab"]
    stream = io.BytesIO()

    sentence_count = write_batches(batches, stream, format, Layer.TREES, raise_on_reject)

    sentences = parse_conllu(run_cli("convert", write_file(stream.getvalue())).stdout)
    assert sentence_count == 6
    assert [sentence.metadata["sent_id"] for sentence in sentences] == ["a-1", "a-2", "a-3", "a-4", "b-1", "b-2"]


@pytest.mark.parametrize(
    ("input_format", "layer", "expected"),
    [
        ("jsonl", Layer.TREES, "conllu"),
        ("klue-ner", Layer.ENTITIES, "bio"),
        ("text", Layer.ENTITIES, "jsonl"),
        ("conll09", Layer.ENTITIES, "jsonl"),
        ("conll09", Layer.FRAMES, "conll09"),
        ("conllu", Layer.FRAMES, "conllup"),
    ],
)
def test_default_output_format(input_format, layer, expected):
    assert resolve_output_format(None, input_format, layer) == expected
