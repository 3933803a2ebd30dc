"""Training that is killed, interrupted or out of disk space, and training in several processes."""

import errno
import resource
import signal
import subprocess
import sys
from itertools import chain, repeat
from unittest import mock

import pytest
from helpers import COMMAND, DATA, SMALL, read_directory, read_model_config, run_cli
from training_helpers import NO_KIWI

import gumun

PARSER_OPTIONS = [*SMALL, *NO_KIWI, "--epochs", 3]
WRITE_ERRORS = [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")]
# Runs the command, which kills itself when its nth file has been written but not yet renamed.
KILLING_SCRIPT = """
import os, signal, sys
from gumun import cli

remaining_count = int(sys.argv.pop(1))
original_fsync = os.fsync

def fsync(descriptor):
    global remaining_count
    remaining_count -= 1
    if remaining_count == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    original_fsync(descriptor)

os.fsync = fsync
cli.main()
"""


def run_process(*arguments, **options):
    process = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in process.stderr
    return process


def kill_at_file(file_number, *arguments):
    assert run_process(sys.executable, "-c", KILLING_SCRIPT, file_number, *arguments).returncode == -signal.SIGKILL


def fail_second_file(error):
    return mock.patch("os.fsync", side_effect=chain([None, error], repeat(None)))


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("command", ["ner train", "srl train", "pretrain lm", "pretrain vectors"])
def test_repeatedly_interrupted_training_writes_same_model(command, treebank, tmp_path):
    entities = DATA / "ner-format-2.jsonl"
    roles = DATA / "srl-format-2.jsonl"
    resume = ["--resume", "--device", "cpu"]
    options = {
        "ner train": [entities, "--dev", entities, "--preset", "char-attention", *SMALL, *resume],
        "srl train": [roles, "--dev", roles, "--init", DATA / "srl-format-2", *resume],
        "pretrain lm": [treebank, *SMALL, *resume],
        "pretrain vectors": [treebank],
    }[command]
    arguments = [*command.split(), *options, "--epochs", 3]
    run_cli(*arguments, "-o", tmp_path / "uninterrupted")
    arguments += ["-o", tmp_path / "resumed"]

    kill_at_file(2, *arguments)
    for error in WRITE_ERRORS:
        with fail_second_file(error):
            run_cli(*arguments, status=1)
        assert not (tmp_path / "resumed").exists()
    messages = run_cli(*arguments).stderr

    assert ("Resuming" in messages) == ("--resume" in options)
    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "uninterrupted")
    assert list_names(tmp_path) == ["resumed", "uninterrupted"]


def test_parser_training_that_fails_while_saving_resumes_to_same_model(treebank, tmp_path):
    arguments = ["train", treebank, "--resume", *PARSER_OPTIONS]
    run_cli(*arguments, "-o", tmp_path / "uninterrupted")
    arguments += ["-o", tmp_path / "resumed"]

    kill_at_file(2, *arguments)  # the second checkpoint
    messages = run_process(*COMMAND, *arguments, preexec_fn=limit_file_size).stderr
    assert "Resuming after epoch 1" in messages
    assert "resumed.checkpoint: File too large" in messages
    kill_at_file(4, *arguments)  # the model's second file
    assert not (tmp_path / "resumed").exists()

    assert "Resuming after epoch 3" in run_cli(*arguments).stderr
    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "uninterrupted")
    assert list_names(tmp_path) == ["resumed", "uninterrupted"]


def test_two_processes_train_one_model(treebank, tmp_path):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", 2, "--standalone", "--local-addr", "127.0.0.1"]
    options = [*PARSER_OPTIONS, "--epochs", 25, "--set", "training.batch_words=40", "--device", "cpu"]
    model_directory = tmp_path / "model"

    process = run_process(
        sys.executable, *launcher, "-m", "gumun", "train", treebank, "--dev", treebank, "-o", model_directory, *options
    )

    assert process.returncode == 0
    assert process.stderr.count("Wrote ") == 1
    assert list_names(tmp_path) == ["model"]
    las = gumun.evaluate(treebank, gumun.load(model_directory)(gumun.read(treebank)))["las"]
    assert las > 80
    assert las == pytest.approx(read_model_config(model_directory)["dev_scores"]["LAS"], abs=1.5)
