"""Conversion of brackets to dependencies: irregular files, head rules and tokens."""

import subprocess
import sys
from itertools import product

import pytest
from generated_treebank import generate_treebank
from helpers import DATA, EXAMPLES, FAULTS, get_column, is_head_final, is_tree, parse_conllu, run_cli

RECORD = "; 하늘이 맑다.\n(S (NP_SBJ 하늘/NNG + 이/JKS)\n\t(VP 맑/VA + 다/EF + ./SF))\n"
HEADER = '<!DOCTYPE tei.2 [\n\t<!ENTITY % a "b">\n]>\n<teiHeader>\n<title>제목\n(A) 한글판\n; 주\n</teiHeader>\n<text>\n <body>\n'
FOOTER = " </body>\n</text>\n"


def read_expected_rows(name):
    records = (DATA / name).read_text("utf-8").partition("\n")[2].strip().split("\n\n")
    return [[line.split("\t") for line in record.split("\n")] for record in records]


def test_irregular_records_match_expected_file():
    sentences = parse_conllu(run_cli("convert", DATA / "quirks.txt").stdout)
    actual = [[[word["form"], str(word["head"]), word["deprel"]] for word in sentence] for sentence in sentences]
    assert actual == read_expected_rows("quirks.expected.tsv")


@pytest.mark.parametrize(("heads", "head_column"), [("rigid", 1), ("non-rigid", 2)])
def test_head_rules_match_expected_file(heads, head_column):
    sentences = parse_conllu(run_cli("convert", DATA / "head-rules.txt", "--tokens", "leaf", "--heads", heads).stdout)
    actual = [[(word["form"], str(word["head"])) for word in sentence] for sentence in sentences]
    assert actual == [
        [(row[0], row[head_column]) for row in rows] for rows in read_expected_rows("head-rules.expected.tsv")
    ]


def test_record_converts_to_exact_conllu(write_file):
    assert run_cli("convert", write_file(RECORD, "BG 01.txt")).stdout == (
        "# newdoc id = BG_01\n# sent_id = BG_01-1\n# text = 하늘이 맑다.\n"
        "1\t하늘이\t하늘+이\tNOUN\tNNG+JKS\t_\t2\tNP_SBJ\t_\t_\n2\t맑다.\t맑+다+.\tADJ\tVA+EF+SF\t_\t0\tVP\t_\t_\n\n"
    )


@pytest.mark.parametrize(
    "content",
    [
        (HEADER + RECORD * 2 + FOOTER).replace("\n", "\r\n").encode("utf-16"),
        (HEADER + RECORD * 2 + FOOTER).encode("cp949"),
        (RECORD + "\n" + RECORD).encode("utf-8-sig"),
        (HEADER + RECORD + FOOTER).encode("utf-16") * 2,
        RECORD.encode("utf-8-sig") * 2,
        RECORD + "\n \n\n" + RECORD.rstrip(),
        RECORD.replace("\n", "\n\n") * 2,
        RECORD.replace("\t", "") * 2,
        RECORD.replace("; 하늘이 ", "; 하늘이\n") * 2,
    ],
    ids=[
        "distributed",
        "cp949",
        "stripped",
        "concatenated",
        "byte-order-marks",
        "blank-lines",
        "double-spaced",
        "unindented",
        "wrapped",
    ],
)
def test_output_is_independent_of_encoding_and_layout(convert_text, content):
    expected = convert_text(RECORD)[0]

    sentences = convert_text(content)

    assert [list(sentence) for sentence in sentences] == [list(expected)] * 2
    assert [sentence.metadata["sent_id"] for sentence in sentences] == ["a-1", "a-2"]
    assert [sentence.metadata["text"] for sentence in sentences] == ["하늘이 맑다."] * 2


def test_each_file_and_header_starts_a_document(write_file):
    paths = [write_file(RECORD * 2, "a.txt"), write_file((HEADER + RECORD * 2 + FOOTER) * 2, "b.txt")]

    sentences = parse_conllu(run_cli("convert", *paths).stdout)

    assert [sentence.metadata.get("newdoc id") for sentence in sentences] == ["a", None, "b", None, "b-3", None]


