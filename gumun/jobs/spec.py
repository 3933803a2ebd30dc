"""The description of a job, which is sent to worker processes and to other machines."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gumun import __version__
from gumun.document.layers import Layer
from gumun.formats.base import ReadOptions
from gumun.io.sources import find_sources, hash_file

if TYPE_CHECKING:
    from gumun.pipeline.config import PipelineConfig

# The fields that name files. A fingerprint has the content of those files instead of their location.
_PATH_FIELDS = {"model", "entity_model", "role_model", "user_dictionary", "rules", "word_paths"}


@dataclass(frozen=True)
class JobSpec:
    """What a job does to each chunk: read it, annotate it and serialize it.

    Attributes:
        pipeline_config: The annotation to add, or None for a conversion.
        output_format: The name of the output format, or None to derive it from the input format.
        layer: The layer that is written.
    """

    read_options: ReadOptions
    pipeline_config: PipelineConfig | None = None
    output_format: str | None = None
    layer: Layer = Layer.TREES

    @property
    def kind(self) -> str:
        """The name of the operation. A job never replaces the outputs of another kind of job."""
        return f"annotate {self.layer}" if self.pipeline_config else f"convert {self.layer}"

    def list_files(self) -> dict[str, list[Path]]:
        """Return the files that the job reads besides its inputs, by the parameter that names them."""
        files = dict(self.pipeline_config.list_files()) if self.pipeline_config else {}
        conversion = self.read_options.conversion
        if conversion and conversion.rules.path:
            files["rules"] = [Path(conversion.rules.path)]
        if self.read_options.word_paths:
            files["words"] = [Path(source.path) for source in find_sources(self.read_options.word_paths)]
        return files

    def compute_fingerprint(self) -> str:
        """Return a digest of everything but the input that determines the output. It is equal on all machines."""
        file_digests = {name: list(map(hash_file, paths)) for name, paths in self.list_files().items()}
        return hashlib.sha256(ascii([__version__, _describe_value(self), file_digests]).encode()).hexdigest()


def _describe_value(value: object) -> object:
    """Return `value` without paths, and with sets in a fixed order."""
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.name not in _PATH_FIELDS]
        return {name: _describe_value(getattr(value, name)) for name in names}
    return sorted(value) if isinstance(value, frozenset) else value
