"""Dependency trees and raw text in the JSON formats: Modu, ETRI and JSON Lines."""

import json
import tracemalloc

import pytest
from format_samples import CONLLU, SAMPLES
from helpers import DATA, FAULTS, build_conllu_record, get_column, needs_kiwi, parse_conllu, run_cli
from hypothesis import given
from hypothesis import strategies as st

import gumun
from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.formats.json_records import MAX_JSON_DEPTH
from gumun.formats.writer import encode_batch

MORPHEMES = [("1", "SN", 1), ("+", "SW", 1), ("1", "SN", 1), ("은", "JX", 1), ("좋", "VA", 2), ("다", "EF", 2), (".", "SF", 2)]  # fmt: skip
MODU_LAYERS = {
    "morpheme": [{"form": form, "label": tag, "word_id": word_id} for form, tag, word_id in MORPHEMES],
    "DP": [
        {"word_id": 1, "word_form": "1+1은", "head": 2, "label": "NP_SBJ", "dependent": []},
        {"word_id": 2, "word_form": "좋다.", "head": -1, "label": "VP", "dependent": [1]},
    ],
    "NE": [{"id": 1, "form": "1+1", "label": "QT", "begin": 0, "end": 3}],
    "SRL": [{"predicate": {"end": 7, "lemma": "좋"}, "argument": [{"label": "ARG1", "end": 3}]}],
    "WSD": [{"word": "좋", "sense_id": 1}],
}
FAULT_LEMMAS = ["김민수+가", "서울+에서", "책+을", "읽+었+다+."]


def build_modu_sentence(sentence_id="s1", layers=("morpheme", "DP")):
    words = [{"id": 1, "form": "1+1은", "begin": 0, "end": 4}, {"id": 2, "form": "좋다.", "begin": 5, "end": 8}]
    sentence = {"id": sentence_id, "form": "1+1은 좋다.", "word": words, "unknown": 1.5}
    return sentence | {key: MODU_LAYERS[key] for key in layers}


def build_modu_file(**sentences_by_document):
    documents = [
        {"id": document_id, "metadata": {"title": "제목"}, "sentence": sentences}
        for document_id, sentences in sentences_by_document.items()
    ]
    return json.dumps({"id": "corpus", "metadata": {}, "document": documents}, ensure_ascii=False, indent=1)


def build_layer_file(layer, *sentence_ids):
    return build_modu_file(d=[build_modu_sentence(sentence_id, [layer]) for sentence_id in sentence_ids])


def convert_files(*arguments):
    return parse_conllu(run_cli("convert", *arguments).stdout)


def test_modu_layers_are_joined_on_sentence_id_in_any_order(write_file, tmp_path):
    write_file(build_layer_file("morpheme", "d.3", "d.2", "d.1"), "in/a-MP.json")
    write_file(build_layer_file("DP", "d.1", "d.2"), "in/b-DP.json")
    write_file(build_layer_file("NE", "d.1", "d.3"), "in/c-NE.json")

    sentences = convert_files(tmp_path / "in")

    assert [sentence.metadata["sent_id"] for sentence in sentences] == ["d.1", "d.2", "d.3"]
    assert [get_column(sentence, "head") for sentence in sentences] == [[2, 0], [2, 0], [None, None]]
    assert [get_column(sentence, "lemma") for sentence in sentences] == [["1+++1+은", "좋+다+."]] * 3


def test_modu_morphemes_under_mp_key_are_joined():
    (sentence,) = convert_files(FAULTS / "modu-dependencies.json", FAULTS / "modu-2025-morphemes.json")

    assert get_column(sentence, "lemma") == FAULT_LEMMAS
    assert get_column(sentence, "head") == [4, 4, 4, 0]


def test_modu_frames_are_joined_with_trees(write_file):
    paths = [write_file(build_layer_file(layer, "d.1")) for layer in ("DP", "SRL")]

    (propositions,) = gumun.srl.read(paths)

    assert propositions.frames == [(2, "좋", ((1, "ARG1"),))]
    assert [word.head for word in propositions.sentence.words] == [2, 0]


def test_modu_layer_with_different_text_is_written_separately(write_file):
    paths = [
        write_file(build_layer_file("DP", "d.1")),
        write_file(build_layer_file("morpheme", "d.1")),
        write_file(build_layer_file("NE", "d.1").replace("좋다", "싫다")),
    ]

    assert [sentence.metadata["text"] for sentence in convert_files(*paths)] == ["1+1은 좋다.", "1+1은 싫다."]