def test_document_starts_at_first_valid_record(write_file):
    result = run_cli("convert", write_file("; 트리가 없다.\n" + RECORD * 2, "a.txt"), status=3)

    assert [sentence.metadata.get("newdoc id") for sentence in parse_conllu(result.stdout)] == ["a", None]


@pytest.mark.parametrize(
    ("form", "leaf", "lemma", "xpos"),
    [
        ("(가)", "(/SS + 가/NNG + )/SS", "(+가+)", "SS+NNG+SS"),
        ("(주)한빛", "(주)/NNP + 한빛/NNP", "(주)+한빛", "NNP+NNP"),
        ("1/2", "1/SN + //SP + 2/SN", "1+/+2", "SN+SP+SN"),
        ("km/H", "km/H/SL", "km/H", "SL"),
        ("1+1", "1/SN + +/SW + 1/SN", "1+++1", "SN+SW+SN"),
        ("C++", "C++/SL", "C++", "SL"),
        ("<가;", "</SS + 가/NNG + ;/SP", "<+가+;", "SS+NNG+SP"),
        ("했다", "하/VV + 았/EP + 다/EF", "하+았+다", "VV+EP+EF"),
        ("Q=2", "Q=2/Q", "Q=2", "Q"),
        ("Q=2", 'Q="2/Q"', "Q=2", "Q"),
        ("U=4", "U=4/Q", "U=4", "Q"),
        ("간", "가/VV + \u11ab/ETM", "가+ㄴ", "VV+ETM"),
        ("갑니다", "가/VV + \u1107니다/EF", "가+ㅂ니다", "VV+EF"),
        ("간", "가/VV + ㄴ/ETM", "가+ㄴ", "VV+ETM"),
        ("\uf90a씨", "\uf90a/SH + 씨/NNB", "\uf90a+씨", "SH+NNB"),
        ("책을", "책/NNG +을/JKO", "책+을", "NNG+JKO"),
        ("책을", "책/NNG+을/JKO", "책+을", "NNG+JKO"),
        ("책을", "+ 책/NNG  +  을/JKO ", "책+을", "NNG+JKO"),
        ("책을", "+ 책/NNG + 을/JKO", "책+을", "NNG+JKO"),
        ("책을", "책/NNG 을/JKO", "책+을", "NNG+JKO"),
        ("책을", "책/nng + 을/jko", "책+을", "NNG+JKO"),
        ("\u1100\u1161\u11ab", "\u1100\u1161/VV + \u11ab/ETM", "가+ㄴ", "VV+ETM"),
        ("책을", "책 + 을/JKO", "책+을", "NA+JKO"),
        ("책을", "책/NNG/NNG + /SP + 을/JKO", "책+을", "NNG+JKO"),
    ],
)
def test_leaf_is_parsed_into_morphemes(convert_text, form, leaf, lemma, xpos):
    (sentence,) = convert_text(f"; {form} 끝\n(NP (NP_NONE {leaf}) (NP 끝/NNG))\n")
    assert [sentence[0][name] for name in ("form", "lemma", "xpos", "deprel")] == [form, lemma, xpos, "NP"]
    assert sentence.metadata["text"] == f"{form} 끝"


@pytest.mark.parametrize(
    ("marker", "line", "text"), [("Q1", "Q13년", "3년"), ("U1", "U13년", "3년"), ("Q12", "Q123년", "3년")]
)
def test_root_marker_is_stripped_from_sentence_line(convert_text, marker, line, text):
    (sentence,) = convert_text(f"; {line}\n(NP;{marker} 3/SN + 년/NNB)\n")
    assert sentence.metadata["text"] == text
    assert sentence.metadata["quotation"] == marker
    assert sentence[0]["deprel"] == "NP"


