import os
import signal
import subprocess
import time

import psutil
import pytest
from helpers import COMMAND, DATA, EXAMPLES, needs_kiwi, run_cli
from job_helpers import ENTITY_MODEL, read_tree, use_small_chunks, write_corpus_directory

from gumun.formats import reader, text
from gumun.io import byte_ranges
from gumun.io.concurrency import create_process_pool
from gumun.jobs import chunk_cache, executors
from gumun.jobs.chunk_cache import ChunkCache


@pytest.fixture
def small_chunks(monkeypatch):
    use_small_chunks(monkeypatch)


@pytest.fixture
def process_pools(monkeypatch):
    """The size of each process pool that a job starts, which it does for any amount of input."""
    pool_sizes = []

    def record_pool(jobs, initializer):
        pool_sizes.append(jobs)
        return create_process_pool(jobs, initializer)

    monkeypatch.setattr(reader, "MIN_BYTES_FOR_PROCESS_POOL", 0)
    monkeypatch.setattr(executors, "create_process_pool", record_pool)
    return pool_sizes


def start_cluster(worker_count, directory):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=directory,
        silence_logs=50,
    )


@pytest.mark.parametrize("options", [["--labels", "sejong"], ["--labels", "ud"], ["--to", "modu"]])
def test_convert_in_processes_gives_same_bytes(treebank, process_pools, options):
    arguments = ["convert", EXAMPLES, treebank, EXAMPLES, *options]

    assert run_cli(*arguments, "--jobs", 2).stdout == run_cli(*arguments, "--jobs", 1).stdout
    assert process_pools == [2]


@pytest.mark.parametrize(("morphology", "expected_pools"), [("given", [3]), pytest.param("kiwi", [], marks=needs_kiwi)])
def test_parse_uses_processes_unless_it_needs_kiwi(treebank, small_chunks, process_pools, morphology, expected_pools):
    arguments = ["parse", treebank, EXAMPLES, "-m", DATA / "model-format-2", "--morphology", morphology]

    assert run_cli(*arguments, "--jobs", 3).stdout == run_cli(*arguments, "--jobs", 1).stdout
    assert process_pools == expected_pools


@pytest.mark.parametrize(("jobs", "expected_pools"), [(2, []), (3, [3])])
def test_joint_model_parses_sections_of_text_in_parallel(write_file, process_pools, monkeypatch, jobs, expected_pools):
    arguments = ["parse", write_file("아침에 동생이 학교에서 읽은\n책을 찾았다. 비가 왔다.\n\n" * 100), "--offsets"]
    expected_output = run_cli(*arguments, "--jobs", 1).stdout
    monkeypatch.setattr(byte_ranges, "MIN_FILE_BYTES", 0)
    monkeypatch.setattr(text, "MAX_TEXT_CHUNK_CHARACTERS", 500)

    assert run_cli(*arguments, "--jobs", jobs).stdout == expected_output
    assert process_pools == expected_pools


@pytest.mark.parametrize(
    ("command", "option", "content"),
    [
        (["convert"], "--rules", "# no chains\n"),
        pytest.param(["parse", "--from", "lines"], "--user-dict", "창문을\n", marks=needs_kiwi),
    ],
)
def test_option_can_name_pipe(write_file, monkeypatch, command, option, content):
    input_path = EXAMPLES if option == "--rules" else write_file("아침에 창문을 열었다.\n")
    arguments = [*command, input_path, "--jobs", 2, option]
    expected_output = run_cli(*arguments, write_file(content)).stdout
    monkeypatch.setattr(reader, "MIN_BYTES_FOR_PROCESS_POOL", 0)
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, content.encode())
    os.close(write_descriptor)

    assert run_cli(*arguments, f"/dev/fd/{read_descriptor}").stdout == expected_output
    os.close(read_descriptor)


def test_dead_worker_process_is_error(write_file, tmp_path):
    output_path = tmp_path / "out.conllu"
    command = [*COMMAND, "convert", write_file(EXAMPLES.read_bytes() * 500), "-o", output_path, "--jobs", "2"]

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        workers = []
        while not workers and process.poll() is None:
            time.sleep(0.05)
            children = psutil.Process(process.pid).children()
            workers = [child for child in children if "spawn_main" in "".join(child.cmdline())]
        workers[0].kill()
        _, messages = process.communicate(timeout=60)

    assert "a worker process died" in messages
    assert process.returncode == 1
    assert not output_path.exists()


def test_cluster_gives_same_bytes_when_worker_is_killed(write_file, treebank, tmp_path, small_chunks, monkeypatch):
    corpus = write_corpus_directory(write_file, treebank)
    commands = [["parse"], ["ner", "tag", "-m", ENTITY_MODEL], ["convert", "--labels", "ud"]]
    for index, command in enumerate(commands):
        run_cli(*command, corpus, "-o", tmp_path / f"local{index}", status=3)
    stored_tasks = []

    with start_cluster(2, tmp_path) as cluster:

        def kill_worker_at_fourth_task(self, task, results):
            stored_tasks.append(task)
            if len(stored_tasks) == 4:
                os.kill(cluster.workers[0].pid, signal.SIGKILL)

        monkeypatch.setattr(chunk_cache, "MIN_SECONDS_BEFORE_CACHING", 0)
        monkeypatch.setattr(ChunkCache, "store_results", kill_worker_at_fourth_task)
        scheduler_options = ["--scheduler", cluster.scheduler_address]
        for index, command in enumerate(commands):
            run_cli(*command, corpus, "-o", tmp_path / f"cluster{index}", *scheduler_options, status=3)
            assert read_tree(tmp_path / f"cluster{index}") == read_tree(tmp_path / f"local{index}")
        assert len(stored_tasks) > 4
        assert "no such model" in run_cli("parse", corpus, "-m", tmp_path / "none", *scheduler_options, status=1).stderr


def test_missing_worker_and_lost_scheduler_are_reported(tmp_path):
    with start_cluster(0, tmp_path) as cluster:
        address = cluster.scheduler_address
        command = [*COMMAND, "convert", EXAMPLES, "--scheduler", address]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        first_message = process.stderr.readline()
    _, messages = process.communicate(timeout=60)

    assert "waiting for a worker" in first_message
    assert messages.splitlines() == [
        f"Error: lost the connection to the Dask scheduler at {address}; restart it, then run the job again to resume"
    ]
    assert process.returncode == 1
