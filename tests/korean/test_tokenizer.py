"""Tokens and sentences, without Kiwi."""

import random
import re
import subprocess
import sys
import unicodedata

import pytest
from helpers import FAULTS

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Passage
from gumun.korean.boundary_model import WEIGHTS_PATH
from gumun.korean.character_classes import CLASSES, SPACE
from gumun.korean.enclosures import MAX_QUOTATION_LENGTH
from gumun.korean.tokenizer import Tokenizer

PROSE = ["동생이 책을 읽었다.", "고양이가 소파 위에서 잔다.", "우리는 주말에 산에 올랐다."]


def tokenize(*texts, splits_punctuation=False, format="text", line_breaks="auto"):
    batch = DocumentBatch(format=format, passages=list(map(Passage, texts)), line_breaks=line_breaks)
    return Tokenizer(splits_punctuation).annotate_batch(batch)


def list_sentences(batch):
    return [sentence for _, sentence in batch.get_words().iterate_sentences()]


def split_sentences(text, **options):
    return [sentence.text for sentence in list_sentences(tokenize(text, **options))]


def split_tokens(text):
    (sentence,) = list_sentences(tokenize(text, splits_punctuation=True, format="lines"))
    return [word.form for word in sentence.words]


def read_fault(name):
    return (FAULTS / name).read_text("utf-8")


def unescape_spaces(misc, key, default):
    match = re.search(rf"{key}=([^|]*)", misc)
    return match[1].replace(r"\s", " ").encode().decode("unicode_escape") if match else default


def rebuild_text(sentences):
    return "".join(
        unescape_spaces(word.misc, "SpacesBefore", "")
        + word.form
        + unescape_spaces(word.misc, "SpacesAfter", "" if "SpaceAfter=No" in word.misc else " ")
        for sentence in sentences
        for word in sentence.words
    )


@pytest.mark.parametrize(
    "marked_text",  # | is a token boundary with no space
    [
        "3.5배|(|약 1,000원|)|가 12:30에 됐다|.",
        "“|가자|”|고 했다|...|왜|?|!",
        "사과|ㆍ|배|·|포도|•|감",
        "7.6|%|와 10|㎞|로",
        "1950~1960년대|, 서울|~|부산",
        "``|간다|''|고",
        "shop24.com에서|/|청와대.kr",
        "(|https://example.org/위키/a_(b)?q=1&r=-2#끝|)|.",
        "example.com/a?b=1|,",
        "<|a.b_@mail-host.co.kr|>",
        "👨‍👩‍👧🇰🇷1️⃣👍🏽|!",
        "B.C. 5",
    ],
)
def test_punctuation_is_split_as_in_ud(marked_text):
    assert split_tokens(marked_text.replace("|", "")) == re.split("[ |]", marked_text)


def test_domain_name_is_one_token_and_araea_is_punctuation():
    assert split_tokens(read_fault("domain-name.txt")) == ["예약은", "shop24.com", "에서", "받습니다", "."]
    assert split_tokens(read_fault("araea.txt")) == ["사과", "ㆍ", "배", "ㆍ", "포도를", "샀다", "."]


def test_tokens_match_regular_expression():
    punctuation = re.escape(""".,?!:;"()[]“”…·/-""")
    token = re.compile(rf"(?:[^\s{punctuation}]|(?<=[0-9a-z])[.,:/-](?=[0-9a-z]))+|\.+|…+|\S")
    text = "".join(random.Random(1).choices("""가나a1漢😀  .,?!;"()[]“”…·/-""", k=20_000))

    assert split_tokens(text) == token.findall(text)


def test_space_class_is_python_white_space():
    assert (CLASSES == SPACE).tolist() == [chr(code_point).isspace() for code_point in range(len(CLASSES))]


@pytest.mark.parametrize("splits_punctuation", [False, True])
@pytest.mark.parametrize("line_breaks", ["auto", "split", "join"])
def test_each_passage_is_rebuilt_exactly(splits_punctuation, line_breaks):
    fragments = [
        "됐다",
        "줘",
        "책을",
        ".",
        "?!",
        "(",
        ")",
        '"',
        "…",
        "😀",
        "👨‍🎨",
        "https://example.org/a?b=1",
        "_",
        "|",
    ]
    fragments += ["\\", "1", "\uf90a", unicodedata.normalize("NFD", "한글이다.é"), "\u0301", "\u1100", "\U0010ffff"]
    fragments += ["\u200b", "\xad", "\ufe0f", "\n", "\r\n", "\n\n", "\t", "\xa0", "\u2028", "\x85", "\0", *[" "] * 9]
    generator = random.Random(2)
    texts = ["".join(generator.choices(fragments, k=generator.choice([0, 1, 2, 3, 60]))) for _ in range(600)]

    batch = tokenize(*texts, splits_punctuation=splits_punctuation, line_breaks=line_breaks)

    sentences = iter(list_sentences(batch))
    for text, sentence_count in zip(texts, batch.sentence_counts, strict=True):
        passage_sentences = [next(sentences) for _ in range(sentence_count)]
        is_blank = not re.sub("[\\s\u200b\xad\ufe0f]", "", text)
        assert rebuild_text(passage_sentences) == ("" if is_blank else text)
        for sentence in passage_sentences:
            spaced_forms = [word.form + ("" if "SpaceAfter=No" in word.misc else " ") for word in sentence.words]
            assert sentence.comments == [f"# text = {''.join(spaced_forms).rstrip(' ')}"]
            assert all(word.form.strip("\u200b\xad\ufe0f") for word in sentence.words)
    assert next(sentences, None) is None


