"""Helpers for the tests of jobs and outputs."""

import gzip
import subprocess
import sys

from helpers import DATA, build_conllu_record

from gumun.formats import detection
from gumun.io import sources

SENTENCE = build_conllu_record(
    "하늘이 2 NP_SBJ 하늘+이 NNG+JKS", "맑다. 0 VP 맑+다+. VA+EF+SF", comments=["# sent_id = 1"]
)
OTHER_SENTENCE = build_conllu_record("네 0 IP 네 IC", comments=["# sent_id = 2"])
MALFORMED_RECORD = "1\tbad\n\n"
ENTITY_MODEL = DATA / "ner-format-2"
ROLE_MODEL = DATA / "srl-format-2"

# The command, with small chunks that are all cached. It sends itself a signal on the nth call of a function.
_INTERRUPTED_COMMAND = """
import os, signal, sys
from gumun import cli
from gumun.formats import detection
from gumun.io import sources
from gumun.jobs import chunk_cache

hook, signal_number, call_count = sys.argv[1:4]
del sys.argv[1:4]
remaining_calls = int(call_count)
owner = os if hook == "fsync" else chunk_cache.ChunkCache
function = getattr(owner, hook)

def call_or_interrupt(*arguments):
    global remaining_calls
    remaining_calls -= 1
    if remaining_calls == 0:
        os.kill(os.getpid(), int(signal_number))
    function(*arguments)

setattr(owner, hook, call_or_interrupt)
if hook == "store_results":
    chunk_cache.MIN_SECONDS_BEFORE_CACHING = 0
    sources.INITIAL_CHUNK_BYTES = [2000] * 999
    detection.SAMPLE_CHARACTERS = 500
signal.signal(signal.SIGINT, signal.default_int_handler)
cli.main()
"""


def use_small_chunks(monkeypatch, chunk_bytes=2000):
    monkeypatch.setattr(sources, "INITIAL_CHUNK_BYTES", [chunk_bytes] * 999)
    monkeypatch.setattr(detection, "SAMPLE_CHARACTERS", chunk_bytes // 4)  # the sample is in the first chunk


def run_process(*arguments, **options):
    """Run a process, and check that it prints no traceback."""
    process = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=120, **options)
    assert "Traceback" not in process.stderr
    return process


def run_interrupted(hook, signal_number, call_count, *arguments):
    """Run a command that receives a signal at call number `call_count` of `fsync` or `store_results`."""
    process = run_process(sys.executable, "-c", _INTERRUPTED_COMMAND, hook, signal_number.value, call_count, *arguments)
    assert process.returncode != 0


def read_tree(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def read_visible_files(directory):
    return {name: data for name, data in read_tree(directory).items() if "/." not in f"/{name}"}


def write_corpus_directory(write_file, treebank):
    """Write a file with a malformed record, a compressed file and an empty file, and return their directory."""
    text = treebank.read_text("utf-8")
    write_file(MALFORMED_RECORD + text, "in/a.conllu")
    write_file(gzip.compress(text.encode()), "in/b/c.txt.gz")
    return write_file("", "in/d").parent