def test_marker_is_stripped_whatever_the_root_label(convert_text):
    sentences = convert_text((FAULTS / "quotation-marker.txt").read_bytes())

    assert [sentence[0]["form"] for sentence in sentences] == ["비가", "눈이"]
    assert [sentence.metadata["quotation"] for sentence in sentences] == ["Q2", "Q1"]


@pytest.mark.parametrize(
    ("line", "leaf", "form"),
    [
        ("Q21980년", "1980/SN + 년/NNB", "1980년"),
        ("Q111월", "11/SN + 월/NNB", "11월"),
        ("U2 책", "책/NNG", "책"),
        ("Q1Q=2", "Q=2/Q", "Q=2"),
        ("Q1Q1의", "Q/SL + 1/SN + 의/JKG", "Q1의"),
        ("U2의", "U/SL + 2/SN + 의/JKG", "U2의"),
    ],
)
def test_only_text_that_leaves_lack_is_a_marker(convert_text, line, leaf, form):
    (sentence,) = convert_text(f"; {line}\n(NP {leaf})\n")

    assert get_column(sentence, "form") == [form]


def test_leaf_spanning_two_words_is_split_head_final(convert_text):
    (sentence,) = convert_text(
        "; 찬 바람 / 분다\n(S (NP_SBJ (DP 찬/MM) (NP_SBJ 바람/NNG + //SP)) (VP 불/VV + ㄴ다/EF))\n"
    )
    assert get_column(sentence, "lemma") == ["찬", "바람", "/", "불+ㄴ다"]
    assert get_column(sentence, "head") == [3, 3, 4, 0]
    assert get_column(sentence, "deprel") == ["DP", "NP", "NP_SBJ", "VP"]


def test_equal_leaf_and_word_counts_do_not_imply_alignment(convert_text):
    (sentence,) = convert_text('; "찬 바람 /\n(NP (L "/SS) (NP (DP 찬/MM) (NP 바람/NNG + //SP)))\n')
    assert get_column(sentence, "lemma") == ['"+찬', "바람", "/"]


def test_word_after_opening_quote_retains_its_head(convert_text):
    tree = '(S (L "/SS) (S (S (NP_SBJ (DP 새/MM) (NP_SBJ 꽃/NNG + 이/JKS)) (VP 피/VV + 었/EP + 다/EF)) (R "/SS)))'
    (sentence,) = convert_text(f'; "새 꽃이 피었다"\n{tree}\n')
    assert get_column(sentence, "head") == [2, 3, 0]
    assert get_column(sentence, "deprel") == ["DP", "NP_SBJ", "VP"]


def test_leaf_tokens_concatenate_to_eojeol(convert_text):
    tree = '(VP_CMP (VP (L "/SS) (VP (VP 돕/VV + 아/EC + 주/VX + 어/EF) (R "/SS))) (X_CMP 라고/JKQ))'
    (sentence,) = convert_text(f'; "도와줘"라고\n{tree}\n', "--tokens", "leaf")
    assert get_column(sentence, "form") == ['"', "도와줘", '"', "라고"]
    assert get_column(sentence, "misc") == [{"SpaceAfter": "No"}] * 3 + [None]


def test_opening_bracket_attaches_to_enclosed_phrase(convert_text):
    tree = "(NP (NP (NP (NP 민수/NNP) (L (/SS)) (NP 11/SN)) (R )/SS))"
    (sentence,) = convert_text(f"; 민수(11)\n{tree}\n", "--tokens", "leaf", "--heads", "non-rigid")
    assert get_column(sentence, "head") == [3, 3, 0, 3]


