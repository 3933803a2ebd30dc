import copy
import dataclasses
import inspect
import itertools
import json
import pickle
import shutil
import subprocess
import sys
import unicodedata

import pandas as pd
import pytest
from helpers import DATA, EXAMPLES, build_conllu_record, needs_kiwi, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st

import gumun
from gumun.document.batch import DocumentBatch
from gumun.document.document import build_documents
from gumun.document.entities import Entity, Passage
from gumun.document.misc_fields import read_entities_from_misc, write_entities_to_misc
from gumun.formats.document_json import encode_documents
from gumun.korean.morphemes import list_morphemes
from gumun.korean.syllables import normalize_spelling

FRAGMENTS = [
    *["김민수가", "서울에서", "했다.", "학생들을", "3.5%", "C++", '"', "\\", "+", "_", "(", "\x01", "e\u0301"],
    *["😀", "👨\u200d👩\u200d👧", unicodedata.normalize("NFD", "부산에"), unicodedata.normalize("NFD", "갔다.")],
    *["\u200b", "\u00ad", "\ufeff", " ", " ", "  ", "\t", "\n", "\r\n", "\n\n", "\u00a0", "\u3000", "\u2028", "\x1c"],
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)


@pytest.fixture(scope="module")
def pipeline():
    return gumun.load_pipeline("ko", entities=True, jobs=1)


def check_offsets(document):
    text = document.text
    previous_end = 0
    for sentence in document.sentences:
        assert (sentence.start, sentence.end) == (sentence.word_offsets[0][0], sentence.word_offsets[-1][1])
        for word, (start, end), morphemes in zip(
            sentence.words, sentence.word_offsets, sentence.morphemes, strict=True
        ):
            assert text[start:end] == word.form
            assert start >= previous_end
            assert not normalize_spelling(text[previous_end:start]).strip("\u200d").replace("_", "").strip()
            previous_end = end
            assert all(start <= morpheme.start < morpheme.end <= end for morpheme in morphemes)
            if "".join(morpheme.form for morpheme in morphemes) == normalize_spelling(word.form):
                assert all(
                    morpheme.form in normalize_spelling(text[morpheme.start : morpheme.end]) for morpheme in morphemes
                )
    assert not normalize_spelling(text[previous_end:]).strip("\u200d").replace("_", "").strip()
    assert all(text[start:end].strip() == text[start:end] != "" for start, end, _ in document.entities)


@settings(max_examples=25)
@given(st.lists(texts, min_size=4, max_size=8))
def test_offsets_index_text_as_written(pipeline, batch_texts):
    documents = list(pipeline.pipe(batch_texts))

    assert [document.text for document in documents] == batch_texts
    for document in documents:
        check_offsets(document)


def test_entity_offsets_count_decomposed_and_astral_characters(pipeline):
    name = unicodedata.normalize("NFD", "김민수")

    document = pipeline(f"😀\u3000 {name}가 서울에서 왔다.")

    assert [document.text[start:end] for start, end, _ in document.entities] == [name, "서울"]


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("공부했다", [(0, 2), (2, 3), (2, 3), (3, 4)]),
        ("공\u00ad부\u200b했다", [(0, 3), (4, 5), (4, 5), (5, 6)]),
        (unicodedata.normalize("NFD", "공부했다"), [(0, 5), (5, 8), (5, 8), (8, 10)]),
    ],
)
def test_contracted_morphemes_overlap(form, expected):
    assert [morpheme[2:] for morpheme in list_morphemes(form, "공부+하+였+다", "NNG+XSV+EP+EF")] == expected


morphemes = st.tuples(
    st.sampled_from(["책", "들", "안", "하", "이", "%", "+", "_", '"', "\\", "\x02", ""]),
    st.sampled_from(["NNG", "XSN", "MAG", "VV", "XSA", "VCP", "JKS", "SW", "SS", "SF", "ncn", "_"]),
)


