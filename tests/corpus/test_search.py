import csv
import io
import unicodedata
from xml.etree import ElementTree

import pytest
from helpers import EXAMPLES, build_conllu_record, parse_conllu, run_cli

import gumun
from gumun import Sentence, Word
from gumun.visualization.trees import SentenceTrees

OBJECT_PATTERN = 'pattern { V [dictionary_form="먹다"]; V -[NP_OBJ]-> O }'
RECORDS = [
    build_conllu_record("나는 3 NP_SBJ 나+는 NP+JX", "밥을 3 NP_OBJ 밥+을 NNG+JKO", "먹었다 0 VP 먹+었+다 VV+EP+EF", comments=["# sent_id = 1"]),
    build_conllu_record("책을 2 NP_OBJ 책+을 NNG+JKO", "본다 0 VP 보+ᆫ다 VV+EF", comments=["# sent_id = 2"]),
    build_conllu_record("빵을 2 NP_OBJ 빵+을 NNG+JKO", "먹고 4 VP 먹+고 VV+EC", "밥도 4 NP_OBJ 밥+도 NNG+JX", "먹자 0 VP 먹+자 VV+EF", comments=["# sent_id = 3"]),
]  # fmt: skip


@pytest.fixture
def corpus(write_file):
    return write_file("".join(RECORDS), "corpus/a.conllu")


def find_forms(clauses, corpus):
    return [match.words["X"].form for match in gumun.find_matches(f"pattern {{ {clauses} }}", corpus)]


def get_ids(output):
    return [sentence.metadata["sent_id"] for sentence in parse_conllu(output)]


def test_search_writes_each_sentence_once_with_marks(corpus):
    output = run_cli("search", OBJECT_PATTERN, corpus).stdout

    assert get_ids(output) == ["1", "3"]
    assert [word["misc"] for word in parse_conllu(output)[0]] == [
        None,
        {"SearchNode": "O", "SearchArc": "Yes"},
        {"SearchNode": "V"},
    ]


def test_search_replaces_earlier_marks_and_keeps_other_content(write_file):
    record = "# text = ab\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n1\ta\t_\t_\t_\t_\t2\tx\t_\t{}\n2\tb\t_\t_\t_\t_\t0\troot\t_\t{}\n\n"
    path = write_file(record.format("SearchNode=A|SearchArc=Yes", "SpaceAfter=No"))

    output = run_cli("search", "pattern { * -[root]-> R }", path).stdout

    assert output == record.format("_", "SpaceAfter=No|SearchNode=R|SearchArc=Yes")


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ('X [morpheme="먹", tag=EC|EP]', ["먹었다", "먹고"]),
        ('X [tagged_morpheme="도/JX"]', ["밥도"]),
        ("X [morpheme=ㄴ다]", ["본다"]),
        ("X [morpheme=ᆫ다]", ["본다"]),
        ('X [form=re"밥"]', []),
        ('X [form=re"밥."|"나는"]', ["나는", "밥을", "밥도"]),
        ("X [id=2, head=0]", ["본다"]),
        ('X []; X.lemma = "책+을" % a comment\n', ["책을"]),
        ("X []\n Y []\n X << Y\n X.dictionary_form = Y.dictionary_form", ["먹고"]),
        ("X [tag=VV] } pattern { X -[VP]-> Y", ["먹자"]),
    ],
)
def test_clause_selects_words(corpus, clauses, expected):
    assert find_forms(clauses, corpus) == expected


@pytest.mark.parametrize(
    "condition", ["Number__psor=Sing", '"Number[psor]"=*', "SpaceAfter=No", '"gloss"=x', r'form="\"\\"', "morpheme=q"]
)
def test_condition_reads_features_escapes_and_full_lemma(condition):
    word = Word('"\\', "p", xpos="A+B", feats="Number[psor]=Sing", misc="SpaceAfter=No|gloss=x|OrigLemma=p+q")

    assert find_forms(f"X [{condition}]", [Sentence([Word("other"), word])]) == [word.form]


