from itertools import count

import pytest
from helpers import EXAMPLES, SMALL, run_cli
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture
def write_file(tmp_path):
    """A function that writes its argument to a new file and returns the path."""
    numbers = count(1)

    def write(content, name=None):
        path = tmp_path / (name or f"input{next(numbers)}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    path = tmp_path_factory.mktemp("treebank") / "treebank.conllu"
    run_cli("convert", EXAMPLES, "-o", path)
    return path


@pytest.fixture(scope="session")
def model(tmp_path_factory, treebank):
    path = tmp_path_factory.mktemp("models") / "model"
    run_cli("train", treebank, "--dev", treebank, "-o", path, "--epochs", 60, *SMALL)
    return path
