import shutil

import pytest
from helpers import DATA, read_directory, run_cli

pytestmark = pytest.mark.parametrize(("group", "command"), [("ner", "tag"), ("srl", "label")])


def test_format_2_model_gives_recorded_output(group, command):
    expected_path = DATA / f"{group}-format-2.jsonl"

    output = run_cli(group, command, expected_path, "-m", DATA / f"{group}-format-2").stdout

    assert output == expected_path.read_text("utf-8")


def test_truncated_model_file_gives_one_line_error(group, command, tmp_path):
    model_directory = DATA / f"{group}-format-2"
    files = read_directory(model_directory)
    del files["README.md"]
    for name, content in files.items():
        damaged_directory = shutil.copytree(model_directory, tmp_path / name)
        (damaged_directory / name).write_bytes(content[:40])

        result = run_cli(group, command, DATA / f"{group}-format-2.jsonl", "-m", damaged_directory, status=1)

        (line,) = result.stderr.splitlines()
        assert "the model is damaged" in line