@pytest.mark.parametrize(("pattern_form", "corpus_form"), [("NFD", "NFC"), ("NFC", "NFD"), ("NFD", "NFD")])
def test_search_ignores_normalization_form(write_file, pattern_form, corpus_form):
    path = write_file(unicodedata.normalize(corpus_form, "".join(RECORDS)))
    pattern = unicodedata.normalize(pattern_form, 'pattern { V [dictionary_form=먹다]; V -> O; O [form=re"[밥책]을"] }')

    assert gumun.search(pattern, path, count="O.form") == {("밥을",): 1}


def test_count_writes_most_frequent_values_first(corpus):
    output = run_cli("search", OBJECT_PATTERN, corpus.parent, "--count", "O.dictionary_form").stdout

    assert output == "O.dictionary_form\tcount\n밥\t2\n빵\t1\n"


def test_count_combines_fields_and_limits_rows(corpus):
    output = run_cli("search", OBJECT_PATTERN, corpus, "--count", "O.tag", "--count", "V.upos", "--limit", 2).stdout

    assert output == "O.tag\tV.upos\tcount\nNNG\t_\t3\nJKO\t_\t2\n"


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        *((form, f"'{form}") for form in ["=1+1", "+A1", "-1+1", "@SUM(A1)", "＝1", " =1"]),
        *((form, form) for form in ["-", "+", "-3.5%", "a=b", '"=1+1"', '"나는', "'나는"]),
        ("\x1b[2J\x9b", "\ufffd[2J\ufffd"),
    ],
)
def test_count_escapes_formulas_and_control_characters(write_file, form, expected):
    path = write_file(f"1\t{form}\t_\t_\t_\t_\t0\troot\t_\t_\n\n")

    output = run_cli("search", "pattern { X [] }", path, "--from", "conllu", "--count", "X.form").stdout

    assert list(csv.reader(io.StringIO(output), csv.excel_tab)) == [["X.form", "count"], [expected, "1"]]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("", "column 1: expected 'pattern', 'with' or 'without', got the end of the text"),
        ("global { is_tree }", "column 1: expected 'pattern', 'with' or 'without', got 'global'"),
        ("pattern { V [upos=VERB }", "column 24: expected ',', ']' or '|', got '}'"),
        ("pattern { V [upos=VERB]", "column 24: expected"),
        ("pattern {\n  V -[obj]> O\n}", "line 2, column 10: expected"),
        ('pattern { V [form="a] }', "column 19: the string has no closing quotation mark"),
        ('pattern { V [form=re"("] }', "column 19: invalid regular expression"),
        ("pattern { V [lema=a] }", "column 14: unknown field 'lema'; did you mean lemma?"),
        ("pattern { V [UPOS=a] }", "column 14: unknown field 'UPOS'; did you mean upos?"),
        ("pattern { V []; V < W }", "column 21: the node W is not declared"),
        ("pattern { V [] } without { S [] } without { S < V }", "column 45: the node S is not declared"),
        ("pattern { * -> * }", "column 16: an edge needs at least one node"),
        ("pattern { A -[3=x]-> B }", "column 15: expected 1"),
        ("pattern { A -> B; A.tag = B.tag }", "column 25: cannot compare tag"),
        ("pattern { \udcff }", "column 11: the text is not valid Unicode"),
        ("pattern {" + "".join(f"N{index} [];" for index in range(33)) + "}", "at most 32 nodes"),
    ],
)
def test_invalid_pattern_reports_column(pattern, message):
    with pytest.raises(gumun.GumunError) as error:
        gumun.search(pattern, [])

    assert message in str(error.value)


def test_syntax_error_aligns_caret_after_wide_characters(corpus):
    result = run_cli("search", 'pattern { V [form="먹다" ? }', corpus, status=2)

    assert result.stderr.splitlines()[-2:] == ['  pattern { V [form="먹다" ? }', " " * 27 + "^"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--count", "form"], "--count must be NODE.FIELD"),
        (["--count", "S.form"], "--count must name a node of the pattern (V, O), got 'S'"),
        (["--count", "O.from"], "did you mean form?"),
        (["--count", "O.form", "--to", "klue"], "cannot be combined with --to"),
    ],
)
def test_invalid_count_is_usage_error(corpus, options, message):
    assert message in run_cli("search", OBJECT_PATTERN, corpus, *options, status=2).stderr


