"""Conversion to Universal Dependencies, checked with the official validator."""

import io
import unicodedata

import pytest
from generated_treebank import generate_treebank
from helpers import DATA, EXAMPLES, FAULTS, get_column, parse_conllu, run_cli
from udtools import Validator

HIGHEST_VALIDATION_LEVEL = 5


def format_arcs(sentence):
    return "|".join(f"{word['form']} {word['head']} {word['deprel']}" for word in sentence)


@pytest.mark.parametrize("intermediate_format", [None, "klue"])
def test_output_passes_official_validator(write_file, tmp_path, intermediate_format):
    paths = [DATA / "quirks.txt", DATA / "head-rules.txt", FAULTS / "ud-conversion.txt", EXAMPLES]
    input_path = write_file("\n".join([*(path.read_text("utf-8") for path in paths), generate_treebank(400)[0]]))
    if intermediate_format:
        input_path = write_file(run_cli("convert", input_path, "--to", intermediate_format).stdout)
    run_cli("convert", input_path, "--labels", "ud", "-o", tmp_path / "ud.conllu")
    report = io.StringIO()

    state = Validator(lang="ko", level=HIGHEST_VALIDATION_LEVEL, output=report).validate_files(
        [str(tmp_path / "ud.conllu")]
    )

    assert state.passed(), "\n".join(line for line in report.getvalue().split("\n") if "WARNING" not in line)


@pytest.mark.parametrize(
    ("text", "tree", "expected"),
    [
        (
            "형은 사과와 배와 감을 먹고 있었다.",
            "(S (NP_SBJ 형/NNG + 은/JX) (VP (VP (NP_OBJ (NP_CNJ 사과/NNG + 와/JC) (NP_OBJ (NP_CNJ 배/NNG + 와/JC)"
            " (NP_OBJ 감/NNG + 을/JKO))) (VP 먹/VV + 고/EC)) (VP 있/VX + 었/EP + 다/EF + ./SF)))",
            "형은 5 nsubj|사과와 5 obj|배와 2 conj|감을 2 conj|먹고 0 root|있었다 5 aux|. 5 punct",
        ),
        (
            "배, 감 및 귤",
            "(NP (NP_CNJ 배/NNG + ,/SP) (NP (AP (NP 감/NNG) (AP 및/MAG)) (NP 귤/NNG)))",
            "배 0 root|, 3 punct|감 1 conj|및 5 cc|귤 1 conj",
        ),
        (
            "지미 카터가 올 수 있게 됐다",
            "(S (NP_SBJ (NP 지미/NNP) (NP_SBJ 카터/NNP + 가/JKS)) (VP (S (NP_SBJ (VP_MOD 오/VV + ㄹ/ETM) (NP_SBJ 수/NNB))"
            " (VP 있/VV + 게/EC)) (VP 되/VV + 었/EP + 다/EF)))",
            "지미 3 nsubj|카터가 1 flat|올 0 root|수 3 obl|있게 4 fixed|됐다 3 compound",
        ),
        (
            "어제 산 사과(3.5㎏)를 줘.",
            "(VP (NP_OBJ (VP_MOD (AP 어제/MAG) (VP_MOD 사/VV + ㄴ/ETM)) (NP_OBJ 사과/NNG + (/SS + 3/SN + ./SP + 5/SN"
            " + ㎏/SW + )/SS + 를/JKO)) (VP 주/VV + 어/EF + ./SF))",
            "어제 2 advmod|산 3 acl|사과 8 obj|( 5 punct|3.5㎏ 3 appos|) 5 punct|를 3 case|줘 0 root|. 8 punct",
        ),
        (
            "민수를 책을 주었다",
            "(VP (NP_OBJ 민수/NNP + 를/JKO) (VP (NP_OBJ 책/NNG + 을/JKO) (VP 주/VV + 었/EP + 다/EF)))",
            "민수를 3 obl|책을 3 obj|주었다 0 root",
        ),
        (
            "나는 갈 것이다",
            "(S (NP_SBJ 나/NP + 는/JX) (VNP (VP_MOD 가/VV + ㄹ/ETM) (VNP 것/NNB + 이/VCP + 다/EF)))",
            "나는 2 nsubj|갈 0 root|것이다 2 advcl",
        ),
        (
            "이것은 산 것이다",
            "(S (NP_SBJ 이것/NP + 은/JX) (VNP (VP_MOD 사/VV + ㄴ/ETM) (VNP 것/NNB + 이/VCP + 다/EF)))",
            "이것은 3 nsubj|산 3 acl|것이다 0 root",
        ),
        (
            "가면 안 된다",
            "(VP (VP 가/VV + 면/EC) (VP (AP 안/MAG) (VP 되/VV + ㄴ다/EF)))",
            "가면 0 root|안 3 advmod|된다 1 compound",
        ),
        (
            "형은 자고, 동생은 논다.",
            "(S (S (NP_SBJ 형/NNG + 은/JX) (VP 자/VV + 고/EC + ,/SP))"
            " (S (NP_SBJ 동생/NNG + 은/JX) (VP 놀/VV + ㄴ다/EF + ./SF)))",
            "형은 2 nsubj|자고 0 root|, 5 punct|동생은 5 nsubj|논다 2 conj|. 2 punct",
        ),
        (
            "형은 자고 있고 동생은 논다",
            "(S (S (NP_SBJ 형/NNG + 은/JX) (VP (VP 자/VV + 고/EC) (VP 있/VX + 고/EC)))"
            " (S (NP_SBJ 동생/NNG + 은/JX) (VP 놀/VV + ㄴ다/EF)))",
            "형은 2 nsubj|자고 0 root|있고 2 aux|동생은 5 nsubj|논다 2 conj",
        ),
        (
            "맑고 푸른 하늘",
            "(NP (VP_MOD (VP 맑/VA + 고/EC) (VP_MOD 푸르/VA + ㄴ/ETM)) (NP 하늘/NNG))",
            "맑고 3 amod|푸른 1 conj|하늘 0 root",
        ),
        (
            "버스를 타고 갔다",
            "(VP (VP (NP_OBJ 버스/NNG + 를/JKO) (VP 타/VV + 고/EC)) (VP 가/VV + 았/EP + 다/EF))",
            "버스를 2 obj|타고 3 advcl|갔다 0 root",
        ),
    ],
)
def test_tokens_heads_and_relations_follow_ud(convert_text, text, tree, expected):
    (sentence,) = convert_text(f"; {text}\n{tree}\n", "--labels", "ud")

    assert format_arcs(sentence) == expected


