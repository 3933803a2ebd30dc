"""Finding a model in a Hugging Face cache."""

import hashlib
from unittest import mock

import pytest
from helpers import DATA, QUICK, read_model_config, run_cli

from gumun.errors import GumunError
from gumun.model_store.resolution import find_model


def create_snapshot(cache_directory, model_directory):
    """Lay a model out as huggingface_hub 2 caches it: each file links to a blob, which links to the shared store."""
    repository_directory = cache_directory / "models--owner--name"
    snapshot_directory = repository_directory / "snapshots" / "revision"
    for path in model_directory.iterdir():
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        shared_blob = cache_directory / "blobs" / digest[:2] / digest
        repository_blob = repository_directory / "blobs" / digest
        for directory in (snapshot_directory, shared_blob.parent, repository_blob.parent):
            directory.mkdir(parents=True, exist_ok=True)
        shared_blob.write_bytes(path.read_bytes())
        repository_blob.symlink_to(f"../../blobs/{digest[:2]}/{digest}")
        (snapshot_directory / path.name).symlink_to(f"../../blobs/{digest}")
    return snapshot_directory


@pytest.fixture
def snapshot_directory(tmp_path):
    return create_snapshot(tmp_path / "cache", DATA / "model-format-1")


def test_teacher_is_loaded_from_shared_blob_store(snapshot_directory, treebank, tmp_path):
    options = ["--teacher", "owner/name", "--unlabelled", treebank, *QUICK]

    with mock.patch("huggingface_hub.snapshot_download", return_value=str(snapshot_directory)) as download:
        run_cli("train", treebank, "-o", tmp_path / "student", *options)

    assert download.call_args.args == ("owner/name",)
    assert read_model_config(tmp_path / "student")["teacher"] == "owner/name"


def test_snapshot_is_accepted_by_path(snapshot_directory):
    assert find_model(snapshot_directory) == snapshot_directory


@pytest.mark.parametrize("target", ["private.txt", "cache/token", "cache/models--other--name/blobs/digest"])
def test_snapshot_cannot_link_outside_blob_stores(snapshot_directory, write_file, target):
    (snapshot_directory / "README.md").unlink()
    (snapshot_directory / "README.md").symlink_to(write_file("private", target))

    with pytest.raises(GumunError, match="must be in its own directory"):
        find_model(snapshot_directory)