@pytest.mark.parametrize("options", [{"limit": 0}, {"count": []}])
def test_search_function_rejects_invalid_options(options):
    with pytest.raises(gumun.GumunError, match="at least"):
        gumun.search(OBJECT_PATTERN, [], **options)


def test_named_head_of_root_edge_gives_warning(corpus):
    assert "* -[root]-> V" in run_cli("search", "pattern { R -[root]-> V }", corpus).stderr


def test_malformed_record_is_reported_unless_it_follows_limit(write_file):
    path = write_file(RECORDS[0] + "1\tb\n\n" + RECORDS[2])

    result = run_cli("search", OBJECT_PATTERN, path, status=3)
    limited_result = run_cli("search", OBJECT_PATTERN, path, "--limit", 1)

    assert get_ids(result.stdout) == ["1", "3"]
    assert f"{path}:6:" in result.stderr
    assert get_ids(limited_result.stdout) == ["1"]


def test_limit_spans_files(corpus, write_file):
    output = run_cli("search", OBJECT_PATTERN, corpus, write_file("".join(RECORDS)), "--limit", 3).stdout

    assert get_ids(output) == ["1", "3", "1"]


def test_search_reads_and_writes_other_formats(tmp_path):
    pattern = "pattern { V -[NP_OBJ]-> O }"
    expected = [
        item.text for item in gumun.read(EXAMPLES) if any(word.deprel == "NP_OBJ" and word.head for word in item.words)
    ]

    run_cli("search", pattern, EXAMPLES, "--to", "klue", "-o", tmp_path / "matches.tsv")

    assert expected
    assert [sentence.text for sentence in gumun.read(tmp_path / "matches.tsv", "klue")] == expected


@pytest.mark.parametrize("output_format", ["conllu", "conllx", "klue", "modu", "jsonl", "text"])
def test_search_without_matches_succeeds(corpus, output_format):
    result = run_cli("search", "pattern { X [form=none] }", corpus, "--to", output_format)

    assert "0 matching sentences" in result.stderr


def test_output_replaces_input_only_with_force(corpus):
    run_cli("search", OBJECT_PATTERN, corpus, "-o", corpus, status=2)
    with pytest.raises(gumun.GumunError):
        gumun.write(gumun.search(OBJECT_PATTERN, gumun.read(corpus)), corpus)
    run_cli("search", OBJECT_PATTERN, corpus, "-o", corpus, "--force")

    assert get_ids(corpus.read_text("utf-8")) == ["1", "3"]


def test_show_highlights_matches_in_terminal(corpus, write_file):
    path = write_file(run_cli("search", OBJECT_PATTERN, corpus, "--limit", 1).stdout)

    lines = run_cli("show", path).stdout.splitlines()[2:5]
    colored_lines = SentenceTrees(next(gumun.read(path)), None, True).render_text("", 80, True).splitlines()[2:5]

    assert [line.partition("  ← ")[2] for line in lines] == ["", "O", "V"]
    assert ["\x1b[1;32m" in line for line in colored_lines] == [False, True, True]


@pytest.mark.parametrize("padding_count", [0, 40], ids=["horizontal", "vertical"])
def test_show_highlights_matches_in_figures(corpus, tmp_path, padding_count):
    sentence = next(gumun.search(OBJECT_PATTERN, corpus))
    sentence.words += [Word("그리고", head=3, deprel="AP")] * padding_count
    gumun.write([sentence], tmp_path / "match.conllu")

    run_cli("show", tmp_path / "match.conllu", "--svg", tmp_path / "a.svg", "--html", tmp_path / "a.html")

    elements = [
        element for element in ElementTree.parse(tmp_path / "a.svg").iter() if "match" in element.get("class", "")
    ]
    assert sorted(element.text for element in elements if element.text) == ["NP_OBJ", "먹었다", "밥을"]
    assert 'class="arc match"' in (tmp_path / "a.html").read_text("utf-8")