@pytest.mark.parametrize(
    ("malformed_record", "reason"),
    [
        ("; 하늘이 맑다.\n(S (NP_SBJ 하늘/NNG + 이/JKS) (VP 맑/VA + 다/EF)\n", "unbalanced brackets"),
        ("; 하늘이 맑다.\n(S (NP_SBJ 하늘/NNG + 이/JKS)))\n\t(VP 맑/VA + 다/EF))\n", "unbalanced brackets"),
        ("; 동생이 읽는다.\n(S (NP_SBJ 동생/NNG + 이/JKS) (VP (NP_OBJ 책/NNG + 을/JKO) (VP 읽/VV + 는다/EF + ./SF)))\n", "the sentence line lacks a word of the tree: '책+을'"),
        ("; 동생이 책을 읽는다.\n(S (NP_SBJ 동생/NNG + 이/JKS) (VP 읽/VV + 는다/EF + ./SF))\n", "the tree lacks a word of the sentence line"),
        ("; 전혀 다른말\n(S (NP_SBJ 하늘/NNG + 이/JKS) (VP 맑/VA + 다/EF))\n", "the sentence line and the tree are different sentences"),
        ("; 하늘이 맑다.\n(NP_SBJ 하늘/NNG + 이/JKS) (VP 맑/VA + 다/EF)\n", "the brackets do not form one tree"),
        ("; 하늘이 맑다.\n", "a sentence line with no tree"),
        ("(S (NP_SBJ 하늘/NNG + 이/JKS) (VP 맑/VA + 다/EF))\n", "a tree with no sentence line"),
        ("; 깊다\n" + "(VP " * 600 + "깊/VA + 다/EF" + ")" * 600 + "\n", "brackets nested 500 deep"),
    ],
)  # fmt: skip
def test_malformed_record_is_rejected_with_line_number(write_file, tmp_path, malformed_record, reason):
    path = write_file(RECORD + malformed_record + RECORD, "a.txt")
    result = run_cli("convert", path, status=3)
    assert f"{path}:4: {reason}" in result.stderr
    assert "Read 3 records from 1 sejong file; wrote 2, rejected 1." in result.stderr
    assert [sentence.metadata["sent_id"] for sentence in parse_conllu(result.stdout)] == ["a-1", "a-3"]
    run_cli("convert", path, "--rejects", tmp_path / "rejects")
    assert (tmp_path / "rejects").read_text("utf-8") == malformed_record + "\n"


def test_unary_and_ternary_nodes_are_converted(convert_text):
    (sentence,) = convert_text(
        "; 나는 밥을 먹는다\n(S (NP_SBJ (NP 나/NP + 는/JX)) (NP_OBJ 밥/NNG + 을/JKO) (VP (VP 먹/VV + 는다/EF)))\n"
    )
    assert get_column(sentence, "head") == [3, 3, 0]
    assert get_column(sentence, "deprel") == ["NP_SBJ", "NP_OBJ", "VP"]


@pytest.mark.parametrize(
    "text",
    [
        "(S (NP-SBJ (NNG 책) (JKS 이)) (VP (VA 많) (EF 다)))\n",
        "( (S\n  (NP-SBJ-1 (NNG 책) (JKS 이))\n  (VP (NP-OBJ (-NONE- *T*-1)) (VP (VA 많) (EF 다)))) )\n",
        "; 책이 많다\n(S (NP-SBJ 책/NNG+이/JKS) (VP (NP-OBJ *pro*) 많/VA+다/EF))\n",
    ],
)
def test_penn_style_brackets_are_converted(convert_text, text):
    first, second = convert_text(text * 2)
    for sentence in (first, second):
        actual = [[word[name] for name in ("form", "lemma", "head", "deprel")] for word in sentence]
        assert actual == [["책이", "책+이", 2, "NP_SBJ"], ["많다", "많+다", 0, "VP"]]


def build_chain_record(predicate, *followers):
    """Return a record of `내가 밥을 PREDICATE FOLLOWERS...`, in which the subject depends on the last word."""
    tree = f"(VP (NP_OBJ 밥/NNG + 을/JKO) (VP {predicate}))"
    for follower in followers:
        label = "NP_SBJ" if follower.startswith(("수/", "리/", "바/", "탓/NNG + 이/JKS", "적/")) else "VP"
        tree = f"({label} {tree} ({label} {follower}))"
    words = ["".join(morpheme.partition("/")[0] for morpheme in leaf.split(" + ")) for leaf in (predicate, *followers)]
    return f"; 내가 밥을 {' '.join(words)}\n(S (NP_SBJ 내/NP + 가/JKS) {tree})\n"


