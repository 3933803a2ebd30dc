"""What a pipeline pickles as: its options and a digest of its files, but not its weights."""

from __future__ import annotations

import hashlib
import os
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gumun import __version__
from gumun.document.layers import Layer
from gumun.errors import GumunError
from gumun.io.sources import hash_file
from gumun.model_store.directory import WEIGHTS
from gumun.pipeline.config import PipelineConfig

if TYPE_CHECKING:
    from gumun.pipeline.pipeline import Pipeline

type PipelineReference = tuple[tuple[tuple[str, Any], ...], int | None, str]

_MAX_CACHED_PIPELINES = 4


def resolve_paths(config: PipelineConfig) -> PipelineConfig:
    """Return `config` with absolute paths, which stay valid in a process that has another working directory."""
    models = {name: getattr(config, name) for name in ("model", "entity_model", "role_model")}
    paths = {name: path for name, path in models.items() if path and Path(path, WEIGHTS).exists()}
    if config.user_dictionary:
        paths["user_dictionary"] = config.user_dictionary
    changes: dict[str, Any] = {name: str(Path(path).absolute()) for name, path in paths.items()}
    return replace(config, **changes)


def _compute_digest(config: PipelineConfig) -> str:
    file_digests = {name: list(map(hash_file, paths)) for name, paths in config.list_files().items()}
    return hashlib.sha256(ascii([__version__, file_digests]).encode()).hexdigest()


def create_reference(config: PipelineConfig, jobs: int | None) -> PipelineReference:
    """Return the arguments of `load_reference`. They pickle to the same bytes in every process."""
    options = asdict(config) | {"layers": tuple(sorted(map(str, config.layers)))}
    return tuple(options.items()), jobs, _compute_digest(config)


def load_reference(options: tuple[tuple[str, Any], ...], jobs: int | None, digest: str) -> Pipeline:
    """Return the pipeline that was pickled. A process loads it once, however many tasks refer to it.

    Raises:
        GumunError: Its files or gumun's version have changed since it was pickled.
    """
    return _load_in_process(options, jobs, digest, os.getpid())  # threads do not survive a fork


@lru_cache(maxsize=_MAX_CACHED_PIPELINES)
def _load_in_process(options: tuple[tuple[str, Any], ...], jobs: int | None, digest: str, process_id: int) -> Pipeline:
    from gumun.pipeline.pipeline import Pipeline

    fields = dict(options)
    fields["layers"] = frozenset(map(Layer, fields["layers"]))
    config = PipelineConfig(**fields)
    if _compute_digest(config) != digest:
        raise GumunError("the pipeline was pickled with other model files or another version of gumun; load it again")
    return Pipeline.load(config, jobs)