def test_modu_layer_file_that_adds_nothing_is_an_error(write_file, tmp_path):
    tree_path = write_file(build_layer_file("DP", "d.1"), "in/DP.json")
    unused_path = write_file(build_layer_file("WSD", "d.1"), "in/LS.json")

    named_result = run_cli("convert", tree_path, unused_path, status=1)
    directory_result = run_cli("convert", tmp_path / "in", status=3)

    assert f"{unused_path}: this layer file adds nothing" in named_result.stderr
    assert f"{unused_path}:1: this layer file adds nothing" in directory_result.stderr


@pytest.mark.parametrize("name", ["modu-one-document.json", "etri-sentence-list.json"])
def test_json_without_corpus_wrapper_is_read(name):
    (sentence,) = convert_files(FAULTS / name)

    assert get_column(sentence, "lemma") == FAULT_LEMMAS
    assert get_column(sentence, "head") == [4, 4, 4, 0]


@pytest.mark.parametrize(
    "content",
    [
        [build_modu_sentence("s1"), build_modu_sentence("s2")],
        [{"id": "a", "sentence": [build_modu_sentence("s1")]}, {"id": "b", "sentence": [build_modu_sentence("s2")]}],
        {"document": [{"sentence": []}, {"sentence": [build_modu_sentence("s1"), build_modu_sentence("s2")]}]},
    ],
    ids=["sentence-list", "document-list", "empty-first-document"],
)
def test_modu_layout_is_detected(write_file, content):
    sentences = convert_files(write_file(json.dumps(content)))

    assert [sentence.metadata["sent_id"] for sentence in sentences] == ["s1", "s2"]


def test_modu_anonymized_name_is_proper_noun():
    (sentence,) = convert_files(FAULTS / "modu-nap-tag.json")

    assert sentence[0]["upos"] == "PROPN"


@needs_kiwi
@pytest.mark.parametrize(
    ("name", "expected_texts"),
    [
        ("modu-paragraphs.json", ["김민수가 서울에서 책을 읽었다.", "그리고 잤다."]),
        ("modu-utterances.json", ["김민수가 서울에서 책을 읽었다."]),
    ],
)
def test_raw_modu_corpus_is_parsed_as_text(name, expected_texts):
    sentences = parse_conllu(run_cli("parse", FAULTS / name, "--to", "conllu", "-m", DATA / "model-format-2").stdout)

    assert [sentence.metadata["text"] for sentence in sentences] == expected_texts
    assert len({sentence.metadata["sent_id"] for sentence in sentences}) == len(expected_texts)


def test_raw_modu_corpus_cannot_be_converted():
    assert "raw Modu corpus" in run_cli("convert", FAULTS / "modu-paragraphs.json", status=1).stderr


@pytest.mark.parametrize(
    "content", ['{"document": []}', '{"document": [{"line": [{"form": "a"}]}]}', '{"sentence": []}']
)
def test_json_without_sentences_is_an_error(write_file, content):
    assert "no sentences at" in run_cli("convert", write_file(content), status=1).stderr


def test_modu_documents_become_newdoc_comments(write_file):
    content = build_modu_file(
        a=[build_modu_sentence("a.1"), build_modu_sentence("a.2")], b=[build_modu_sentence("b.1")]
    )

    sentences = convert_files(write_file(content))

    assert [sentence.metadata.get("newdoc id") for sentence in sentences] == ["a", None, "b"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"DP": [{"word_id": 1, "head": "x"}]}, "the JSON does not fit the format: Expected `int`"),
        ({"DP": [{"word_id": 9, "head": 1}]}, "a dependency of a word that does not exist"),
        ({"word": [{"id": 1, "form": "a\tb"}, {"id": 2, "form": "c"}]}, "a tab or line break"),
    ],
)
def test_malformed_json_sentence_is_rejected_at_its_line(write_file, fields, reason):
    content = build_modu_file(
        d=[build_modu_sentence("s1"), build_modu_sentence("s2") | fields, build_modu_sentence("s3")]
    )
    input_path = write_file(content)
    line_number = content[: content.index('"word"', content.index('"s2"'))].count("\n") + 1

    result = run_cli("convert", input_path, status=3)

    assert f"{input_path}:{line_number}: {reason}" in result.stderr
    assert len(parse_conllu(result.stdout)) == 2


