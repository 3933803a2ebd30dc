import pytest
from helpers import FAULTS, needs_kiwi

from gumun.errors import GumunError
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.korean.tagsets import SEJONG_TAGS
from gumun.korean.user_dictionary import read_user_dictionary


@pytest.fixture(scope="module")
def analyzer():
    return KiwiAnalyzer(1)


@pytest.fixture
def kiwi_inputs(monkeypatch, analyzer):
    """The texts that Kiwi itself receives."""
    analyzer.analyze_texts(["책"])
    from kiwipiepy import Kiwi

    received_texts = []
    tokenize = Kiwi.tokenize

    def record_texts(kiwi, texts, **options):
        received_texts.extend(texts)
        return tokenize(kiwi, texts, **options)

    monkeypatch.setattr(Kiwi, "tokenize", record_texts)
    return received_texts


@needs_kiwi
def test_every_token_gets_morphemes_with_sejong_tags(analyzer):
    forms = ["😀", "일이", "됐다", "2020.", "3.", "5.", "(", "a b", "\u200b", " ", "", "도와"]
    forms += ["https://example.org/a", "가" * 10**6]

    lemmas, tags = analyzer.analyze_words([forms])

    assert lemmas[:7] == ["😀", "일+이", "되+었+다", "2020.", "3.", "5.", "("]
    assert len(lemmas) == len(forms)
    assert all(lemmas)
    assert {tag for xpos in tags for tag in xpos.split("+")} <= SEJONG_TAGS


@needs_kiwi
@pytest.mark.parametrize("sentence", ["동생이 책을 읽었다. ", "동생과 책과 "])
def test_long_text_is_analyzed_in_bounded_segments(analyzer, kiwi_inputs, sentence):
    text = sentence * 3000

    analysis = analyzer.analyze_texts(["책", text])

    assert max(map(len, kiwi_inputs)) <= 10_002
    assert all(segment.endswith(" ") for segment in kiwi_inputs[1:])
    noun_starts = [start for start, form in zip(analysis.starts, analysis.forms, strict=True) if form == "동생"]
    assert noun_starts == list(range(len("책 "), len(text), len(sentence)))


@needs_kiwi
def test_cached_text_is_not_analyzed_again(analyzer, kiwi_inputs):
    cache = {}
    analyzer.analyze_texts(["비가 왔다.", "눈도 왔다."], cache)

    lemmas, _ = analyzer.analyze_words([["책을"], ["눈도", "왔다."]], cache)

    assert kiwi_inputs == ["비가 왔다.", "눈도 왔다.", "책을"]
    assert lemmas == ["책+을", "눈+도", "오+었+다+."]


def test_user_dictionary_accepts_common_separators():
    dictionary = read_user_dictionary(FAULTS / "user-dictionary.txt")

    assert dictionary.words == [("먹방하", "VV", 0), ("카뱅", "NNG", 0), ("구문", "NNG", 0)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("카뱅", ("카뱅", "NNP", 0)),
        ("아이폰 SE", ("아이폰 SE", "NNP", 0)),
        ("AC/DC", ("AC/DC", "NNP", 0)),
        ("카카오 뱅크 NNG", ("카카오 뱅크", "NNG", 0)),
        ("카뱅, NNG, 2", ("카뱅", "NNG", 2)),
        ("카뱅\tnng", ("카뱅", "NNG", 0)),
        ("카뱅\tNNP\t-5.5\t# 은행", ("카뱅", "NNP", -5.5)),
        ("핫하\tVA-R", ("핫하", "VA-R", 0)),
        ("용용\tEF\t-3", ("용용", "EF", -3)),
    ],
)
def test_user_dictionary_line_has_word_tag_and_score(write_file, line, expected):
    assert read_user_dictionary(write_file(f"# 주석\n\n{line}\n")).words == [expected]


@pytest.mark.parametrize(
    ("line", "message"),
    [("카뱅\tZZ", "Kiwi's tags"), ("카뱅\tNNG\thigh", "score"), ("카뱅,,,,NNP,*,T,카뱅,*,*,*,*", "score")],
)
def test_invalid_user_dictionary_line_is_reported(write_file, line, message):
    with pytest.raises(GumunError, match=f":2: expected .*{message}"):
        read_user_dictionary(write_file(f"책\n{line}\n"))


@needs_kiwi
def test_user_dictionary_in_kiwi_format_changes_analysis(write_file):
    path = write_file("바다사랑모임\tNNG\t5.0\n하늘사랑모임\tNNP\t-100\n뷁갔다\t가/VV + 었/EP + 다/EF\t5\n")

    lemmas, tags = KiwiAnalyzer(1, path).analyze_words([["바다사랑모임에", "뷁갔다"], ["하늘사랑모임에"]])

    assert lemmas[:2] == ["바다사랑모임+에", "가+었+다"]
    assert tags[0] == "NNG+JKB"
    assert lemmas[2] != "하늘사랑모임+에"


@needs_kiwi
def test_user_dictionary_rule_that_kiwi_rejects_is_reported(write_file):
    with pytest.raises(GumunError, match="Kiwi rejected an entry"):
        KiwiAnalyzer(1, write_file("뷁\t뷁뷁뷁/NNG + 을/JKO\n")).analyze_texts(["책"])
