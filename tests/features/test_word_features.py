import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gumun.arrays.strings import StringArray
from gumun.features.vocabulary import Vocabulary
from gumun.features.word_columns import WordColumns
from gumun.features.word_features import build_feature_vocabulary, encode_word_features, extract_word_features

STRINGS = st.lists(st.text("가나a0 9+_\0😀", max_size=12), max_size=30)


def build_words(*rows):
    return WordColumns(*map(StringArray.from_strings, zip(*rows, strict=True)))


def extract_one_word(form, lemma, xpos):
    features = extract_word_features(build_words((form, lemma, xpos)))
    return {name: values.tolist()[0] for name, values in features.items()}


@given(STRINGS, STRINGS)
def test_feature_ids_are_line_indices_of_vocabulary(known_strings, other_strings):
    known_words = WordColumns(*[StringArray.from_strings(known_strings)] * 3)
    vocabulary = build_feature_vocabulary([[known_words]], min_count=1)
    ids_by_line = {line: index for index, line in enumerate(vocabulary.text.decode().split("\n"))}
    words = WordColumns(*[StringArray.from_strings(known_strings + other_strings)] * 3)
    expected = [
        [ids_by_line.get(f"{name}\t{value}", ids_by_line[name]) for value in values.tolist()]
        for name, values in extract_word_features(words).items()
    ]

    assert encode_word_features(vocabulary, words).T.tolist() == expected


def test_map_ids_from_maps_missing_values_to_unknown_id():
    vocabulary = Vocabulary.from_values({"form": ["가", "나"], "tag": ["NNG"]})
    other = Vocabulary.from_values({"form": ["나", "다"], "tag": ["VV", "NNG"]})

    assert vocabulary.map_ids_from(other) == [0, 2, 0, 3, 3, 4]


def test_edge_punctuation_is_excluded_from_morpheme_features():
    assert extract_one_word('"공부하였다."', '"+공부+하+였+다+.+"', "SS+NNG+XSV+EP+EF+SF+SS") == {
        "tags": "SS+NNG+XSV+EP+EF+SF+SS", "opening": '"', "closing": '"',
        "morpheme1": "공부", "morpheme2": "하", "morpheme-2": "였", "morpheme-1": "다",
        "tag1": "NNG", "tag-2": "EP", "tag-1": "EF", "prefix1": "공", "suffix1": "다", "suffix2": "였다",
    }  # fmt: skip


def test_plus_sign_can_be_a_morpheme():
    assert extract_one_word("1+1은", "1+++1+은", "SN+SW+SN+JX")["morpheme2"] == "+"
    assert extract_one_word("+1", "++1", "SW+SN")["morpheme1"] == "+"
    assert extract_one_word("1+", "1++", "SN+SW")["morpheme-1"] == "+"


@pytest.mark.parametrize(
    ("form", "lemma"),
    [
        ("간다", "가 ㄴ다"),
        ("간다", "가+\u11ab다"),
        (unicodedata.normalize("NFD", "간다"), unicodedata.normalize("NFD", "가+ㄴ다")),
    ],
)
def test_equivalent_spellings_have_equal_features(form, lemma):
    assert extract_one_word(form, lemma, "VV+EF") == extract_one_word("간다", "가+ㄴ다", "VV+EF")


def test_features_do_not_depend_on_adjacent_words():
    rows = [
        ("", "", ""),
        ("+", "+", "SW"),
        (".", ".", "SF"),
        ("책을", "책", "NNG+JKO+SF"),
        ("a b", "a b", "SL"),
        ("…", "…+…", "SE+SE"),
    ]

    features = extract_word_features(build_words(*rows))

    assert np.array([values.tolist() for values in features.values()]).T.tolist() == [
        list(extract_one_word(*row).values()) for row in rows
    ]
