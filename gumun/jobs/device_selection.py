"""Resolving `device="auto"` before a job starts, so that one device produces all of its output."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gumun.document.layers import Layer
from gumun.formats.detection import preview_format
from gumun.formats.registry import PLAIN_TEXT_FORMATS
from gumun.inference import gpu_detection
from gumun.io.sources import COMPRESSION_SUFFIXES, Source
from gumun.jobs.spec import JobSpec
from gumun.pipeline.config import PipelineConfig
from gumun.pipeline.registry import select_components

# The time until a GPU returns its first result, most of which is the import of PyTorch.
_GPU_START_SECONDS = 5.0
# Words a second on one core, for a model with an ONNX graph.
_CPU_WORD_RATES = {Layer.TREES: 100_000, Layer.ENTITIES: 35_000}
_CPU_TEXT_WORD_RATE = 45_000  # the limit for plain text, whose morphology must be predicted too
# With a GPU, the same cores only read and write, which takes this fraction of the time.
_HOST_TIME_FRACTION = 0.4
_BYTES_PER_TEXT_WORD = 10
_BYTES_PER_CORPUS_WORD = 70
_COMPRESSION_RATIO = 4


def set_device(spec: JobSpec, device: str) -> JobSpec:
    assert spec.pipeline_config
    return replace(spec, pipeline_config=replace(spec.pipeline_config, device=device))


def needs_pytorch(config: PipelineConfig) -> bool:
    """Return whether a model has no ONNX graph. Such a model is faster on a GPU for any input."""
    return not all(entry.has_graph(config) for entry in select_components(config))


def resolve_local_device(spec: JobSpec, sources: Sequence[Source], jobs: int) -> JobSpec:
    """Return `spec` with `cpu` or `cuda` in place of `auto`, whichever would finish first on `jobs` cores."""
    config = spec.pipeline_config
    if config is None or config.device != "auto":
        return spec
    prefers_gpu = gpu_detection.has_cuda_driver() and (
        needs_pytorch(config)
        or _estimate_cpu_seconds(spec, config, sources) / jobs * (1 - _HOST_TIME_FRACTION) > _GPU_START_SECONDS
    )
    return set_device(spec, "cuda" if prefers_gpu and gpu_detection.count_gpus() else "cpu")


def uses_gpu_servers(spec: JobSpec) -> bool:
    """Return whether `spec` has networks for a GPU. Without a driver, loading one in this process reports the error."""
    config = spec.pipeline_config
    return bool(config and config.device == "cuda" and select_components(config) and gpu_detection.has_cuda_driver())


def _estimate_cpu_seconds(spec: JobSpec, config: PipelineConfig, sources: Sequence[Source]) -> float:
    """Return the time that one core would take. Pipes are ignored, and the largest file decides the format."""
    files = [source for source in sources if source.is_file]
    if not files:
        return 0
    sizes = [
        (source.size or 0) * (_COMPRESSION_RATIO if Path(source.path).suffix in COMPRESSION_SUFFIXES else 1)
        for source in files
    ]
    is_text = preview_format(files[sizes.index(max(sizes))], spec.read_options) in PLAIN_TEXT_FORMATS
    word_count = sum(sizes) / (_BYTES_PER_TEXT_WORD if is_text else _BYTES_PER_CORPUS_WORD)
    rates = [_CPU_WORD_RATES[entry.layer] for entry in select_components(config)]
    return sum(word_count / (min(rate, _CPU_TEXT_WORD_RATE) if is_text else rate) for rate in rates)
