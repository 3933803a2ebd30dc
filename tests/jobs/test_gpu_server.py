"""Jobs with worker and server processes. The networks run on CPU tensors, and also on a GPU if there is one."""

import multiprocessing
import sys
from dataclasses import replace
from functools import partial

import gpu_servers
import pytest
from helpers import DATA, get_column, get_first_treebank, parse_conllu, run_cli
from job_helpers import ENTITY_MODEL, MALFORMED_RECORD, ROLE_MODEL, run_process, use_small_chunks

from gumun.document.layers import Layer
from gumun.formats.base import ReadOptions
from gumun.inference import gpu_detection
from gumun.io import byte_ranges
from gumun.io.sources import find_sources
from gumun.jobs import executors, gpu_executor, gpu_server
from gumun.jobs.device_selection import resolve_local_device
from gumun.jobs.runner import run_job
from gumun.jobs.spec import JobSpec
from gumun.jobs.worker import JobWorker
from gumun.pipeline.config import PipelineConfig

PARSER_MODEL = DATA / "model-format-2"
TRANSFORMER_MODEL = DATA / "model-format-2-pointer"
PARSE_OPTIONS = ["-m", PARSER_MODEL, "--morphology", "given", "--device", "cuda"]
ALL_MODELS = PipelineConfig(
    layers=frozenset({Layer.TREES, Layer.ENTITIES, Layer.FRAMES}),
    model=str(TRANSFORMER_MODEL),
    entity_model=str(ENTITY_MODEL),
    role_model=str(ROLE_MODEL),
    device="cuda",
)


@pytest.fixture
def simulate_gpus(monkeypatch):
    """A function that makes jobs start `gpu_count` servers with `load_backends`, and split their input finely."""

    def simulate(load_backends=None, gpu_count=1):
        monkeypatch.setattr(gpu_detection, "has_cuda_driver", lambda: True)
        monkeypatch.setattr(gpu_detection, "count_gpus", lambda: gpu_count)
        monkeypatch.setattr(gpu_executor, "load_gpu_backends", load_backends)

    monkeypatch.setattr(gpu_executor, "_MIN_BYTES_PER_GPU_WORKER", 1)
    monkeypatch.setattr(byte_ranges, "MIN_FILE_BYTES", 0)
    use_small_chunks(monkeypatch, 8000)
    yield simulate
    assert not multiprocessing.active_children()


