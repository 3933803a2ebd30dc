"""The `config.json` of a model."""

from pathlib import Path

import msgspec

from gumun.errors import GumunError
from gumun.model_store.config import LanguageModelSettings, Settings
from gumun.model_store.directory import CONFIG, translate_load_errors
from gumun.model_store.migrations import migrate_config

FORMAT_VERSION = 3
LANGUAGE_MODEL_TASK = "language model"


class ModelHeader(msgspec.Struct, frozen=True):
    """The first fields of every model's `config.json`."""

    format_version: int
    task: str


class ModelManifest(ModelHeader, frozen=True):
    """The fields that parsers and taggers share. A subclass narrows `settings` to its task's struct."""

    gumun_version: str
    preset: str
    settings: Settings


class LanguageModelConfig(ModelHeader, frozen=True):
    gumun_version: str
    settings: LanguageModelSettings
    words: int
    dev_scores: dict[str, float]


def read_config[T](model_directory: Path, config_type: type[T], expected_task: str | None = None) -> T:
    """Return the `config.json` of a model of any release as `config_type`.

    Raises:
        GumunError: If the file is missing or damaged, is from a newer release, or has a task other than
            `expected_task`.
    """
    if not (model_directory / CONFIG).is_file():
        raise GumunError(f"{model_directory}: not a gumun model, as it has no {CONFIG}")
    with translate_load_errors(model_directory):
        data = (model_directory / CONFIG).read_bytes()
        header = msgspec.json.decode(data, type=ModelHeader)
        if header.format_version > FORMAT_VERSION:
            raise GumunError(
                f"{model_directory}: the model is from a newer gumun (format {header.format_version}); "
                "upgrade to use it"
            )
        if expected_task not in (None, header.task):
            raise GumunError(
                f"{model_directory}: expected a model with task={expected_task!r}, got task={header.task!r}"
            )
        return msgspec.convert(migrate_config(msgspec.json.decode(data)), config_type)


def encode_config(config: ModelHeader) -> bytes:
    return msgspec.json.format(msgspec.json.encode(config)) + b"\n"
