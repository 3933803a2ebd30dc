"""An output appears whole or not at all, whatever stops the command."""

import gzip
import os
import pty
import resource
import signal
import subprocess
import time
from functools import partial

import pytest
from helpers import COMMAND, EXAMPLES, run_cli
from job_helpers import (
    ENTITY_MODEL,
    MALFORMED_RECORD,
    ROLE_MODEL,
    SENTENCE,
    read_visible_files,
    run_interrupted,
    run_process,
)
from xopen import xopen

from gumun.io.atomic import open_output

WRITING_COMMANDS = {
    "convert": ["convert", EXAMPLES, "-o"],
    "parse": ["parse", EXAMPLES, "-o"],
    "ner": ["ner", "tag", EXAMPLES, "-m", ENTITY_MODEL, "-o"],
    "srl": ["srl", "label", EXAMPLES, "-m", ROLE_MODEL, "-o"],
    "split": ["split", EXAMPLES, "-o"],
    "show": ["show", EXAMPLES, "--html"],
    "evaluate": ["evaluate", EXAMPLES, EXAMPLES, "--html"],
}


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_compression_round_trips_and_is_deterministic(write_file, tmp_path, suffix):
    first_path = tmp_path / f"a{suffix}"
    second_path = tmp_path / f"b{suffix}"

    run_cli("convert", write_file(SENTENCE), "-o", first_path)
    run_cli("convert", first_path, "-o", second_path)

    assert first_path.read_bytes() == second_path.read_bytes() != SENTENCE.encode()
    with xopen(second_path) as stream:
        assert stream.read() == SENTENCE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(range(256)) * 8, "this is not a text file"),
        ("그냥 글입니다.\n", "not a known corpus format"),
        (gzip.compress((SENTENCE * 900).encode())[:-30], "damaged or truncated"),
        ((SENTENCE * 9000).encode() + b"1\t\xff", ":36001: the bytes are not valid utf-8"),
        (SENTENCE + "1\t" + "a" * 5_000_000, ":5: a record has over 4,000,000 characters"),
    ],
    ids=["binary", "text", "truncated", "invalid-byte", "endless"],
)
def test_unreadable_input_leaves_previous_output(write_file, content, message):
    output_path = write_file("previous", "out/result")

    assert message in run_cli("convert", write_file(content), "-o", output_path, status=1).stderr
    assert output_path.read_text() == "previous"
    assert list(output_path.parent.iterdir()) == [output_path]


@pytest.mark.parametrize("fault", ["full disk", signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("name", WRITING_COMMANDS)
def test_interrupted_write_leaves_previous_output(write_file, tmp_path, name, fault):
    arguments = [*WRITING_COMMANDS[name], tmp_path / "out"]
    if name == "split":
        run_cli(*arguments, "--seed", 7)
    else:
        write_file("previous", "out")
    previous_files = read_visible_files(tmp_path)

    if fault == "full disk":
        limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
        process = run_process(*COMMAND, *arguments, preexec_fn=limit_file_size)
        message = process.stderr.splitlines()[-1]  # it names the output or, in a slow run, a cached chunk
        assert process.returncode == 1
        assert message.startswith(f"Error: {tmp_path}")
        assert message.endswith("File too large")
    else:
        run_interrupted("fsync", fault, 1, *arguments)

    assert read_visible_files(tmp_path) == previous_files
    run_cli(*arguments)
    assert read_visible_files(tmp_path) != previous_files
    assert not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_removes_temp_file(tmp_path, signal_number):
    command = [*COMMAND, "convert", "-o", tmp_path / "out"]
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits it as ignored

    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        process.stdin.write(SENTENCE.encode())
        process.stdin.flush()
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.iterdir()):
            time.sleep(0.02)
        process.send_signal(signal_number)
        assert process.wait() in (1, 128 + signal_number)
        assert b"Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_concurrent_writers_of_one_output_both_finish(write_file, tmp_path):
    output_path = tmp_path / "out.conllu"

    with open_output(output_path) as stream:
        stream.write(b"slower")
        run_cli("convert", write_file(SENTENCE), "-o", output_path)
        assert output_path.read_text("utf-8") == SENTENCE

    assert output_path.read_bytes() == b"slower"


def test_output_is_written_through_symbolic_link(write_file, tmp_path):
    target_path = write_file("previous")
    (tmp_path / "link").symlink_to(target_path)

    run_cli("convert", write_file(SENTENCE), "-o", tmp_path / "link")

    assert target_path.read_text("utf-8") == SENTENCE


def test_standard_streams_are_appended_to(write_file):
    output_path = write_file("previous\n")
    log_path = write_file("previous\n")
    input_path = write_file(SENTENCE + MALFORMED_RECORD)
    command = [*COMMAND, "convert", input_path, "-o", "/dev/stdout", "--rejects", "/dev/stderr"]

    with output_path.open("a") as stdout, log_path.open("a") as stderr:
        subprocess.run(command, stdout=stdout, stderr=stderr, check=True)

    assert output_path.read_text("utf-8") == "previous\n" + SENTENCE
    assert log_path.read_text("utf-8").startswith("previous\n")
    assert MALFORMED_RECORD in log_path.read_text("utf-8")


def test_missing_input_and_unwritable_output_are_reported(write_file):
    assert run_cli("convert", "missing.txt", status=1).stderr == "Error: missing.txt: no such file or directory\n"
    assert "No space left" in run_cli("convert", write_file(SENTENCE), "-o", "/dev/full", status=1).stderr


@pytest.mark.parametrize(("command", "expected_text"), [("convert", SENTENCE), ("show", "하늘이")])
def test_compressed_pipe_gives_utf8_in_any_locale(command, expected_text):
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONUTF8": "0"}
    compressed_input = gzip.compress(SENTENCE.encode())

    process = subprocess.run([*COMMAND, command], input=compressed_input, capture_output=True, env=environment)

    assert process.returncode == 0
    assert expected_text.encode() in process.stdout


def test_closed_pipe_ends_without_message(write_file):
    command = [*COMMAND, "convert", write_file(SENTENCE * 50_000)]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == 0


def test_progress_bar_appears_only_on_terminal(tmp_path):
    command = [*COMMAND, "convert", EXAMPLES, "-o", tmp_path / "out"]
    controller, terminal = pty.openpty()

    subprocess.run(command, stderr=terminal, check=True, env=os.environ | {"TERM": "xterm"})

    assert b"Converting" in os.read(controller, 1 << 16)
    assert b"Converting" not in subprocess.run(command, capture_output=True).stderr
