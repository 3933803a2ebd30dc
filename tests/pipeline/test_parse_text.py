"""Parsing plain text."""

import random
import re
import shutil
import subprocess
import unicodedata

import pytest
from helpers import COMMAND, FAULTS, get_column, is_tree, needs_kiwi, parse_conllu, run_cli

import gumun

pytestmark = needs_kiwi


@pytest.fixture(scope="module")
def splitting_model(model, tmp_path_factory):
    """The same network, configured as if punctuation marks were separate tokens in its treebank."""
    config_path = shutil.copytree(model, tmp_path_factory.mktemp("splitting") / "model") / "config.json"
    config_path.write_text(config_path.read_text("utf-8").replace('"eojeol"', '"split"'), "utf-8")
    return config_path.parent


def read_spaces(misc, key, default):
    match = re.search(rf"{key}=([^|]*)", misc)
    return match[1].replace(r"\s", " ").encode().decode("unicode_escape") if match else default


def rebuild_text(conllu):
    rows = [line.split("\t") for line in conllu.split("\n") if line[:1].isdigit()]
    segments = []
    for _, form, lemma, upos, *_, misc in rows:
        assert form
        assert lemma
        assert upos != "_"
        default_space = "" if "SpaceAfter=No" in misc else " "
        segments += [read_spaces(misc, "SpacesBefore", ""), form, read_spaces(misc, "SpacesAfter", default_space)]
    return "".join(segments)


def test_text_is_detected_split_and_analyzed(model, write_file):
    input_path = write_file("일이 잘 됐다. 물을 줘.\n끝\n", "a.txt")

    first, second, third = parse_conllu(run_cli("parse", input_path, "-m", model).stdout)

    assert first.metadata == {"sent_id": "a-1", "text": "일이 잘 됐다."}
    assert [first[2][key] for key in ("form", "lemma", "upos", "xpos")] == [
        "됐다.",
        "되+었+다+.",
        "VERB",
        "VV+EP+EF+SF",
    ]
    assert get_column(second, "form") == ["물을", "줘."]
    assert get_column(second, "head") == [2, 0]
    assert third.metadata == {"sent_id": "a-3", "text": "끝"}


def test_lines_format_is_one_sentence_per_line_with_model_tokenization(splitting_model, write_file):
    input_path = write_file("3.5배(약)가 됐다. 줘.\n")

    (sentence,) = parse_conllu(run_cli("parse", input_path, "-m", splitting_model, "--from", "lines").stdout)

    assert get_column(sentence, "form") == ["3.5배", "(", "약", ")", "가", "됐다", ".", "줘", "."]
    assert get_column(sentence, "lemma")[5:7] == ["되+었+다", "."]


@pytest.mark.parametrize("model_fixture", ["model", "splitting_model"])
def test_output_reproduces_input_text_exactly(request, write_file, model_fixture):
    fragments = ["됐다", "줘", "갔습니다", ".", "?!", "(", ")", '"', "…", "😀", "👨‍🎨", "https://example.org/a?b=1"]
    fragments += ["#", "_", "+", "2020. 3. 5.", "\uf90a", unicodedata.normalize("NFD", "한글이다.é"), "\u0301"]
    fragments += ["\u200b", "|", "\\", "1", *[" "] * 9]
    fragments += ["\n", "\n\n", "\n# ", "  ", "\t", "\xa0", "\u3000", "\u2028", "\x85"]
    text = "# 제목\n" + "".join(random.Random(4).choices(fragments, k=6000)) + "끝"

    output = run_cli("parse", write_file(text), "-m", request.getfixturevalue(model_fixture), "--from", "text").stdout

    assert rebuild_text(output) == text
    for record in output.split("\n\n")[:-1]:
        assert is_tree([int(line.split("\t")[6]) for line in record.split("\n")[2:]])


def test_long_line_is_split_into_its_sentences(model, write_file):
    text = "동생이 책을 읽었다. " * 2500 + "\n"

    output = run_cli("parse", write_file(text), "-m", model).stdout

    assert output.count("# text = 동생이 책을 읽었다.\n") == 2500
    assert rebuild_text(output) == text


@pytest.mark.parametrize(
    "text", ["# 제목뿐이다\n", "(NASA 제공) 달이 떴다.\n", "1\t첫째 항목이다.\n", "; 쉼표 같다\n", "[속보] 비가 온다\n"]
)
def test_text_that_resembles_corpus_is_parsed_as_text(model, write_file, text):
    assert rebuild_text(run_cli("parse", write_file(text), "-m", model).stdout) == text


