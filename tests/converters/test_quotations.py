"""Inlining quoted sentences in place of their placeholders."""

import pytest
from helpers import get_column, is_tree, parse_conllu, run_cli

import gumun

RAIN = "; Q1비가 온다.\n(S;Q1 (NP_SBJ 비/NNG + 가/JKS) (VP 오/VV + ㄴ다/EF + ./SF))\n"
GO = "; Q2가자.\n(VP;Q2 가/VV + 자/EF + ./SF)\n"
QUOTING = (
    '; 그는 "Q=2"라고 답했다.\n'
    '(S (NP_SBJ 그/NP + 는/JX) (VP (Q_CMP "/SS + Q="2/Q" + "/SS + 라고/JKQ) (VP 답하/VV + 았/EP + 다/EF + ./SF)))\n'
)
PLAIN = "; 끝\n(NP 끝/NNG)\n"
INLINED_TEXT = '그는 "비가 온다. 가자."라고 답했다.'


def list_texts(sentences):
    return [sentence.metadata["text"] for sentence in sentences]


def test_quotations_are_separate_by_default(convert_text):
    assert list_texts(convert_text(QUOTING + RAIN + GO)) == ['그는 "Q=2"라고 답했다.', "비가 온다.", "가자."]


@pytest.mark.parametrize(
    ("content", "sentence_id"),
    [
        (QUOTING + RAIN + GO, "a-1"),
        (RAIN + GO + QUOTING, "a-3"),
        (QUOTING + RAIN.replace("S;Q1", "S") + GO.replace(";Q2 ", ";Q7 "), "a-1"),
    ],
    ids=["following", "preceding", "wrong-root-markers"],
)
def test_quoted_sentences_replace_placeholder(convert_text, content, sentence_id):
    (sentence,) = convert_text(content, "--quotations", "inline")

    assert sentence.metadata == {"newdoc id": "a", "sent_id": sentence_id, "text": INLINED_TEXT}
    assert get_column(sentence, "head") == [5, 3, 4, 5, 0]
    assert get_column(sentence, "deprel") == ["NP_SBJ", "NP_SBJ", "VP", "VP_CMP", "VP"]


def test_inlined_quotation_is_clausal_complement_in_ud(convert_text):
    (sentence,) = convert_text(QUOTING + RAIN + GO, "--quotations", "inline", "--labels", "ud")

    relations = {word["form"]: word["deprel"] for word in sentence}
    assert [relations[form] for form in ("온다", "가자", "라고")] == ["parataxis", "ccomp", "case"]


@pytest.mark.parametrize("heads", ["rigid", "non-rigid", "rightmost"])
@pytest.mark.parametrize("tokens", ["eojeol", "leaf"])
def test_nested_quotation_is_inlined(write_file, heads, tokens):
    middle = "; Q2'U=1'고 했다.\n(VP;Q2 (Q_CMP '/SS + U=1/Q + '/SS + 고/JKQ) (VP 하/VV + 았/EP + 다/EF + ./SF))\n"
    innermost = "; U1춥다\n(VP;U1 춥/VA + 다/EF)\n"

    (sentence,) = gumun.convert(write_file(QUOTING + RAIN + middle + innermost), heads, tokens, quotations="inline")

    assert sentence.text == "그는 \"비가 온다. '춥다'고 했다.\"라고 답했다."
    assert is_tree([word.head for word in sentence.words])


@pytest.mark.parametrize(
    "content",
    [
        QUOTING + RAIN,
        QUOTING + GO + RAIN,
        QUOTING + PLAIN + RAIN + GO,
        QUOTING + "<teiHeader>\n</teiHeader>\n" + RAIN + GO,
    ],
    ids=["too-few", "out-of-order", "not-adjacent", "other-document"],
)
def test_unmatched_records_stay_separate(convert_text, content):
    assert list_texts(convert_text(content, "--quotations", "inline")) == list_texts(convert_text(content))


def test_malformed_quotation_is_rejected_alone(write_file):
    input_path = write_file(QUOTING + RAIN.replace("비가 온다.", "전혀 다른 말이 여기 적혀 있습니다") + GO)

    result = run_cli("convert", input_path, "--quotations", "inline", status=3)

    assert f"{input_path}:3: " in result.stderr
    assert list_texts(parse_conllu(result.stdout)) == ['그는 "Q=2"라고 답했다.', "가자."]


@pytest.mark.parametrize("group", [QUOTING + RAIN + GO, RAIN + GO + QUOTING], ids=["following", "preceding"])
def test_chunk_boundary_does_not_separate_group(write_file, group):
    input_path = write_file((group * 9 + PLAIN) * 120)
    assert input_path.stat().st_size > 1 << 18  # the size of the first chunk

    texts = [sentence.text for sentence in gumun.convert(input_path, quotations="inline")]

    assert texts == ([INLINED_TEXT] * 9 + ["끝"]) * 120