COPULA = " + 이/VCP + 다/EF"
ETM = "먹/VV + 을/ETM"
CHAINS = [
    ("먹/VV + 고/EC", "있/VX + 다/EF"),
    ("먹/VV + 지/EC + 는/JX", "않/VX + 다/EF"),
    *[(f"먹/VV + {ending}/EC", "되/VV + 다/EF") for ending in ("게", "도록", "면", "으면")],
    ("먹/VV + 으면/EC", "안/MAG", "되/VV + 다/EF"),
    ("먹/VV + 게/EC", "마련/NNB" + COPULA),
    *[(f"먹/VV + {ending}/EC", f"{verb}/VV + 다/EF") for ending in "아어" for verb in "보오"],
    *[("먹/VV + 기/ETN", f"{noun}/NNG{COPULA}") for noun in ("때문", "일쑤", "십상", "마련")],
    ("먹/VV + 기/ETN + 는/JX", "하/VV + 다/EF"),
    ("먹/VV + 기/ETN + 로/JKB", "하/VV + 다/EF"),
    *[(ETM, noun + COPULA) for noun in ("것/NNB", "정도/NNG", "노릇/NNG", "지경/NNG", "탓/NNG")],
    *[(ETM, f"{verb}/VX + 다/EF") for verb in ("만하", "듯하", "체하", "뻔하", "성싶")],
    *[(ETM, f"{noun}/NNB + 하/XSA + 다/EF") for noun in "만듯체뻔"],
    (ETM, "듯/NNB", "하/VV + 다/EF"),
    *[(ETM, noun, f"{verb}/VA + 다/EF") for noun in ("수/NNB", "리/NNB", "바/NNB", "탓/NNG + 이/JKS", "적/NNB") for verb in "있없"],
    *[(ETM, f"{noun}/NNB", last) for noun in "것거" for last in ("같/VA + 다/EF", "뿐/NNB" + COPULA)],
    (ETM, "뿐/NNB + 만/JX", "아니/VCN + 다/EF"),
    (ETM, "수/NNB", "있/VV + 게/EC", "되/VV + ㄹ/ETM", "것/NNB", "같/VA + 다/EF"),
]  # fmt: skip
NON_CHAINS = [
    ("먹/VV + 고/EC", "자/VV + 다/EF"),
    ("먹/VV + 고/EC", "되/VV + 다/EF"),
    ("먹/VV + 기/ETN + 를/JKO", "바라/VV + 다/EF"),
    (ETM, "사람/NNG" + COPULA),
    (ETM, "것/NNB + 을/JKO", "알/VV + 다/EF"),
]


@pytest.mark.parametrize("chain", CHAINS, ids=" ".join)
def test_chain_dependents_attach_to_main_predicate(convert_text, chain):
    text = build_chain_record(*chain)
    last = 2 + len(chain)
    heads = {
        rule: get_column(convert_text(text, "--heads", rule)[0], "head") for rule in ("rightmost", "rigid", "non-rigid")
    }
    assert heads["rightmost"] == [last, 3, *range(4, last + 1), 0]
    assert heads["rigid"] == [3, 3, *range(4, last + 1), 0]
    assert heads["non-rigid"] == [3, 3, 0, *range(3, last)]


@pytest.mark.parametrize("words", NON_CHAINS, ids=" ".join)
def test_non_chain_has_rightmost_head(convert_text, words):
    assert convert_text(build_chain_record(*words))[0][0]["head"] == 2 + len(words)