def test_truncated_json_fails_without_output(write_file, tmp_path):
    result = run_cli("convert", write_file(SAMPLES["modu"][:-40]), "-o", tmp_path / "out", status=1)

    assert "not valid JSON" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "template",
    [
        "NESTED",
        '{"document": NESTED}',
        '{"metadata": NESTED, "sentence": []}',
        '{"sentence": [{"word": [], "text": "\\"]]"}, {"word": NESTED}]}',
        '{"words": [{"form": "a"}], "extra": NESTED}',
    ],
)
def test_deep_json_is_refused_in_bounded_memory(write_file, template):
    input_path = write_file(template.replace("NESTED", "[" * 30_000 + "]" * 30_000))
    tracemalloc.start()
    try:
        with pytest.raises(gumun.GumunError, match=f"nested over {MAX_JSON_DEPTH} levels"):
            list(gumun.read(input_path))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak_bytes < 100 << 20


@pytest.mark.parametrize("format", ["modu", "jsonl"])
def test_brackets_in_strings_do_not_count_as_depth(write_file, format):
    form = '\\"' + "[" * 2 * MAX_JSON_DEPTH
    output = run_cli("convert", write_file(build_conllu_record(f"{form} 0 x")), "--to", format).stdout

    assert convert_files(write_file(output))[0][0]["form"] == form


def test_modu_output_has_offsets_and_dependents(write_file):
    (sentence,) = json.loads(run_cli("convert", write_file(CONLLU), "--to", "modu").stdout)["document"][0]["sentence"]

    for key in ("id", "word", "DP"):
        assert sentence[key] == build_modu_sentence()[key]
    assert [(item["form"], item["label"], item["word_id"]) for item in sentence["morpheme"]] == MORPHEMES


def test_modu_output_numbers_unnamed_documents_across_files(write_file):
    record = build_conllu_record("a 0 x")
    paths = [write_file(record * 2), write_file(f"{record}# newdoc id = b\n{record}# newdoc\n{record}")]

    documents = json.loads(run_cli("convert", *paths, "--from", "conllu", "--to", "modu").stdout)["document"]

    assert [document["id"] for document in documents] == ["document-1", "b", "document-3"]
    assert [[item["id"] for item in document["sentence"]] for document in documents] == [["1", "2", "3"], ["4"], ["5"]]


def test_jsonl_round_trip_preserves_all_conllu_content(write_file):
    content = (
        "# newdoc\n# note = a\tb\n0.1\tz\t_\t_\t_\t_\t_\t_\t1:x\t_\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n"
        "1\ta a\ta\tX\tx\tCase=Nom\t0\troot\t0:root\tA=1\n2\tb\t_\t_\t_\t_\t_\t_\t_\t_\n2.1\tc\t_\t_\t_\t_\t_\t_\t1:x\t_\n\n"
    )

    jsonl = run_cli("convert", write_file(content), "--to", "jsonl").stdout

    assert run_cli("convert", write_file(jsonl)).stdout == content


def test_jsonl_output_rejects_non_numeric_head(write_file):
    content = build_conllu_record("a 0 x") + build_conllu_record("b ? x") + build_conllu_record("c 0 x")

    result = run_cli("convert", write_file(content), "--from", "conllu", "--to", "jsonl", status=3)

    assert [json.loads(line)["text"] for line in result.stdout.splitlines()] == ["a", "c"]
    assert ":3: a HEAD is not a number" in result.stderr


CELLS = st.text(st.sampled_from('가a_ "\\/{}\0\x08\x1f\x7fÿ\u2028😀'), min_size=1, max_size=3)
WORDS = st.builds(
    gumun.Word,
    **dict.fromkeys(("form", "lemma", "upos", "xpos", "feats", "deprel", "deps"), CELLS),
    head=st.none() | st.integers(0, 1000),
    misc=CELLS | st.sampled_from(["SpaceAfter=No", "A=1|SpaceAfter=No"]),
)
COMMENTS = st.lists(st.sampled_from(["# sent_id = s", "#text=가 나", "# text =", "# newdoc"]), max_size=3)


@given(st.lists(st.builds(gumun.Sentence, st.lists(WORDS, max_size=4), COMMENTS), max_size=4))
def test_columnar_jsonl_output_equals_sentence_fields(sentences):
    expected = [
        {
            "id": sentence.id,
            "text": sentence.text,
            "words": [word._asdict() for word in sentence.words],
            "comments": sentence.comments,
        }
        for sentence in sentences
        if sentence.words
    ]

    data = encode_batch(DocumentBatch.from_sentences(sentences), "jsonl", Layer.TREES).data

    assert [{"id": None} | json.loads(line) for line in data.splitlines()] == expected