def test_server_gives_same_output_as_backends_in_process(simulate_gpus, write_file, treebank, tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    text = "".join(f"{record}\n\n" for record in treebank.read_text("utf-8").split("\n\n")[:8])
    input_path = write_file(text + MALFORMED_RECORD + text)
    config = replace(ALL_MODELS, layers=frozenset({Layer.TREES, Layer.FRAMES}))
    spec = JobSpec(ReadOptions(), config, "conllup", Layer.FRAMES)

    def run(name):
        events = []
        run_job(spec, find_sources([input_path]), tmp_path / name, on_event=events.append, jobs=2)
        return (tmp_path / name).read_text("utf-8"), events

    with monkeypatch.context() as patch:
        backends = gpu_servers.load_on_cpu_tensors(config, 0)
        patch.setattr(gpu_detection, "has_cuda_driver", lambda: False)
        patch.setattr(executors, "JobWorker", partial(JobWorker, backends=backends))
        expected_output, expected_events = run("expected")
    simulate_gpus(gpu_servers.load_on_cpu_tensors)

    output, events = run("actual")

    assert output == expected_output
    assert events == expected_events
    assert [event.reject.line for event in events if hasattr(event, "reject")] == [text.count("\n") + 1]


def test_entity_tagger_on_cpu_tensors_finds_recorded_entities(simulate_gpus):
    arguments = ["ner", "tag", DATA / "ner-format-2.jsonl", "-m", ENTITY_MODEL, "--jobs", 2]
    expected_output = run_cli(*arguments, "--device", "cpu").stdout
    simulate_gpus(gpu_servers.load_on_cpu_tensors)

    assert run_cli(*arguments, "--device", "cuda").stdout == expected_output


@pytest.mark.skipif(not gpu_detection.count_gpus(), reason="there is no GPU")
def test_gpu_predicts_nearly_all_heads_as_cpu_does(treebank):
    def parse_heads(device):
        sentences = parse_conllu(run_cli("parse", treebank, "--device", device).stdout)
        return [head for sentence in sentences for head in get_column(sentence, "head")]

    matches = [gpu == cpu for gpu, cpu in zip(parse_heads("cuda"), parse_heads("cpu"), strict=True)]

    assert sum(matches) > 0.97 * len(matches)


def test_every_gpu_is_used_and_order_is_preserved(simulate_gpus, treebank):
    simulate_gpus(partial(gpu_servers.load_stub, predict=gpu_servers.predict_gpu_index), gpu_count=2)

    sentences = parse_conllu(run_cli("parse", treebank, *PARSE_OPTIONS, "--jobs", 3).stdout)

    labels = {label for sentence in sentences for label in get_column(sentence, "deprel")}
    assert labels == set(get_first_treebank(PARSER_MODEL)["labels"][:2])
    expected_sentences = parse_conllu(treebank.read_text("utf-8"))
    assert [sentence.metadata for sentence in sentences] == [sentence.metadata for sentence in expected_sentences]


@pytest.mark.parametrize(
    ("load_backends", "expected_message"),
    [
        (partial(gpu_servers.load_stub, predict=gpu_servers.kill_server), "the process that runs the GPU died"),
        (partial(gpu_servers.load_stub, predict=gpu_servers.kill_workers), "a worker process died"),
        (partial(gpu_servers.load_stub, predict=gpu_servers.raise_device_error), "device-side assert triggered)"),
        (gpu_servers.fail_to_load, "RuntimeError: all devices are busy"),
    ],
)
def test_failure_in_any_process_is_error(simulate_gpus, treebank, tmp_path, load_backends, expected_message):
    simulate_gpus(load_backends)

    result = run_cli("parse", treebank, *PARSE_OPTIONS, "--jobs", 2, "-o", tmp_path / "out.conllu", status=1)

    assert expected_message in result.stderr
    assert not (tmp_path / "out.conllu").exists()


def test_worker_and_device_selection_do_not_import_pytorch():
    script = f"""
import sys
from gumun.document.layers import Layer
from gumun.formats.base import ReadOptions
from gumun.jobs import device_selection, gpu_executor
from gumun.jobs.spec import JobSpec
from gumun.pipeline.config import PipelineConfig

models = {{name: value for name, value in {vars(replace(ALL_MODELS, layers=None))!r}.items() if "model" in name}}
config = PipelineConfig(frozenset({{Layer.TREES, Layer.ENTITIES, Layer.FRAMES}}), **models)
spec = device_selection.resolve_local_device(JobSpec(ReadOptions(), config), [], 2)
gpu_executor._connect_process_worker(device_selection.set_device(spec, "cuda"), [])
print(device_selection.needs_pytorch(config), "torch" in sys.modules)
"""

    assert run_process(sys.executable, "-c", script).stdout == "True False\n"


@pytest.mark.parametrize(
    ("model", "megabytes", "jobs", "gpu_count", "expected_device"),
    [
        (PARSER_MODEL, 1, 2, 1, "cpu"),
        (PARSER_MODEL, 300, 2, 1, "cuda"),
        (PARSER_MODEL, 300, 16, 1, "cpu"),
        (PARSER_MODEL, 3000, 16, 1, "cuda"),
        (PARSER_MODEL, 3000, 16, 0, "cpu"),
        (TRANSFORMER_MODEL, 1, 16, 1, "cuda"),
        (TRANSFORMER_MODEL, 1, 16, 0, "cpu"),
    ],
)
def test_auto_chooses_faster_device(simulate_gpus, treebank, model, megabytes, jobs, gpu_count, expected_device):
    simulate_gpus(gpu_server.load_gpu_backends, gpu_count)
    [source] = find_sources([treebank])
    source.size = megabytes * 10**6

    spec = resolve_local_device(JobSpec(ReadOptions(), PipelineConfig(model=str(model))), [source], jobs)

    assert spec.pipeline_config.device == expected_device
