import io
import shutil
import subprocess
import sys

import pytest
from helpers import DATA, EXAMPLES, get_column, parse_conllu, run_cli, run_evaluate
from udtools import Validator

from gumun.model_store.resolution import list_bundled_models

GOLDEN = DATA / "golden"
GOLDEN_NAMES = {
    "parse -m ko": "ko.conllu",
    "parse -m ko-ud": "ko-ud.conllu",
    "parse -m ko-gsd": "ko-gsd.conllu",
    "ner tag -m ko-ner": "ko-ner.jsonl",
}
SENTENCE = "어제 산 책을 동생이 읽고 있다.\n"


def assert_valid_at_level_2(path):
    report = io.StringIO()
    state = Validator(lang="ko", level=2, output=report).validate_files([str(path)])
    assert state.passed(), report.getvalue()


@pytest.mark.parametrize(("command", "golden_name"), GOLDEN_NAMES.items())
def test_output_matches_golden_file(command, golden_name):
    result = run_cli(*command.split(), GOLDEN / "examples.txt", "--device", "cpu")

    assert result.stdout_bytes == (GOLDEN / golden_name).read_bytes()


@pytest.mark.parametrize("command", GOLDEN_NAMES)
def test_bundled_model_imports_neither_kiwi_nor_pytorch(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "gumun", *command.split(), "--device", "cpu"]

    process = subprocess.run(arguments, input=SENTENCE, capture_output=True, encoding="utf-8", check=True)

    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "numpy" in modules
    assert modules.isdisjoint({"kiwipiepy", "torch"})


def test_ko_tags_derived_adverbs(write_file):
    (sentence,) = parse_conllu(run_cli("parse", write_file("조용히 앉아서 자세히 듣고 열심히 적었다.\n")).stdout)

    assert get_column(sentence, "xpos")[::2] == ["MAG", "MAG", "MAG"]


def test_default_model_parses_text_offline(write_file, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a network connection was attempted"))

    (sentence,) = parse_conllu(run_cli("parse", write_file(SENTENCE)).stdout)

    assert get_column(sentence, "head") == [2, 3, 5, 5, 6, 0]
    assert get_column(sentence, "deprel")[1:] == ["VP_MOD", "NP_OBJ", "NP_SBJ", "VP", "VP"]


def test_ko_is_accurate_on_unseen_example_treebank(write_file):
    gold_path = write_file(run_cli("convert", EXAMPLES, "--heads", "rightmost").stdout)

    assert run_evaluate(gold_path, write_file(run_cli("parse", gold_path).stdout))["uas"] > 90


@pytest.mark.parametrize(("name", "relative_clause_label"), [("ko-ud", "acl"), ("ko-gsd", "acl:relcl")])
def test_ud_output_passes_official_validator(name, relative_clause_label, write_file):
    unusual_text = '# 제목 😀\n  https://example.org/a?b=1 을 보라!!\t"정말(?)" …\n_\n2020. 3. 5. 3.5배\n'
    text = SENTENCE + run_cli("convert", EXAMPLES, "--to", "text").stdout + unusual_text

    output = run_cli("parse", write_file(text), "-m", name, "--confidence").stdout

    assert_valid_at_level_2(write_file(output))
    assert get_column(parse_conllu(output)[0], "deprel")[1:3] == [relative_clause_label, "obj"]


def test_valid_input_with_empty_nodes_gives_valid_output(write_file):
    input_path = write_file(
        "# sent_id = 1\n# text = 나는 밥을 먹었다\n"
        "1\t나는\t나+는\tPRON\tNP+JX\t_\t3\tnsubj\t1.1:nsubj\t_\n"
        "1.1\t하고\t하+고\tVERB\tVV+EC\t_\t_\t_\t3:advcl\t_\n"
        "2\t밥을\t밥+을\tNOUN\tNNG+JKO\t_\t3\tobj\t3:obj\t_\n"
        "3\t먹었다\t먹+었+다\tVERB\tVV+EP+EF\t_\t0\troot\t0:root\t_\n\n"
    )
    assert_valid_at_level_2(input_path)

    output = run_cli("parse", input_path, "-m", "ko-ud").stdout

    assert_valid_at_level_2(write_file(output))
    assert get_column(parse_conllu(output)[0], "form") == ["나는", "밥을", "먹었다"]


def test_local_directory_shadows_bundled_name_only_if_it_is_named_model(model, treebank, tmp_path, monkeypatch):
    def run_parse(*options):
        return run_cli("parse", treebank, "--confidence", *options).stdout

    bundled_output = run_parse()
    local_output = run_parse("-m", model)
    assert bundled_output != local_output
    monkeypatch.chdir(tmp_path)

    (tmp_path / "ko").mkdir()
    assert run_parse("-m", "ko") == bundled_output

    shutil.copytree(model, tmp_path / "ko", dirs_exist_ok=True)
    assert run_parse("-m", "ko") == local_output
    assert run_parse() == bundled_output


def test_info_lists_bundled_models():
    names = [line.partition(":")[0] for line in run_cli("info").stdout.splitlines()]

    assert names == ["ko", "ko-gsd", "ko-ner", "ko-ud"]


@pytest.mark.parametrize("model_directory", list_bundled_models(), ids=lambda directory: directory.name)
def test_bundled_model_has_card(model_directory):
    card = run_cli("info", model_directory.name).stdout

    for expected_text in ("## Data", "## Scores", "## Weaknesses", "CC BY-SA 4.0"):
        assert expected_text in card


def test_bundled_models_are_within_size_limit():
    assert sum(path.stat().st_size for directory in list_bundled_models() for path in directory.iterdir()) <= 42e6


def test_info_removes_control_characters_from_card(model, tmp_path):
    model_directory = shutil.copytree(model, tmp_path / "model")
    (model_directory / "README.md").write_text("a\x1b]0;title\x07\x9b2J\n", "utf-8")

    assert run_cli("info", model_directory).stdout == "a]0;title2J\n"
