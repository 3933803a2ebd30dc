"""A large plain file is split without being decoded. Every result must equal that of the decoding reader."""

import gzip
import random

import pytest
from helpers import run_cli
from job_helpers import MALFORMED_RECORD, SENTENCE, read_visible_files, use_small_chunks

from gumun.formats import reader, text
from gumun.formats.base import ReadOptions
from gumun.io import byte_ranges
from gumun.io.sources import find_sources
from gumun.jobs import executors

BODY = (SENTENCE * 20 + MALFORMED_RECORD + "# a comment\n\n" + SENTENCE * 20 + " \n\n").encode()
INVALID_DATA = BODY + b"1\t\xff\n\n" + BODY + b"1\t\xfe\n\n"


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    use_small_chunks(monkeypatch, 700)
    monkeypatch.setattr(byte_ranges, "MIN_FILE_BYTES", 0)
    monkeypatch.setattr(byte_ranges, "_TAIL_BYTES", 100)


def split_file(path, allows_byte_ranges, options=None):
    [source] = find_sources([path])
    source.allows_byte_ranges = allows_byte_ranges
    return list(reader.split_sources([source], options or ReadOptions()))


@pytest.mark.parametrize(
    ("data", "has_ranges"),
    [
        (BODY, True),
        (BODY + SENTENCE.strip().encode(), True),
        (b"A title\n" + BODY, True),
        (BODY + BODY.replace(b"\n", b"\r\n"), True),
        (BODY + b"\xef\xbb\xbf" + BODY, True),
        (BODY + ("1\t" + "가" * 900 + "\n\n").encode() + BODY, True),
        (BODY.replace(b"\n", b"\r\n"), False),
        (b"\xef\xbb\xbf" + BODY, False),
        (BODY.decode().encode("utf-16"), False),
        (gzip.compress(BODY), False),
    ],
    ids=["plain", "unterminated", "title", "late-crlf", "late-bom", "long-record", "crlf", "bom", "utf-16", "gzip"],
)
def test_chunks_equal_those_of_decoded_file(write_file, data, has_ranges):
    path = write_file(data)

    chunks = split_file(path, allows_byte_ranges=True)

    assert [chunk._replace(byte_range=None) for chunk in chunks] == split_file(path, allows_byte_ranges=False)
    assert any(chunk.byte_range for chunk in chunks) == has_ranges
    assert all(chunk.byte_range.read_bytes() == chunk.data for chunk in chunks if chunk.byte_range)


@pytest.mark.parametrize("line_breaks", ["auto", "split", "join"])
@pytest.mark.parametrize("format", ["text", "lines"])
def test_sections_of_text_give_same_passages(write_file, monkeypatch, format, line_breaks):
    def read_passages(allows_byte_ranges):
        chunks = split_file(path, allows_byte_ranges, options)
        return len(chunks), [passage for chunk in chunks for passage in reader.parse_chunk(chunk, options).passages]

    lines = ["비가 왔다.", "오늘 아침에 동생이 학교에서 읽은", "책을 찾았다.", "제목", "", " \u200b", "\t눈도 왔다! "]
    random_lines = random.Random(0).choices(lines, k=600)
    path = write_file("\n".join(["", *random_lines, *[lines[1]] * 100, *[""] * 500, *random_lines]))
    options = ReadOptions(format, accepts_text=True, line_breaks=line_breaks)
    monkeypatch.setattr(text, "MAX_TEXT_CHUNK_CHARACTERS", 200)

    chunk_count, passages = read_passages(allows_byte_ranges=True)

    assert passages == read_passages(allows_byte_ranges=False)[1]
    assert chunk_count > 20


@pytest.mark.parametrize(
    ("data", "expected"), [(b"", False), (b"ab", False), (b"abc", True), (b"aabac ab", False), (b"ab abc", True)]
)
def test_contains_bytes(data, expected):
    assert byte_ranges.contains_bytes(data, b"abc") == expected


def test_invalid_byte_is_reported_with_its_line(write_file):
    result = run_cli("convert", write_file(INVALID_DATA, "a.conllu"), status=1)

    assert f"a.conllu:{BODY.count(b'\n') + 1}: the bytes are not valid utf-8" in result.stderr


def test_file_with_invalid_byte_fails_alone(write_file, tmp_path):
    write_file(INVALID_DATA, "in/a.conllu")
    write_file(SENTENCE * 30, "in/b.conllu")

    result = run_cli("convert", tmp_path / "in", "-o", tmp_path / "out", status=1)

    assert "1 file failed" in result.stderr
    assert read_visible_files(tmp_path / "out") == {"b.conllu": (SENTENCE * 30).encode()}


def test_process_gets_original_bytes_if_file_is_replaced(write_file, monkeypatch):
    input_path = write_file(SENTENCE * 30)
    submit_to_process = executors.submit_to_process
    rereads = []

    def replace_file_and_submit(pool, task):
        rereads.append(task.can_reread_file)
        if len(rereads) == 2:
            write_file(MALFORMED_RECORD * 999).replace(input_path)
        return submit_to_process(pool, task)

    monkeypatch.setattr(reader, "MIN_BYTES_FOR_PROCESS_POOL", 0)
    monkeypatch.setattr(executors, "submit_to_process", replace_file_and_submit)

    result = run_cli("convert", input_path, "--to", "text", "--jobs", 2)

    assert result.stdout == "하늘이 맑다.\n" * 30
    assert False in rereads
