"""Checks that keep an output from destroying an input."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gumun.errors import UsageError
from gumun.io.atomic import is_stream, make_hidden_path, open_output
from gumun.io.sources import STDIN, find_sources, hash_file


def is_same_file(output_path: str | Path, input_path: str | Path) -> bool:
    """Return whether both exist and are one file. An `input_path` of `-` is whatever standard input reads."""
    with suppress(OSError):
        input_status = os.fstat(0) if str(input_path) == STDIN else Path(input_path).stat()
        return os.path.samestat(Path(output_path).stat(), input_status)
    return False


def create_overwrite_error(path: str | Path, problem: str, parameter: str, force: bool | None) -> UsageError:
    """Return the error for an output that must not be replaced. `force` is None if the caller has no such option."""
    remedy = f"choose another path for `{parameter}`"
    if force is not None:
        remedy += ", or pass `force=True` to replace it"
    return UsageError(f"{path} {problem}; {remedy}")


@contextmanager
def guard_output(
    path: str | Path | None, input_paths: Iterable[str | Path], parameter: str = "output", force: bool | None = None
) -> Iterator[None]:
    """Check that writing `path` destroys no input. The block must write and close the file.

    A file inside an input directory may be replaced only if it is an unedited output for the same inputs. A hidden
    file beside it records its digest.

    Args:
        input_paths: The files and directories that the caller reads, as the user named them.
        parameter: The name of the parameter whose value is `path`.
        force: Whether to replace the file in any case, or None if the caller has no such option.

    Raises:
        UsageError: `path` is one of the inputs, or another file inside an input directory.
    """
    if path is None or is_stream(path):
        yield
        return
    input_paths = list(input_paths)
    if not force and Path(path).exists() and any(is_same_file(path, input_path) for input_path in input_paths):
        raise create_overwrite_error(path, "is also an input", parameter, force)

    target_path = Path(path).resolve()
    parents = {*target_path.parents, *Path(os.path.abspath(path)).parents}  # noqa: PTH100
    input_directories = [Path(input_path).resolve() for input_path in input_paths if Path(input_path).is_dir()]
    containing_directories = [
        directory for directory in input_directories if any(parent.resolve() == directory for parent in parents)
    ]
    if not containing_directories:
        # An input directory may have a link to the file.
        linked_sources = find_sources(input_directories) if target_path.exists() and not force else []
        if any(is_same_file(path, source.path) for source in linked_sources):
            raise create_overwrite_error(path, "is also an input", parameter, force)
        yield
        return

    def create_record() -> bytes:
        inputs = [os.path.relpath(directory, target_path.parent) for directory in input_directories]
        return json.dumps({"parameter": parameter, "inputs": inputs, "sha256": hash_file(target_path)}).encode()

    record_path = make_hidden_path(target_path, "json")
    has_content = target_path.exists() and target_path.stat().st_size > 0
    if has_content and not force and not (record_path.exists() and record_path.read_bytes() == create_record()):
        problem = "is inside an input directory, and is not this job's unedited output"
        raise create_overwrite_error(path, problem, parameter, force)
    yield
    with open_output(record_path) as stream:
        stream.write(create_record())
