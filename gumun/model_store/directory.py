"""The files of a model directory. All are plain data; none is pickled."""

import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gumun.errors import GumunError
from gumun.io.atomic import StaleTempFiles, make_temp_path, open_output
from gumun.io.sources import hash_file

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
CARD = "README.md"
DATA_SUFFIXES = (".json", ".safetensors", ".txt", ".onnx")
EMBEDDING = "encoder.embedding.weight"  # int8 in the weights file, from which both backends read it


def list_model_files(model_directory: Path) -> list[Path]:
    """Return every file that can affect the model's predictions."""
    return sorted(path for path in model_directory.iterdir() if path.suffix in DATA_SUFFIXES)


def hash_weights(model_directory: Path) -> bytes:
    return bytes.fromhex(hash_file(model_directory / WEIGHTS))


def get_scale_name(embedding_name: str) -> str:
    """Return the name under which the weights file has the scale of an int8 embedding table."""
    return embedding_name.removesuffix("weight") + "scale"


@contextmanager
def translate_load_errors(model_directory: Path) -> Iterator[None]:
    """Raise one `GumunError` for whatever a library raises on a damaged file."""
    try:
        yield
    except (GumunError, ImportError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise GumunError(f"{model_directory}: the model is damaged ({cause}); copy or train it again") from error


def write_model_directory(
    model_directory: Path, files: Mapping[str, bytes], stale_names: Collection[str], verify: Callable[[Path], object]
) -> None:
    """Create or replace `model_directory` atomically. Its other files may be the user's, and are preserved.

    Args:
        model_directory: The destination.
        files: The content of each file, by name.
        stale_names: Files of a previous model that are removed, because they would be read as part of this one.
        verify: Called with the complete temporary directory. If it raises, the destination is unchanged.
    """
    model_directory = model_directory.resolve()
    temp_directory = make_temp_path(model_directory)
    backup_directory = make_temp_path(model_directory)

    def list_replaced_names(directory: str, _: list[str]) -> list[str]:
        return [*files, *stale_names] if Path(directory) == model_directory else []

    try:
        if model_directory.exists():
            shutil.copytree(model_directory, temp_directory, symlinks=True, ignore=list_replaced_names)
        for name, data in files.items():
            with open_output(temp_directory / name) as file:
                file.write(data)
        verify(temp_directory)
        if model_directory.exists():
            model_directory.rename(backup_directory)
        temp_directory.rename(model_directory)
    finally:
        if backup_directory.exists() and not model_directory.exists():
            backup_directory.rename(model_directory)
        shutil.rmtree(temp_directory, ignore_errors=True)
        shutil.rmtree(backup_directory, ignore_errors=True)
    StaleTempFiles().remove(model_directory)
