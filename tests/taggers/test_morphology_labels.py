import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gumun.arrays.strings import StringArray
from gumun.features.syllable_features import FormCharacters
from gumun.korean.morpheme_alignment import compute_morpheme_spans
from gumun.taggers.morphology.labels import LabelDecoder, encode_analysis

ANALYSES = [
    ("책을", "책 을", "NNG JKO"),
    ("공부했다", "공부 하 였 다", "NNG XSV EP EF"),
    ("어려운", "어렵 ㄴ", "VA ETM"),
    ("가서", "가 아서", "VV EC"),
    ("가", "가 아", "VV EC"),
    ("몰라", "모르 아", "VV EF"),
    ("입니다", "이 ㅂ니다", "VCP EF"),
    ("나다", "나 이 다", "NP VCP EF"),
    ("1+1", "1 + 1", "SN SW SN"),
    ("a/b", "a / b", "SL SP SL"),
]


def decode_labels(form, labels):
    names = sorted(set(labels))
    code_points = np.array(list(map(ord, form)))
    label_ids = np.array([names.index(label) for label in labels])
    lemmas, tags = LabelDecoder(names).decode_words(code_points, label_ids, np.array([len(form)]))
    return lemmas.tolist()[0], tags.tolist()[0]


@pytest.mark.parametrize(("form", "morphemes", "tags"), ANALYSES)
def test_labels_round_trip(form, morphemes, tags):
    labels = encode_analysis(form, morphemes.split(), tags.split())

    assert decode_labels(form, labels) == (morphemes.replace(" ", "+"), tags.replace(" ", "+"))


LETTERS = st.text("가갔나했하였어운ㄴㄹa1/=-+", min_size=1, max_size=4)


@given(LETTERS, st.lists(st.tuples(LETTERS, st.sampled_from(["NNG", "EP", "a/b"])), min_size=1, max_size=4))
def test_any_encodable_analysis_round_trips(form, pairs):
    morphemes, tags = zip(*pairs, strict=True)

    labels = encode_analysis(form, morphemes, tags)

    assert labels is None or decode_labels(form, labels) == ("+".join(morphemes), "+".join(tags))


def test_label_of_irregular_stem_applies_to_other_syllables():
    labels = encode_analysis("추운", ["춥", "ㄴ"], ["VA", "ETM"])

    assert decode_labels("더운", labels) == ("덥+ㄴ", "VA+ETM")


@pytest.mark.parametrize(
    ("form", "morphemes", "expected_spans"),
    [
        ("학생들을", ["학생", "들", "을"], [(0, 2), (2, 3), (3, 4)]),
        ("했다", ["하", "였", "다"], [(0, 1), (0, 1), (1, 2)]),
        ("간다", ["가", "ㄴ다"], [(0, 1), (0, 2)]),
        ("추워서", ["춥", "어서"], [(0, 1), (1, 3)]),
        ("가", ["전혀관계없는긴말"], [(0, 1)]),
    ],
)
def test_morpheme_spans(form, morphemes, expected_spans):
    assert compute_morpheme_spans(form, morphemes) == expected_spans


def extract_word_features(*forms):
    features = FormCharacters(StringArray.from_strings(forms)).extract_word_features()
    return {name: values.tolist() for name, values in features}


def test_word_features_exclude_edge_punctuation():
    features = extract_word_features('"공부했다."')

    assert features["opening"] == ['"']
    assert features["closing"] == ['."']
    assert features["prefix2"] == ["공부"]
    assert features["suffix3"] == ["부했다"]
    assert features["syllable-2"] == ["했"]


@pytest.mark.parametrize("variant", ["2024\u200b년", "1999년", "2024\u1102\u1167\u11ab", "2024년\u00ad"])
def test_word_features_ignore_digits_composition_and_invisible_characters(variant):
    assert extract_word_features(variant) == extract_word_features("2024년")


@given(st.lists(st.text('가나.,"a1 \u200b😀', max_size=5), min_size=1, max_size=6))
def test_features_do_not_depend_on_neighboring_forms(forms):
    def extract_all(selected_forms):
        characters = FormCharacters(StringArray.from_strings(selected_forms))
        features = [*characters.extract_word_features(), *characters.extract_character_features()]
        return [values.tolist() for _, values in features]

    separate_features = [extract_all([form]) for form in forms]

    assert extract_all(forms) == [sum(values, []) for values in zip(*separate_features, strict=True)]  # noqa: RUF017
