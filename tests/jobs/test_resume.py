import errno
import signal

import pytest
from helpers import needs_kiwi, run_cli
from job_helpers import (
    ENTITY_MODEL,
    ROLE_MODEL,
    read_tree,
    read_visible_files,
    run_interrupted,
    use_small_chunks,
    write_corpus_directory,
)

from gumun.jobs import chunk_cache, file_job
from gumun.jobs.chunk_cache import ChunkCache

RAIN = "비가 왔다. 눈도 왔다.\n" * 9
SUN = "해가 떴다. 달도 떴다.\n" * 9


@pytest.fixture
def cache_hits(monkeypatch):
    """Whether each lookup in the chunk cache has succeeded."""
    hits = []
    load_results = ChunkCache.load_results

    def record_lookup(*arguments):
        results = load_results(*arguments)
        hits.append(results is not None)
        return results

    monkeypatch.setattr(ChunkCache, "load_results", record_lookup)
    return hits


def run_until_disk_is_full(monkeypatch, *arguments, after_reading=lambda: None):
    """Run a command that caches every chunk and then fails."""

    def fail_after_last_chunk(chunks, *_):
        next(chunks)
        after_reading()
        list(chunks)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(chunk_cache, "MIN_SECONDS_BEFORE_CACHING", 0)
        patch.setattr(file_job, "write_chunks", fail_after_last_chunk)
        assert "No space" in run_cli(*arguments, status=1).stderr


@pytest.mark.parametrize(
    ("command", "output_name", "signal_number"),
    [
        (["parse"], "out", signal.SIGKILL),
        (["parse", "--to", "modu"], "all.json.gz", signal.SIGINT),
        (["convert", "--to", "klue"], "all.tsv", signal.SIGKILL),
        (["ner", "tag", "-m", ENTITY_MODEL], "out", signal.SIGTERM),
        (["srl", "label", "-m", ROLE_MODEL, "--jobs", 1], "all.conllup", signal.SIGKILL),
    ],
)
def test_resumed_job_gives_same_bytes(
    write_file, treebank, tmp_path, monkeypatch, cache_hits, command, output_name, signal_number
):
    def build_arguments(directory):
        return [*command, corpus, "-o", directory / output_name, "--rejects", directory / "rejects"]

    use_small_chunks(monkeypatch)
    corpus = write_corpus_directory(write_file, treebank)
    run_cli(*build_arguments(tmp_path / "uninterrupted"))
    expected_files = read_tree(tmp_path / "uninterrupted")

    run_interrupted("store_results", signal_number, 30, *build_arguments(tmp_path / "resumed"))
    assert read_visible_files(tmp_path / "resumed").items() <= expected_files.items()
    cache_hits.clear()
    run_cli(*build_arguments(tmp_path / "resumed"))

    assert read_tree(tmp_path / "resumed") == expected_files
    assert any(cache_hits)
    assert not all(cache_hits)


@needs_kiwi
@pytest.mark.parametrize("final_text", [RAIN, SUN], ids=["unchanged", "changed"])
def test_text_is_numbered_across_cached_chunks(write_file, tmp_path, monkeypatch, cache_hits, final_text):
    use_small_chunks(monkeypatch, 60)
    arguments = ["parse", write_file(RAIN, "a.txt"), "-o", tmp_path / "a.conllu"]
    run_until_disk_is_full(monkeypatch, *arguments)
    write_file(final_text, "a.txt")

    run_cli(*arguments)

    output = (tmp_path / "a.conllu").read_text("utf-8")
    assert any(cache_hits) == (final_text == RAIN)
    assert output.count("# sent_id = a-18\n") == 1
    assert output.count(f"# text = {final_text[:6]}\n") == 9
    assert sorted(read_tree(tmp_path)) == ["a.conllu", "a.txt"]


def test_cache_is_keyed_on_bytes_that_were_read(write_file, treebank, tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    text = treebank.read_text("utf-8")
    corrected_text = text.replace("NP_SBJ", "NP_OBJ")
    input_path = write_file(text)
    corrected_path = write_file(corrected_text)
    arguments = ["convert", input_path, "-o", tmp_path / "out.conllu"]
    run_until_disk_is_full(monkeypatch, *arguments, after_reading=lambda: corrected_path.replace(input_path))

    run_cli(*arguments)

    assert (tmp_path / "out.conllu").read_text("utf-8") == corrected_text


def test_truncated_cache_entry_is_recomputed(treebank, tmp_path, monkeypatch):
    arguments = ["convert", treebank, "-o", tmp_path / "out.conllu"]
    run_until_disk_is_full(monkeypatch, *arguments)
    [entry_path] = tmp_path.glob(".*.chunks/*")
    entry_path.write_bytes(entry_path.read_bytes()[:-10])

    run_cli(*arguments)

    assert (tmp_path / "out.conllu").read_bytes() == treebank.read_bytes()
