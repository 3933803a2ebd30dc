"""From a model's name to its directory: a local path, a bundled model or a Hugging Face repository."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from gumun.errors import GumunError
from gumun.model_store.directory import CARD, CONFIG, DATA_SUFFIXES, WEIGHTS

BUNDLED_DIRECTORY = Path(__file__).parents[1] / "models"
_REPOSITORY_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class ModelReference(NamedTuple):
    """A model that training reads. `name` is for the model card, so it omits a local path's parents."""

    name: str
    directory: Path

    @classmethod
    def resolve(cls, name: str | Path) -> ModelReference:
        directory = find_model(name)
        return cls(directory.resolve().name if directory == Path(name) else str(name), directory)


def list_bundled_models() -> list[Path]:
    return sorted(config_path.parent for config_path in BUNDLED_DIRECTORY.glob(f"*/{CONFIG}"))


def find_model(name: str | Path | None, default: str = "") -> Path:
    """Return the directory of a model. A repository is downloaded into the Hugging Face cache once.

    Args:
        name: A directory, the name of a bundled model, or a repository as `owner/name`.
        default: The bundled model that `name=None` selects.

    Raises:
        GumunError: If there is no such model, or if one of its files links to a file outside it.
    """
    if name is None:
        return BUNDLED_DIRECTORY / default
    path = Path(name)
    bundled_models = {directory.name: directory for directory in list_bundled_models()}
    if str(name) in bundled_models and not (path / WEIGHTS).exists():  # a directory of Korean text may be named ko
        return bundled_models[str(name)]
    if path.is_dir():
        _check_links(path)
        return path
    if not _REPOSITORY_ID.fullmatch(str(name)) or Path(path.parts[0]).exists():
        raise GumunError(
            f"{name}: no such model directory; `gumun info` lists the bundled models, and `gumun train` creates one"
        )
    from huggingface_hub import snapshot_download

    patterns = [CARD, *(f"*{suffix}" for suffix in DATA_SUFFIXES)]
    try:
        return Path(snapshot_download(str(name), allow_patterns=patterns))
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        raise GumunError(
            f"{name}: no such directory, and no such model could be fetched from Hugging Face ({type(error).__name__})"
        ) from error


def _check_links(model_directory: Path) -> None:
    """Refuse a link with which an untrusted model could display a local file, or copy it into a new model."""
    if not (model_directory / CONFIG).exists():
        return
    for path in model_directory.iterdir():
        is_read = path.suffix in DATA_SUFFIXES or path.name == CARD
        if is_read and not (path.is_file() and _is_model_file(path.resolve(), model_directory.resolve())):
            raise GumunError(
                f"{path}: a model's files must be in its own directory; copy it with `cp -rL` if you trust it"
            )


def _is_model_file(target: Path, model_directory: Path) -> bool:
    """Return whether the resolved `target` is in the model directory or in a blob store of its Hugging Face cache."""
    if target.parent == model_directory:
        return True
    if model_directory.parent.name != "snapshots":
        return False
    # CACHE/REPOSITORY/snapshots/REVISION/FILE links to CACHE/REPOSITORY/blobs/ETAG, and since huggingface_hub 2, that
    # can link to CACHE/blobs/PREFIX/HASH.
    repository_directory = model_directory.parents[1]
    if target.parent == repository_directory / "blobs":
        return True
    is_cache_entry = repository_directory.name.startswith("models--")
    return is_cache_entry and target.parent.parent == repository_directory.with_name("blobs")