def test_korean_constructions_follow_conventions(convert_text):
    sentences = convert_text((FAULTS / "ud-conversion.txt").read_bytes(), "--labels", "ud")

    assert list(map(format_arcs, sentences)) == [
        "동생이 3 nsubj|책을 3 obj|읽지 0 root|않았다 3 aux|. 3 punct",
        "코끼리는 3 nsubj:outer|코가 3 nsubj|길다 0 root|. 3 punct",
        "이것은 4 nsubj|내가 3 nsubj|산 4 acl|것이다 0 root|. 4 punct",
        "박민수씨가 6 nsubj|우리 3 nmod|집에서 6 obl|두 5 nummod|잔을 6 obj|마셨다 0 root|. 6 punct",
        "나는 3 nsubj|수영을 3 obj|할 0 root|수 3 obl|있다 4 fixed|. 3 punct",
    ]
    assert get_column(sentences[3], "upos") == ["PROPN", "PRON", "NOUN", "NUM", "NOUN", "VERB", "PUNCT"]
    assert get_column(sentences[4], "upos") == ["PRON", "NOUN", "VERB", "NOUN", "ADJ", "PUNCT"]


@pytest.mark.parametrize(
    ("text", "tree", "stem", "full_lemma"),
    [
        ("읽지 않았다", "(VP (VP 읽/VV + 지/EC) (VP 않/VX + 았/EP + 다/EF))", "않", "않+았+다"),
        ("'책'이었다", "(VNP '/SS + 책/NNG + '/SS + 이/VCP + 었/EP + 다/EF)", "이", "이+었+다"),
    ],
)
def test_auxiliary_lemma_is_stem(convert_text, text, tree, stem, full_lemma):
    (sentence,) = convert_text(f"; {text}\n{tree}\n", "--labels", "ud")

    assert sentence[-1]["upos"] == "AUX"
    assert sentence[-1]["lemma"] == stem
    assert sentence[-1]["misc"] == {"OrigLemma": full_lemma}


@pytest.mark.parametrize("form", ["\uf90a씨", unicodedata.normalize("NFD", "김씨")])
def test_output_is_nfc_with_original_form_in_misc(convert_text, form):
    (sentence,) = convert_text(f"; {form}\n(NP {form}/NNP)\n", "--labels", "ud")

    assert unicodedata.is_normalized("NFC", sentence.serialize())
    assert sentence[0]["form"] == unicodedata.normalize("NFC", form)
    assert sentence[0]["misc"]["OrigForm"].encode().decode("unicode_escape") == form


def test_conversion_to_ud_is_idempotent(write_file):
    output = run_cli("convert", DATA / "quirks.txt", "--labels", "ud").stdout

    assert parse_conllu(output)
    assert run_cli("convert", write_file(output), "--labels", "ud").stdout == output


def test_ud_labels_conflict_with_heads_option():
    assert "its own heads" in run_cli("convert", EXAMPLES, "--labels", "ud", "--heads", "rigid", status=2).stderr
