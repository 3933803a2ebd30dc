import copy
import doctest
import pickle
from xml.etree import ElementTree

import pandas as pd
import pytest
from helpers import EXAMPLES, build_conllu_record, needs_kiwi, parse_conllu, run_cli

import gumun
from gumun.api_arguments import batch_items
from gumun.document.conllu_table import ConlluTable
from gumun.document.word_table import WordTable


@pytest.fixture(scope="module")
def parser(model):
    return gumun.load(model, "cpu")


@needs_kiwi
def test_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES.parents[1])

    result = doctest.testfile("docs/python.md", False, globs={"work": tmp_path}, encoding="utf-8")

    assert result.failed == 0
    assert result.attempted > 5


def test_sentences_and_token_lists_match_command_output(parser, model, treebank):
    expected = run_cli("parse", treebank, "-m", model, "--device", "cpu").stdout

    for sentences in (gumun.read(treebank), parse_conllu(treebank.read_text("utf-8"))):
        assert "".join(map(str, parser(sentences))) == expected


def test_read_parse_write_builds_no_word_objects(parser, model, treebank, tmp_path, monkeypatch):
    expected = run_cli("parse", treebank, "-m", model, "--device", "cpu").stdout
    monkeypatch.setattr(WordTable, "get_sentence_fields", lambda *_: pytest.fail("a sentence was materialized"))

    sentence_count = gumun.write(parser(gumun.read(treebank)), tmp_path / "output.conllu")

    assert sentence_count == 120
    assert (tmp_path / "output.conllu").read_text("utf-8") == expected


def test_batches_follow_large_source_tables_and_merge_small_ones():
    tables = [ConlluTable(build_conllu_record("책").encode() * count) for count in (1, 1, 2500, 300, 1)]
    sentences = [sentence for table in tables for _, sentence in table.iterate_sentences()]

    batches = list(batch_items(sentences))

    assert [len(batch) for batch in batches] == [2, 2500, 300, 1]
    assert WordTable.from_sentences(batches[1]).sentence_lengths is tables[2].sentence_lengths  # a shallow copy


@needs_kiwi
def test_each_item_has_one_result(parser):
    token_list = parse_conllu(build_conllu_record("물을", "줘"))[0]
    items = ["비가 왔다.\n눈도 왔다.", "", gumun.Sentence([gumun.Word("책")]), " ", "책 " * 1001]
    items += [token_list.filter(form="없음"), token_list]

    sentences = parser(items)

    assert [len(sentence.words) for sentence in sentences] == [4, 0, 1, 0, 1001, 0, 2]
    assert sentences[2].words[0].head == 0
    assert sentences[4].words[0].head is None
    assert sentences[4].comments[-1] == "# error = a sentence of over 1,000 words"


@needs_kiwi
def test_one_string_is_running_text(parser):
    assert [sentence.text for sentence in parser("비가 왔다. 눈도 왔다.\n\n끝")] == ["비가 왔다.", "눈도 왔다.", "끝"]


@pytest.mark.parametrize("sentences", ["", " \n", []])
def test_empty_input_has_no_sentences(parser, sentences):
    assert parser(sentences) == []


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        ([float("nan")], "float at index 0"),
        (pd.Series(["책", None], dtype=object), "NoneType at index 1"),
        ([["책을", "읽다"]], "list at index 0"),
        (pd.DataFrame({"text": ["책"]}), "got DataFrame; pass one of its columns"),
        ({"text": ["책"]}, "got dict"),
        (None, "got NoneType"),
        (gumun.Sentence([]), "got Sentence"),
        (["책", "\ud800"], "surrogate"),
        ("책 \ud800", "surrogate"),
    ],
)
def test_invalid_item_raises_with_index_and_type(parser, sentences, message):
    with pytest.raises(gumun.GumunError, match=message):
        parser(sentences)