def test_rules_file_replaces_default_rules(convert_text, write_file):
    rules = write_file("# mine\r\n고/EC\t자/VV\t먹고 자다\r\n".encode("cp949"))
    assert convert_text(build_chain_record(*NON_CHAINS[0]), "--rules", rules)[0][0]["head"] == 3
    assert convert_text(build_chain_record(*CHAINS[0]), "--rules", rules)[0][0]["head"] == 4
    rules = write_file("\n고\t자/VV\n")
    assert f"{rules}:2: '고' is not FORM/TAG" in run_cli("convert", EXAMPLES, "--rules", rules, status=1).stderr


def test_non_rigid_main_predicate_inherits_chain_function(convert_text):
    tree = "(NP (VP_MOD (VP 먹/VV + 고/EC) (VP_MOD 싶/VX + 은/ETM)) (NP 밥/NNG))"
    (sentence,) = convert_text(f"; 먹고 싶은 밥\n{tree}\n", "--heads", "non-rigid")
    assert get_column(sentence, "deprel") == ["VP_MOD", "VP_MOD", "NP"]


@pytest.mark.parametrize(
    ("leaf", "upos"),
    [
        ("사과/NNG + 와/JC", "NOUN"),
        ("공부/NNG + 하/XSV + 고/EC", "VERB"),
        ("깨끗/XR + 하/XSA + 게/EC", "ADJ"),
        ("서울/NNP + 에/JKB", "PROPN"),
        ("3/SN + 년/NNB", "NOUN"),
        ("사과/NNG + (/SS + 3/SN + )/SS", "NOUN"),
        ("읽/VV + 어/EC + 보/VX + 다/EF", "VERB"),
        ("싶/VX + 다/EF", "AUX"),
        ("를/JKO", "ADP"),
        ("./SF", "PUNCT"),
        ("%/SW", "SYM"),
    ],
)
def test_upos_is_derived_from_content_morpheme(convert_text, leaf, upos):
    form = "".join(morpheme.partition("/")[0] for morpheme in leaf.split(" + "))
    assert convert_text(f"; {form}\n(NP {leaf})\n")[0][0]["upos"] == upos


def test_generated_records_align_every_word(convert_text):
    text, lemmas = generate_treebank(3000, typo_probability=0.3)
    assert [get_column(sentence, "lemma") for sentence in convert_text(text)] == lemmas


@pytest.mark.parametrize(("heads", "tokens"), list(product(["rigid", "non-rigid", "rightmost"], ["eojeol", "leaf"])))
def test_every_heads_and_tokens_combination_gives_valid_tree(convert_text, heads, tokens):
    parenthetical = "(NP_PRN (L (/SS) (NP_PRN (NP (NP 이하/NNG) (NP 한국/NNP + 시각/NNG)) (R )/SS)))"
    text = (
        f"; 1일(이하 한국시각)\n(NP (NP 1/SN + 일/NNB) {parenthetical})\n"
        + generate_treebank(400, typo_probability=0.3)[0]
    )
    sentences = convert_text(text, "--heads", heads, "--tokens", tokens)
    assert len(sentences) == 401
    for sentence in sentences:
        assert is_tree(get_column(sentence, "head"))
        assert heads == "non-rigid" or is_head_final(get_column(sentence, "head"))
        spaced_forms = [word["form"] + ("" if word["misc"] else " ") for word in sentence]
        assert "".join(spaced_forms).strip() == sentence.metadata["text"]


def test_400_word_sentence_is_converted(convert_text):
    (sentence,) = convert_text(f"; {'책 ' * 400}\n" + "(NP (NP 책/NNG) " * 399 + "(NP 책/NNG)" + ")" * 399)
    assert get_column(sentence, "head") == [400] * 399 + [0]


def test_title_line_is_reported_and_records_are_converted(write_file):
    input_path = write_file("말뭉치 1부\n" + RECORD * 2)

    result = run_cli("convert", input_path, status=3)

    assert f"{input_path}:1: " in result.stderr
    assert len(parse_conllu(result.stdout)) == 2


def test_conversion_does_not_import_nltk():
    script = f"import sys, gumun; list(gumun.convert({str(EXAMPLES)!r})); sys.exit('nltk' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
