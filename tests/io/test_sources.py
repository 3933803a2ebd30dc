"""Finding, decompressing and decoding inputs."""

import bz2
import gzip
import lzma

import pytest
from helpers import DATA, EXAMPLES, FAULTS, build_conllu_record, run_cli

from gumun.errors import GumunError
from gumun.io.sources import INITIAL_CHUNK_BYTES, find_sources, read_text

RECORD = build_conllu_record("하늘이 2 NP_SBJ", "맑다 0 VP", comments=["# sent_id = 1"])
TEXT = RECORD * 2


def list_relative_paths(directory, excluded_paths=()):
    return [source.relative_path.as_posix() for source in find_sources([directory], None, excluded_paths)]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.replace("\n", "\r"), id="cr"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="utf-16"),
        pytest.param(TEXT.encode("utf-16-le"), id="utf-16-without-bom"),
        pytest.param(TEXT.encode("cp949"), id="cp949"),
        pytest.param(RECORD.encode("utf-8-sig") * 2, id="concatenated-boms"),
        pytest.param(gzip.compress(TEXT.encode(), mtime=0), id="gz"),
        pytest.param(bz2.compress(TEXT.encode()), id="bz2"),
        pytest.param(lzma.compress(TEXT.encode()), id="xz"),
    ],
)
def test_encoding_and_compression_are_detected(write_file, content):
    assert read_text(write_file(content)) == TEXT


@pytest.mark.parametrize("start", ["\n", build_conllu_record("a 0 x")], ids=["blank", "latin"])
def test_long_ascii_prefix_is_decoded_as_utf8(write_file, start):
    text = start * (300_000 // len(start)) + RECORD

    assert read_text(write_file(text)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp949"])
def test_first_chunk_may_end_inside_character(write_file, encoding):
    text = "\n\n\n" + "하늘이맑고바람이분다" * (INITIAL_CHUNK_BYTES[0] // 16)

    assert read_text(write_file(text.encode(encoding))) == text


def test_shift_jis_is_not_decoded_as_cp949():
    assert read_text(FAULTS / "shift-jis.txt") == "今日は東京へ行きました。\n"


def test_invalid_last_byte_is_reported_as_utf8_at_its_line():
    with pytest.raises(GumunError, match=":4: the bytes are not valid utf-8"):
        read_text(FAULTS / "utf8-bad-last-byte.txt")


def test_encoding_option(write_file):
    assert run_cli("convert", write_file(RECORD.encode("johab")), "--encoding", "johab").stdout == RECORD
    assert "hangul" in run_cli("convert", write_file(RECORD), "--encoding", "hangul", status=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        ["convert"],
        ["parse"],
        ["ner", "tag", "-m", DATA / "ner-format-2"],
        ["srl", "evaluate", DATA / "srl-format-2.jsonl"],
    ],
    ids=["convert", "parse", "ner", "srl"],
)
@pytest.mark.parametrize(
    ("content", "cause"),
    [(gzip.compress(EXAMPLES.read_bytes())[:-900], "truncated"), (bytes(range(256)) * 9, "not a text file")],
    ids=["truncated", "binary"],
)
def test_unreadable_file_gives_one_line_error(write_file, command, content, cause):
    [line] = run_cli(*command, write_file(content), status=1).stderr.splitlines()

    assert cause in line


def test_directory_is_sorted_without_hidden_or_excluded_files(write_file, tmp_path):
    for name in ("b/x.conllu", "a.conllu", ".hidden", ".git/config", "out/a.conllu", "rejects.txt"):
        write_file(RECORD, name)

    assert list_relative_paths(tmp_path, [tmp_path / "out", tmp_path / "rejects.txt"]) == ["a.conllu", "b/x.conllu"]


def test_junk_and_backup_files_are_skipped_and_counted(write_file, tmp_path):
    junk_names = ["~$notes.docx", "desktop.ini", "Thumbs.db", "a.conllu~", "a.conllu.bak", "__MACOSX/a.conllu"]
    for name in ["a.conllu", *junk_names]:
        write_file(RECORD, name)

    result = run_cli("convert", tmp_path)

    assert result.stdout == RECORD
    assert "skipped 6 junk or backup" in result.stderr


def test_directory_links_are_followed_once(write_file, tmp_path):
    write_file(RECORD, "in/real/a.conllu")
    write_file(RECORD, "other/b.conllu")
    for link, target in {
        "in/alias": "in/real",
        "in/first": "other",
        "in/second": "other",
        "in/real/cycle": "in",
        "other/parent": ".",
    }.items():
        (tmp_path / link).symlink_to(tmp_path / target)

    assert list_relative_paths(tmp_path / "in") == ["first/b.conllu", "real/a.conllu"]