@st.composite
def words(draw):
    forms, tags = zip(*draw(st.lists(morphemes, min_size=1, max_size=4)), strict=True)
    form = draw(st.sampled_from(["".join(forms) or "x", "했", "a b", "책한", "책들", "안했이"]))
    return gumun.Word(
        form,
        "+".join(forms),
        xpos="+".join(tags[draw(st.integers(0, 9)) // 9 :]),
        head=draw(st.sampled_from([None, 0])),
    )


@settings(max_examples=60)
@given(st.lists(st.lists(words(), min_size=1, max_size=6), min_size=1, max_size=3))
def test_columnar_json_equals_to_dict(word_lists):
    batch = DocumentBatch.from_sentences(list(map(gumun.Sentence, word_lists))).add_passages()

    encoded = [json.loads(line)["sentences"] for line in encode_documents(batch).splitlines()]

    assert encoded == [document.to_dict()["sentences"] for document in build_documents(batch)]


def test_entities_survive_misc():
    sentences = [
        gumun.Sentence([gumun.Word(form, misc="NE=B-OLD") for form in text.split()])
        for text in ("서울·부산은 한국 은행이", "비가 온다")
    ]
    entities = [Entity(0, 2, "LC"), Entity(3, 5, "A|B:C"), Entity(7, 12, "OG")]
    batch = DocumentBatch.from_sentences(sentences).add_passages()
    batch = dataclasses.replace(batch, passages=[Passage(sentences[0].text, entities), Passage(sentences[1].text, [])])

    table = write_entities_to_misc(batch).words

    assert [word.misc for _, sentence in table.iterate_sentences() for word in sentence.words] == [
        "NE=B-LC:0:2,B-A%7CB%3AC:3:5",
        "NE=B-OG",
        "NE=I-OG:0:2",
        "NE=O",
        "_",
    ]
    assert [passage.entities for passage in read_entities_from_misc(DocumentBatch(words=table)).passages] == [
        entities,
        [],
    ]


def test_to_dict_equals_command_output(write_file):
    rows = [{"text": "김민수가 공부했다.\n학생들을 만났다."}, {"text": ""}]
    path = write_file("".join(json.dumps(row) + "\n" for row in rows))

    documents = list(gumun.load_pipeline(entities=True, confidence=True).pipe(row["text"] for row in rows))

    output = run_cli("parse", path, "--entities", "--confidence").stdout
    assert [document.to_dict() for document in documents] == list(map(json.loads, output.splitlines()))
    assert [word.dictionary_form for word in documents[0].sentences[0].words] == ["김민수", "공부하다"]
    assert "arc_confidence" in output


@needs_kiwi
def test_restore_spaces_keeps_offsets_in_original():
    text = "배송은빨랐는데포장이엉망이었어요"
    originals = [text, unicodedata.normalize("NFD", text), "어제는친구와서울에갔다.", ""]

    documents = list(gumun.load_pipeline(entities=True, restore_spaces=True).pipe(originals))

    for document in documents:
        check_offsets(document)
    assert [word.form for word in documents[0].sentences[0].words] == ["배송은", "빨랐는데", "포장이", "엉망이었어요"]
    assert documents[0].sentences[0].text == text
    assert len(documents[1].sentences[0].words) == 4
    assert Entity(6, 8, "LC") in documents[2].entities


@pytest.mark.parametrize("dtype", [object, "str", "string"])
def test_pipe_gives_empty_document_for_missing_value(pipeline, dtype):
    column = pd.Series(["비가 온다.", None, float("nan"), ""], dtype=dtype)

    assert [len(document.sentences) for document in pipeline.pipe(column)] == [1, 0, 0, 0]


def test_pipe_is_lazy(pipeline):
    assert next(pipeline.pipe(itertools.repeat("비가 온다."), batch_size=2)).text == "비가 온다."


@pytest.mark.parametrize(
    ("argument", "message"),
    [("비", "call the pipeline itself"), (pd.DataFrame({"text": []}), "one of its columns"), (["비", 5], "index 1")],
)
def test_pipe_refuses_other_types(pipeline, argument, message):
    with pytest.raises(gumun.GumunError, match=message):
        list(pipeline.pipe(argument))


def test_document_renders_escaped_html(pipeline):
    html = pipeline("김민수가 서울에서 왔다. <b>")._repr_html_()

    assert "<mark>서울 <small>LC</small></mark>" in html
    assert "<svg" in html
    assert "<b>" not in html


def test_document_pickles_with_offsets(pipeline):
    document = pipeline("비가 온다. 눈도 온다.")

    assert pickle.loads(pickle.dumps(document)).to_dict() == document.to_dict()
    assert copy.deepcopy(document).sentences[1].start == 7


def test_models_pickle_by_reference(pipeline):
    for model in (gumun.load(), gumun.ner.load(), pipeline):
        data = pickle.dumps(model)

        assert len(data) < 1000
        assert type(pickle.loads(data)) is type(model)
    assert pickle.loads(data)("김민수가 왔다.") == pipeline("김민수가 왔다.")


def test_pickle_is_equal_in_another_process(pipeline):
    script = "import gumun, pickle; print(pickle.dumps(gumun.load_pipeline('ko', entities=True, jobs=1)).hex())"

    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == pickle.dumps(pipeline).hex()


def test_unpickling_detects_changed_model(tmp_path):
    model_directory = shutil.copytree(DATA / "model-format-1", tmp_path / "model")
    data = pickle.dumps(gumun.load(model_directory))
    with (model_directory / "config.json").open("a") as file:
        file.write("\n")

    with pytest.raises(gumun.GumunError, match="other model files"):
        pickle.loads(data)


def test_datasets_map_runs_in_processes_and_caches(pipeline, tmp_path):
    import datasets

    datasets.Dataset.from_dict({"text": ["비가 온다.", None, "비가 온다. 눈도 온다.", ""]}).save_to_disk(tmp_path)
    dataset = datasets.load_from_disk(tmp_path)

    def count_sentences(rows, pipeline):
        return {"count": [len(document.sentences) for document in pipeline.pipe(rows["text"])]}

    def map_dataset(pipeline):
        return dataset.map(count_sentences, batched=True, num_proc=2, fn_kwargs={"pipeline": pipeline})

    result = map_dataset(pipeline)

    assert list(result["count"]) == [1, 0, 2, 0]
    assert map_dataset(gumun.load_pipeline("ko", entities=True, jobs=1)).cache_files == result.cache_files


def test_spacy_component_builds_doc():
    import spacy

    text = " 김민수가  서울에서 왔다.\n동생이 책을 읽었다. "
    nlp = spacy.blank("xx")
    nlp.add_pipe("gumun")

    (doc, context), (empty_doc, _), (blank_doc, _) = nlp.pipe([(text, "first"), ("", ""), ("\n", "")], as_tuples=True)

    assert (doc.text, empty_doc.text, blank_doc.text, context) == (text, "", "\n", "first")
    assert [sentence.text.strip() for sentence in doc.sents] == ["김민수가  서울에서 왔다.", "동생이 책을 읽었다."]
    token = doc[-2]
    assert (token.text, token.lemma_, token.pos_, token.dep_, token.head.lemma_) == (
        "책을",
        "책",
        "NOUN",
        "NP_OBJ",
        "읽다",
    )
    assert token._.morphemes[0] == ("책", "NNG", token.idx, token.idx + 1)
    assert (doc.ents[0].text, doc.ents[0].label_) == ("김민수가", "PS")
    assert doc._.entities[0] == (1, 4, "PS")
    assert nlp(text).to_json() == doc.to_json()


def test_dir_lists_api():
    assert {"load_pipeline", "Document", "ner"} <= set(dir(gumun))
    assert all(getattr(gumun, name) for name in dir(gumun))


def test_sentence_is_a_dataclass(write_file):
    [sentence] = gumun.read(write_file(build_conllu_record("a 0 root", comments=["# sent_id = 1"])))

    assert dataclasses.replace(sentence, comments=[]) == gumun.Sentence(sentence.words)
    assert list(dataclasses.asdict(sentence)) == ["words", "comments", "other_lines"]


@pytest.mark.parametrize(
    "transform",
    [
        iter,
        lambda sentences: [sentence for sentence in sentences if sentence.words],
        lambda sentences: gumun.load()(sentences),
    ],
    ids=["views", "materialized", "parsed"],
)
def test_write_does_not_replace_file_that_sentences_came_from(write_file, transform):
    content = build_conllu_record("책을 0 root")
    path = write_file(content)

    with pytest.raises(gumun.GumunError, match="force=True"):
        gumun.write(transform(gumun.read(path)), path, "text")

    assert path.read_text("utf-8") == content
    assert gumun.write(transform(gumun.read(path)), path, "text", force=True) == 1


def test_entity_writer_does_not_replace_file_that_passages_came_from(write_file):
    path = write_file('{"text": "서울", "entities": [], "stars": 5}\n')

    with pytest.raises(gumun.GumunError, match="force=True"):
        gumun.ner.write(gumun.ner.read(path), path, "inline")


@pytest.mark.parametrize("module", [gumun, gumun.ner, gumun.srl], ids=lambda module: module.__name__)
def test_every_function_is_documented_with_its_signature(module):
    page = (EXAMPLES.parents[1] / "docs" / "python.md").read_text("utf-8")

    for name in module.__all__:
        if inspect.isfunction(function := getattr(module, name)):
            parameters = [
                parameter.replace(
                    annotation=parameter.empty, default=... if parameter.name == "on_reject" else parameter.default
                )
                for parameter in inspect.signature(function).parameters.values()
            ]
            signature = str(inspect.Signature(parameters)).replace("Ellipsis", "...")
            assert f"`{module.__name__}.{name}{signature}`" in page
