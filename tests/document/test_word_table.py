"""Word tables and sentence views, against the `conllu` package and against plain `Sentence` objects."""

import pickle

import conllu
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gumun.arrays.strings import StringArray
from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.document.sentence import Sentence, Word
from gumun.document.word_table import Column, WordTable

CELLS = st.text(st.sampled_from("가힣aZ0_#+😀"), min_size=1, max_size=3)
COLUMN_NAMES = [column.name.lower() for column in Column]
MALFORMED_RECORD = "# sent_id = x\n1\t가\t_\n\n"


@st.composite
def generate_record(draw):
    word_count = draw(st.integers(1, 4))
    lines = [f"# key{index} = {value}" for index, value in enumerate(draw(st.lists(CELLS, max_size=2)))]
    for word_id in range(1, word_count + 1):
        if word_id < word_count and draw(st.integers(0, 4)) == 4:
            lines.append(f"{word_id}-{word_id + 1}\t{draw(CELLS)}" + "\t_" * 8)
        cell = draw(CELLS)
        head = draw(st.sampled_from(["_", *map(str, range(word_count + 1))]))
        lines.append(f"{word_id}\t{draw(CELLS)}\t{cell}\tX\t{cell}\tA=B\t{head}\t{cell}\t_\tC={cell}")
        if draw(st.integers(0, 4)) == 4:
            lines.append(f"{word_id}.1\t{cell}" + "\t_" * 8)
    return "\n".join([*lines, "\n"])


RECORDS = st.lists(generate_record(), max_size=4)
property_settings = settings(max_examples=40)


def build_table(records):
    return ConlluTable("".join(records).encode())


def get_sentences(table):
    return [sentence for _, sentence in table.iterate_sentences()]


def parse_reference(text):
    """Parse with the `conllu` package, leaving every cell a string."""
    return conllu.parse(text, field_parsers=dict.fromkeys(COLUMN_NAMES, lambda cells, index: cells[index]))


@property_settings
@given(RECORDS)
def test_sentences_match_conllu_package(records):
    for sentence, expected in zip(get_sentences(build_table(records)), parse_reference("".join(records)), strict=True):
        expected_words = [token for token in expected if token["id"].isdigit()]
        for word, token in zip(sentence.words, expected_words, strict=True):
            head = None if token["head"] == "_" else int(token["head"])
            assert word == Word(*(head if name == "head" else token[name] for name in Word._fields))
        assert sentence.comments == [f"# {key} = {value}" for key, value in expected.metadata.items()]
        assert sentence.other_lines == ["\t".join(token.values()) for token in expected if not token["id"].isdigit()]


@property_settings
@given(RECORDS, st.data())
def test_any_mix_of_views_and_objects_round_trips(records, data):
    sentences = get_sentences(build_table(records)) + get_sentences(build_table(records))
    order = data.draw(st.permutations(range(len(sentences))))
    for index in order:
        if data.draw(st.booleans()):
            sentences[index] = pickle.loads(pickle.dumps(sentences[index]))

    table = WordTable.from_sentences([sentences[index] for index in order])

    assert table.to_conllu().decode() == "".join(records[index % len(records)] for index in order)


@property_settings
@given(RECORDS, st.sets(st.sampled_from([Column.FORM, Column.XPOS, Column.DEPREL, Column.MISC])), CELLS)
def test_replaced_columns_are_spliced(records, columns, cell):
    table = build_table([MALFORMED_RECORD, *records])
    expected = parse_reference("".join(records))
    for token in (token for sentence in expected for token in sentence if token["id"].isdigit()):
        token.update({column.name.lower(): cell for column in columns})

    new_table = table.replace_columns(dict.fromkeys(columns, StringArray.from_strings([cell] * table.word_count)))

    assert new_table.to_conllu().decode() == "".join(sentence.serialize() for sentence in expected)
    assert table.to_conllu().decode() == "".join(records)


@property_settings
@given(RECORDS)
def test_prepend_comments(records):
    table = build_table(records).prepend_comments([f"# n = {index}" for index in range(len(records))])

    assert table.to_conllu().decode() == "".join(f"# n = {index}\n{record}" for index, record in enumerate(records))


def test_view_is_materialized_on_access_and_edits_do_not_change_table():
    record = "1\t가" + "\t_" * 8 + "\n\n"
    table = build_table([record])
    [sentence] = get_sentences(table)
    assert sentence.table_view == (table, 0)

    sentence.comments.append("# edited")
    sentence.words[0] = Word("나")

    assert WordTable.from_sentences([sentence]).to_conllu().decode() == "# edited\n" + record.replace("가", "나")
    assert str(get_sentences(table)[0]) == record


def test_malformed_record_is_written_only_with_annotation_error():
    table = ConlluTable(MALFORMED_RECORD.encode(), "a.conllu", first_line=10)

    assert [(reject.line, reject.code) for reject in table.parse_errors.values()] == [(11, "column-count")]
    assert table.to_conllu() == b""
    assert table.replace_columns({}, {0: "why"}).to_conllu().decode() == "# sent_id = x\n# error = why\n1\t가\t_\n\n"


@pytest.mark.parametrize(
    "sentence",
    [
        Sentence([Word("a\tb")]),
        Sentence([Word("a\rb")]),
        Sentence([Word("\ud800")]),
        Sentence([Word("a")], ["no hash"]),
        Sentence([Word("a")], [], ["1-2"]),
    ],
    ids=["tab", "carriage-return", "surrogate", "comment", "other-line"],
)
def test_unrepresentable_sentence_becomes_reject(sentence):
    batch = DocumentBatch.from_sentences([Sentence([Word("가")]), sentence])

    assert [(reject.line, reject.code) for reject in batch.all_rejects] == [(2, "invalid-cell")]
    assert batch.words.sentence_lengths.tolist() == [1, 0]


def test_empty_table():
    table = WordTable.from_sentences([])

    assert table.to_conllu() == b""
    assert len(table.select_sentences(np.array([], np.int64))) == 0