@pytest.mark.parametrize(
    ("text", "status"), [('{"rows": []}', 1), ("1 책 책 NOUN NNG _ 0 root _ _\n", 3), ("1\t책을\n2\t읽다\n", 3)]
)
def test_unreadable_corpus_is_not_parsed_as_text(model, write_file, text, status):
    assert run_cli("parse", write_file(text), "-m", model, status=status).stderr


def test_user_dictionary_makes_name_one_morpheme(model, write_file):
    command = ["parse", write_file("우리는 바다사랑모임에 갔다.\n"), "-m", model]
    dictionary_path = write_file("# 이름\r\n바다사랑모임\r\n".encode("cp949"))

    (default_sentence,) = parse_conllu(run_cli(*command).stdout)
    (sentence,) = parse_conllu(run_cli(*command, "--user-dict", dictionary_path).stdout)

    assert default_sentence[1]["lemma"] != "바다사랑모임+에"
    assert sentence[1]["lemma"] == "바다사랑모임+에"


def test_invalid_user_dictionary_fails_command(model, write_file):
    result = run_cli("parse", write_file("책\n"), "-m", model, "--user-dict", write_file("a\tZZ"), status=1)

    assert ":1: expected one of Kiwi's tags" in result.stderr


@pytest.mark.parametrize("line", ["책을 읽는다.\n", "책을 읽는다\n"])
def test_line_on_open_pipe_is_parsed_immediately(model, line):
    with subprocess.Popen([*COMMAND, "parse", "-m", model], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for _ in range(2):
            process.stdin.write(line.encode())
            process.stdin.flush()
            (sentence,) = parse_conllu(b"".join(iter(process.stdout.readline, b"\n")).decode())
            assert get_column(sentence, "head") == [2, 0]
        process.stdin.close()


def test_convert_rejects_text_format(write_file):
    assert "plain text" in run_cli("convert", write_file("글"), "--from", "text", status=2).stderr


@pytest.mark.parametrize(
    ("options", "expected_count"), [((), 2), (("--line-breaks", "split"), 4), (("--from", "lines"), 3)]
)
def test_line_breaks_option(model, options, expected_count):
    output = run_cli("parse", FAULTS / "hard-wrapped.txt", "-m", model, *options).stdout

    assert len(parse_conllu(output)) == expected_count
    assert rebuild_text(output) == (FAULTS / "hard-wrapped.txt").read_text("utf-8")


@pytest.mark.parametrize(("line_breaks", "expected_count"), [("auto", 2), ("split", 4), ("join", 2)])
def test_line_breaks_parameter(model, line_breaks, expected_count):
    text = (FAULTS / "hard-wrapped.txt").read_text("utf-8")

    assert len(gumun.load(model, line_breaks=line_breaks)(text)) == expected_count


def test_unknown_line_breaks_mode_is_rejected(model):
    with pytest.raises(gumun.GumunError, match="line_breaks"):
        gumun.load(model, line_breaks="wrap")


@pytest.mark.parametrize(("name", "invisible"), [("zero-width-space.txt", "\u200b"), ("soft-hyphen.txt", "\xad")])
def test_invisible_characters_do_not_change_analysis(model, name, invisible):
    text = (FAULTS / name).read_text("utf-8")
    parser = gumun.load(model, confidence=True)

    [sentence] = parser(text)
    [expected] = parser(text.replace(invisible, ""))

    assert [word.form for word in sentence.words] == text.split()
    assert [word._replace(form=word.form.replace(invisible, "")) for word in sentence.words] == expected.words


def test_invisible_item_has_empty_result(model):
    sentences = gumun.load(model)(["\u200b", "책을 읽는다."])

    assert [len(sentence.words) for sentence in sentences] == [0, 2]


def test_every_token_has_morphemes_where_kiwi_would_join_tokens(splitting_model):
    [sentence] = gumun.load(splitting_model)(["사과ㆍ배를 2020. 3. 5. 샀다!!"])

    assert [word.xpos for word in sentence.words[:3]] == ["NNG", "SP", "NNG+JKO"]
    assert [word.lemma for word in sentence.words[-2:]] == ["!", "!"]
    assert "NA" not in [word.xpos for word in sentence.words]
