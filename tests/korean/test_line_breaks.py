"""Which line breaks end a sentence, in a passage and in a file."""

import random
import textwrap

import pytest
from helpers import FAULTS

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Passage
from gumun.document.layers import Layer
from gumun.formats import text as text_format
from gumun.formats.base import ReadOptions
from gumun.io.sources import Source
from gumun.korean.tokenizer import Tokenizer

ARTICLE = [
    "시는 다음 달부터 도심을 지나는 버스 노선 열두 개를 조정하고 심야 운행을 늘리겠다고 밝혔다.",
    "이번 조정은 지난해 실시한 교통량 조사 결과와 주민 의견을 바탕으로 마련되었다.",
    "바뀐 노선은 정류장 안내판과 시청 누리집에서 확인할 수 있다.",
]
HEADLINES = ["서울시, 심야 버스 노선 12개 조정", "코스피 사흘째 상승…외국인 순매수", "프로야구 개막전 전 구장 매진"]
CHAT = ["나 지금 가는 중", "너 어디야", "밥은 먹었어", "나 오늘", "늦을 것 같은데", "먼저 먹어 ㅋㅋ"]
LIST = ["준비물은 다음과 같이", "- 필기도구와 공책 그리고", "- 신분증", "2) 물과 간식을 담은", "3) 작은 가방"]
WRAPPED_ARTICLE = textwrap.fill(" ".join(ARTICLE), 30)


def list_texts(batch):
    words = Tokenizer(False).annotate_batch(batch).get_words()
    return [sentence.text for _, sentence in words.iterate_sentences()]


def split_passage(text, line_breaks="auto"):
    return list_texts(DocumentBatch(format="text", passages=[Passage(text)], line_breaks=line_breaks))


def read_records(texts, source=None, **options):
    source = source or Source(__file__, "a", format="text")
    chunks = text_format.split_records(source, texts, ReadOptions(**options))
    return (record for chunk in chunks for record in chunk.records)


def split_file(text, line_breaks="auto"):
    return [sentence for batch in text_format.read_string(text, line_breaks) for sentence in list_texts(batch)]


@pytest.fixture(params=[split_passage, split_file])
def split_text(request):
    return request.param


def test_short_wrapped_lines_are_joined(split_text):
    assert split_text((FAULTS / "hard-wrapped.txt").read_text("utf-8")) == [
        "어제 시장에서 산 사과를 동생이 맛있게 먹었다.",
        "오늘은 비가 많이 와서 집에 있었다.",
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", " \n  ", "\u2028"])
@pytest.mark.parametrize("width", [30, 40, 60])
def test_wrapped_article_is_joined_without_its_headline(split_text, width, newline):
    lines = [HEADLINES[0], *textwrap.wrap(" ".join(ARTICLE), width)]

    assert split_text(newline.join(lines)) == [HEADLINES[0], *ARTICLE]


@pytest.mark.parametrize("lines", [HEADLINES, CHAT, LIST, ["민수: 내가 어제 산 책을", "영희: 벌써 다 읽었다."]])
def test_unpunctuated_lines_stay_apart(split_text, lines):
    assert split_text("\n".join(lines)) == lines


@pytest.mark.parametrize("name", ["caption.txt", "parenthesis-line.txt"])
def test_caption_in_brackets_stays_apart(split_text, name):
    text = (FAULTS / name).read_text("utf-8")

    assert split_text(text) == text.splitlines()


def test_split_mode_ends_sentence_at_each_line(split_text):
    assert split_text("동생이 어제 산 책을\n재미있게 읽었다.", "split") == ["동생이 어제 산 책을", "재미있게 읽었다."]


def test_join_mode_reads_line_break_as_space(split_text):
    assert split_text("동생이\n책을\n읽었다.\n비가\n온다.", "join") == ["동생이 책을 읽었다.", "비가 온다."]


@pytest.mark.parametrize("line_breaks", ["auto", "join"])
@pytest.mark.parametrize("blank_line", ["\n\n", "\r\n\r\n", "\n \u200b\n"])
def test_blank_line_ends_sentence(split_text, line_breaks, blank_line):
    lines = ["어제 시장에서 산 사과를 동생이", "맛있게 먹었다."]

    assert split_text(blank_line.join(lines), line_breaks) == lines


@pytest.mark.parametrize("line_breaks", ["auto", "split", "join"])
def test_records_do_not_depend_on_chunk_boundaries(line_breaks):
    generator = random.Random(1)
    text = "\n".join(generator.choices([WRAPPED_ARTICLE, *HEADLINES, *CHAT, "", "\u200b"], k=60)) + "\n끝"
    expected = list(read_records([text], line_breaks=line_breaks))

    for size in (7, 50):
        texts = [text[start : start + size] for start in range(0, len(text), size)]
        assert list(read_records(texts, line_breaks=line_breaks)) == expected
    assert "".join(record.text for record in expected) == text


def test_joined_record_has_number_of_its_first_line():
    records = read_records([f"\n{WRAPPED_ARTICLE}\n끝\n"])

    assert [record.line for record in records] == [2, WRAPPED_ARTICLE.count("\n") + 3]


@pytest.mark.parametrize("line_breaks", ["auto", "join"])
def test_idle_pipe_does_not_wait_for_next_line(line_breaks):
    texts = iter(["동생이 어제 산 책을\n", "읽었다.\n"])

    records = read_records(texts, Source("-", "stdin", format="text", is_idle=True), line_breaks=line_breaks)

    assert next(records).text == "동생이 어제 산 책을\n"
    assert list(texts) == ["읽었다.\n"]


@pytest.mark.parametrize("line", ["비가 온다.\n", "비가 오고\n"])
def test_joined_passages_have_bounded_length(line):
    records = list(read_records([line * 80_000], line_breaks="join"))

    assert len(records) > 1
    assert "".join(record.text for record in records) == line * 80_000


def test_lines_are_not_joined_for_entity_tagging():
    records = read_records([WRAPPED_ARTICLE], layer=Layer.ENTITIES)

    assert [record.text for record in records] == WRAPPED_ARTICLE.splitlines(keepends=True)
