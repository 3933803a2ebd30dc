import pytest
from helpers import parse_conllu, run_cli


@pytest.fixture
def convert_text(write_file):
    """A function that runs `gumun convert` on its first argument, as the file `a.txt`, and parses the output."""
    return lambda content, *options: parse_conllu(run_cli("convert", write_file(content, "a.txt"), *options).stdout)