def test_result_does_not_depend_on_other_passages():
    texts = [*PROSE, "배고파 뭐 먹지", '"', "좋아요 😀", "그는 말했다. 가자", '" 끝', "ㅋㅋ", "책을 동생이\n읽었다."]
    texts = [" ".join(random.Random(seed).sample(texts, 3)) for seed in range(60)]

    batch = tokenize(*texts)

    assert [sentence.text for sentence in list_sentences(batch)] == [
        sentence for text in texts for sentence in split_sentences(text)
    ]


@pytest.mark.parametrize("texts", [(), ("",), (" \n", "\u200b")])
def test_blank_passages_have_no_sentences(texts):
    batch = tokenize(*texts)

    assert batch.sentence_counts.tolist() == [0] * len(texts)
    assert len(batch.words) == 0


@pytest.mark.parametrize("line", read_fault("sentence-starts.txt").splitlines())
def test_sentence_may_start_with_any_character(line):
    assert split_sentences(line) == ["회담은 어제 끝났다.", line.removeprefix("회담은 어제 끝났다. ")]


@pytest.mark.parametrize(
    "expected",
    [
        ["국물이 정말 진하네요😋😋", "다음에 또 오겠습니다👍"],
        ["국물이 정말 진하네요. 😋 👨‍🍳", "다음에 또 오겠습니다. 👍"],
        ["진짜 재밌었어요 ㅋㅋㅋ", "꼭 보세요 ^^"],
        ["배송이 정말 빨라요", "포장도 깔끔합니다", "또 주문할게요"],
        ["오늘 날씨 알려줘", "내일은 비가 올까?"],
        ["법은 2020. 3. 5. 개정되었다.", "물가는 3.5% 올랐다."],
        ["1. 이 법은 공포한 날부터 시행한다."],
        ['그는 "내일 다시 오겠다." 하고 말했다.', "나는 웃었다."],
        ["그는 “문을 닫았다. 내일 오라.”고 말했다.", "나는 웃었다."],
        ["그는 책(절판되었다. 값이 비싸다(5만 원). 귀하다)을 샀다.", "나는 웃었다."],
        ["주소는 https://example.org/?검색 이다."],
    ],
)
def test_sentences_are_split_at_spaces(expected):
    assert split_sentences(" ".join(expected)) == expected


def test_sentences_are_split_after_terminator_without_space():
    assert split_sentences("".join(PROSE)) == PROSE


def test_closed_quotation_is_not_split():
    assert split_sentences(read_fault("long-quotation.txt"))[0].startswith("“오늘은 문을 닫았어요. 내일 다시 오세요.”")


def test_long_quotation_is_split():
    sentences = PROSE * (MAX_QUOTATION_LENGTH // 20)

    assert len(split_sentences(f"“{' '.join(sentences)}”")) == len(sentences)


@pytest.mark.parametrize("mark", "\"'“‘([「")
def test_unmatched_mark_does_not_stop_splitting(mark):
    expected = [mark + PROSE[0], *PROSE[1:], f"그는 {mark}꿈을 꾸었다.", *PROSE]

    assert split_sentences(" ".join(expected)) == expected


def test_emoticons_are_not_brackets():
    sentences = split_sentences(read_fault("emoticon-brackets.txt"))

    assert sentences[-6:] == [*PROSE[1:], *PROSE, "좋다 :)"]


@pytest.mark.parametrize("invisible", ["\u200b", "\xad", "\u200e", "\ufeff"])
def test_invisible_characters_do_not_change_boundaries(invisible):
    text = "동생이 책(소설)을 읽었다. 재밌어요 꼭 보세요"
    expected = list_sentences(tokenize(text, splits_punctuation=True))

    sentences = list_sentences(tokenize(invisible.join(["", *text, ""]), splits_punctuation=True))

    assert [[word.form.replace(invisible, "") for word in sentence.words] for sentence in sentences] == [
        [word.form for word in sentence.words] for sentence in expected
    ]


@pytest.mark.parametrize("prose_count", [0, 3])
def test_decomposed_hangul_has_same_boundaries(prose_count):
    text = " ".join(["배송이 정말 빨라요 포장도 깔끔합니다", *PROSE[:prose_count]])
    expected = [unicodedata.normalize("NFD", sentence) for sentence in split_sentences(text)]

    assert split_sentences(unicodedata.normalize("NFD", text)) == expected
    assert len(expected) > 1


def test_lines_format_has_one_sentence_for_each_passage():
    assert split_sentences("비가 왔다. 눈도\n\n왔다.", format="lines") == ["비가 왔다. 눈도 왔다."]


def test_tokenizer_imports_no_analyzer_and_has_small_weights():
    script = "import sys, gumun.korean.tokenizer; sys.exit(bool({'kiwipiepy', 'torch'} & set(sys.modules)))"

    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
    assert WEIGHTS_PATH.stat().st_size < 600_000
