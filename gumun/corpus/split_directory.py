"""The directory of a split: its partition files, and a manifest that records their digests."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gumun.errors import GumunError
from gumun.io.atomic import AtomicFileGroup, lock_path
from gumun.io.sources import STDIN, hash_file

PARTITIONS = ("train", "dev", "test")
MANIFEST = "split.json"

type Manifest = dict[str, Any]


def list_split_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that have the name of a split's output."""
    patterns = [MANIFEST, *(f"{parent}{name}.conllu" for name in PARTITIONS for parent in ("", "fold-*/"))]
    return [path for pattern in patterns for path in directory.glob(pattern)]


def write_split(directory: Path, files: Mapping[str, Sequence[bytes]], manifest: Manifest, force: bool) -> None:
    """Replace the split in `directory` with `files` and `manifest`, to which their digests are added.

    Raises:
        GumunError: Without `force`, a file would be lost that is not an unedited output for the same inputs.
    """
    manifest["outputs"] = {name: _hash_records(records) for name, records in files.items()}
    directory.mkdir(parents=True, exist_ok=True)
    with lock_path(directory):
        previous_manifest = _read_manifest(directory)
        paths_by_name = {path.relative_to(directory).as_posix(): path for path in list_split_files(directory)}
        previous_names = previous_manifest["sentences"] if previous_manifest else {}
        stale_names = [name for name in previous_names if name in paths_by_name and name not in files]
        if not force:
            affected_names = [name for name in [*files, *stale_names, MANIFEST] if name in paths_by_name]
            _check_replaceable(directory, affected_names, manifest, previous_manifest)

        # A new partition beside the others of an earlier split would have sentences in common with them.
        with AtomicFileGroup() as file_group:
            for name, records in files.items():
                with file_group.open(directory / name) as stream:
                    stream.writelines(records)
            with file_group.open(directory / MANIFEST) as stream:
                stream.write(json.dumps(manifest, indent=2, default=str).encode() + b"\n")
        for name in stale_names:
            path = paths_by_name[name]
            path.unlink()
            if path.parent != directory and not any(path.parent.iterdir()):
                path.parent.rmdir()


def _hash_records(records: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for record in records:
        digest.update(record)
    return digest.hexdigest()


def _read_manifest(directory: Path) -> Manifest | None:
    """Return the manifest in `directory`, or None unless gumun has written one."""
    with suppress(FileNotFoundError, ValueError):
        match json.loads((directory / MANIFEST).read_bytes()):
            case {"gumun": str(), "inputs": list(), "sentences": dict()} as manifest:
                return manifest
    return None


def _has_same_inputs(manifest: Manifest, previous_manifest: Manifest) -> bool:
    """Return whether the two splits have an input in common, by path or by content."""

    def collect_identities(inputs: list[dict[str, str]]) -> set[str | Path]:
        paths = {Path(entry["path"]).resolve() for entry in inputs if entry["path"] not in (STDIN, "<stdin>")}
        return {*filter(Path.is_file, paths), *(entry["sha256"] for entry in inputs)}

    return not collect_identities(manifest["inputs"]).isdisjoint(collect_identities(previous_manifest["inputs"]))


def _check_replaceable(
    directory: Path, names: Iterable[str], manifest: Manifest, previous_manifest: Manifest | None
) -> None:
    previous_digests = {}
    if previous_manifest and _has_same_inputs(manifest, previous_manifest):
        previous_digests = previous_manifest.get("outputs", {})
    for name in names:
        if name == MANIFEST:
            is_replaceable = previous_manifest is not None
        else:
            is_replaceable = hash_file(directory / name) in (previous_digests.get(name), manifest["outputs"].get(name))
        if not is_replaceable:
            raise GumunError(
                f"{directory / name} is not an unedited output of a split of this input; "
                "choose another directory, or pass `force=True` to replace it"
            )