@pytest.mark.parametrize(
    "transform",
    [lambda sentence: sentence, copy.copy, copy.deepcopy, lambda sentence: pickle.loads(pickle.dumps(sentence))],
)
def test_read_sentence_behaves_like_constructed_sentence(write_file, transform):
    comments = ["# sent_id = 1"]
    input_path = write_file(build_conllu_record("비 0 NP", comments=comments))
    word = gumun.Word("비", head=0, deprel="NP")
    sentences = [transform(next(gumun.read(input_path))) for _ in range(4)]

    sentences[1].words[0] = word._replace(form="눈")
    sentences[2].comments = []

    assert sentences[0] == gumun.Sentence([word], comments)
    assert str(sentences[1]) == build_conllu_record("눈 0 NP", comments=comments)
    assert str(sentences[2]) == build_conllu_record("비 0 NP")
    assert str(sentences[3]) == input_path.read_text("utf-8")
    assert not hasattr(sentences[3], "wrods")


def test_non_numeric_head_is_empty_even_if_never_accessed(write_file, tmp_path):
    input_path = write_file(build_conllu_record("비 x NP", "눈 y NP"))
    expected = build_conllu_record("비 _ NP", "눈 _ NP")

    gumun.write(gumun.read(input_path), tmp_path / "output")

    assert (tmp_path / "output").read_text("utf-8") == expected
    assert str(next(gumun.read(input_path))) == expected


def test_sentence_renders_as_svg():
    svg = ElementTree.fromstring(next(gumun.read(EXAMPLES))._repr_svg_())

    assert "창문을" in [node.text for node in svg.iter()]


def test_read_raises_on_malformed_record_by_default(write_file):
    with pytest.raises(gumun.GumunError, match=":3: expected 10 tab-separated columns"):
        list(gumun.read(write_file(build_conllu_record("a 0 x") + "1\tb\n")))


def test_read_passes_malformed_record_to_on_reject(write_file):
    input_path = write_file(build_conllu_record("a 0 x") + "1\tb\n")
    rejects = []

    sentences = list(gumun.read(input_path, on_reject=rejects.append))

    assert [sentence.text for sentence in sentences] == ["a"]
    assert [reject.line for reject in rejects] == [3]


def test_parser_raises_on_word_that_conllu_cannot_represent(parser):
    with pytest.raises(gumun.GumunError, match="without a tab"):
        parser([gumun.Sentence([gumun.Word("a\tb")])])


def test_invalid_choice_raises_before_writing(model, tmp_path):
    for call in (
        lambda: gumun.convert(EXAMPLES, heads="nonrigid"),
        lambda: gumun.load(model, device="gpu"),
        lambda: gumun.write(EXAMPLES, tmp_path / "output", "conll"),
        lambda: list(gumun.read(EXAMPLES, "penn")),
        lambda: gumun.split(EXAMPLES, tmp_path, by="file"),
    ):
        with pytest.raises(gumun.GumunError, match="must be one of"):
            call()

    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("select_corpus", [lambda path: path, lambda path: path.parent, lambda path: iter([path])])
def test_write_replaces_input_only_with_force(write_file, select_corpus):
    record = build_conllu_record("비 0 NP")
    path = write_file(record, "corpus/a.conllu")
    write_file(record, "corpus/b.conllu")

    with pytest.raises(gumun.GumunError, match="`force=True`"):
        gumun.write(select_corpus(path), path, "text")
    assert path.read_text("utf-8") == record

    gumun.write(select_corpus(path), path, "text", force=True)
    assert path.read_text("utf-8") == "비\n"


def test_split_replaces_unrelated_file_only_with_force(treebank, write_file):
    path = write_file("unrelated", "output/test.conllu")

    with pytest.raises(gumun.GumunError, match="`force=True`"):
        gumun.split(treebank, output_directory=path.parent)
    assert path.read_text("utf-8") == "unrelated"

    gumun.split(treebank, output_directory=path.parent, force=True, dev=10, test=10)
    assert len(parse_conllu(path.read_text("utf-8"))) == 10
