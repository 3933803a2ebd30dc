"""Reading, writing, comparing and showing entities in every format."""

import json
import random
import unicodedata

import pytest
from helpers import DATA, FAULTS, run_cli
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2, IOBES
from text_mutation import mutate_text

from gumun import GumunError, ner

MODEL = DATA / "ner-format-2"
TEXT = "김 씨는 서울에서 왔다"
MENTIONS = [("김", "PS"), ("서울", "LC")]
TAGS = ["B-PS", "O", "O", "O", "O", "B-LC", "I-LC", "O", "O", "O", "O", "O"]
CHARACTER_ROWS = "".join(f"{character}\t{tag}\n" for character, tag in zip(TEXT, TAGS, strict=True))
INLINE = "<김:PS> 씨는 <서울:LC>에서 왔다"
MODU = {
    "id": "a",
    "form": TEXT,
    "word": [],
    "NE": [{"label": "LC", "begin": 5, "end": 7}, {"label": "PS", "begin": 0, "end": 1}],
}
ETRI = {
    "text": f" {TEXT}",
    "word": [],
    "morp": [{"id": 0, "position": 40}, {"id": 3, "position": 51}],
    "NE": [{"text": "김", "type": "PS", "begin": 0, "end": 0}, {"text": "서울", "type": "LC", "begin": 3, "end": 3}],
}
SAMPLES = {
    "characters": CHARACTER_ROWS,
    "klue": f"## 컬럼명 : CHAR\tNE_TAG\n## a\t{INLINE}\n{CHARACTER_ROWS}\n",
    "bioes": CHARACTER_ROWS.replace("B-PS", "S-PS").replace("I-LC", "E-LC"),
    "iob1": CHARACTER_ROWS.replace("B-", "I-"),
    "lower-case": CHARACTER_ROWS.replace("B-", "b-").replace("\tO", "\to"),
    "title": f"My corpus\n{CHARACTER_ROWS}",
    "header-row": f"token\ttag\n{CHARACTER_ROWS}",
    "spaces": CHARACTER_ROWS.replace("\t", " "),
    "inline": INLINE,
    "jsonl": json.dumps(
        {"text": TEXT, "entities": [{"start": 0, "end": 1, "type": "PS"}, {"start": 4, "end": 7, "type": "LC"}]}
    ),
    "modu": json.dumps({"document": [{"sentence": [MODU]}]}),
    "etri": json.dumps({"sentence": [ETRI]}),
}


def list_mentions(passage):
    return [(passage.text[start:end], entity_type) for start, end, entity_type in passage.all_entities]


def count_records(text, format):
    return text.count("\n" if format == "jsonl" else "\n\n")


def tag_file(*arguments, status=0):
    return run_cli("ner", "tag", "-m", MODEL, *arguments, status=status).stdout


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_format_gives_same_entities(write_file, name, encoding):
    (passage,) = ner.read(write_file(SAMPLES[name].replace("\n", "\r\n").encode(encoding)))

    assert passage.text.strip() == TEXT
    assert list_mentions(passage) == MENTIONS


@pytest.mark.parametrize(
    ("content", "texts", "mentions"),
    [
        ("#tag\tO\nNew\tB-loc\nYork\tI-loc\n\t\n#\tO\n1\tO\n", ["#tag New York", "# 1"], [("New York", "loc")]),
        ("# text = 去了New York。\n1\t去了\tO\t-\t-\n2\tNew\tB-LOC\t-\tx\n3\tYork\tI-LOC\t-\tx\n4\t。\tO\t-\t-\n", ["去了New York。"], [("New York", "LOC")]),
        ("東京\tB-GPE\nに\tO\n行く\tO\n", ["東京に行く"], [("東京", "GPE")]),
        ("-DOCSTART- -X- -X- O\n\nEU NNP B-NP B-ORG\nrejects VBZ B-VP O\n", ["EU rejects"], [("EU", "ORG")]),
        ("영화 <<레이:PS>>는\n", ["영화 <레이>는"], [("레이", "PS")]),
    ],
)  # fmt: skip
def test_word_level_file_retains_tokens(write_file, content, texts, mentions):
    passages = list(ner.read(write_file(content)))

    assert [passage.text for passage in passages] == texts
    assert list_mentions(passages[0]) == mentions


def test_etri_entity_is_occurrence_at_its_morpheme(write_file):
    sentence = {
        "text": "서울 대 서울",
        "morp": [{"id": 0, "position": 0}, {"id": 2, "position": 11}],
        "NE": [{"text": "서울", "type": "LC", "begin": 2}],
    }

    (passage,) = ner.read(write_file(json.dumps({"sentence": [sentence]})))

    assert passage.entities == [(5, 7, "LC")]


@pytest.mark.parametrize(
    ("name", "mentions"),
    [
        ("modu-lower-case-ne.json", [("김민수", "PS"), ("서울", "LC")]),
        ("etri-sentence-list.json", [("김민수", "PS_NAME")]),
    ],
)
def test_json_variant_is_read(name, mentions):
    (passage,) = ner.read(FAULTS / name)

    assert list_mentions(passage) == mentions


@pytest.mark.parametrize(
    "content",
    [
        (FAULTS / "angle-brackets.txt").read_text("utf-8"),
        (FAULTS / "quiz.txt").read_text("utf-8"),
        "서울은 수도이다. O\n부산은 항구 도시이다. O\n",
        "<속보:KBS> 비가 온다.\n<단독:KBS> 눈이 온다.\n",
        f"{INLINE}\n비가 온다.\n눈이 온다.\n",
    ],
)
def test_prose_resembling_annotation_is_tagged_as_text(write_file, content):
    output = tag_file(write_file(content))

    assert [json.loads(line)["text"] for line in output.splitlines()] == content.splitlines()


@pytest.mark.parametrize("entity_type", ["LC", "LCP_CITY", "STATION"])
def test_inline_file_is_detected_for_tagging(write_file, entity_type):
    names = ["서울", "부산", "대구", "대전", "광주"]

    output = tag_file(write_file("".join(f"<{name}:{entity_type}>에 왔다\n" for name in names)))

    assert [json.loads(line)["text"] for line in output.splitlines()] == [f"{name}에 왔다" for name in names]


def test_raw_modu_corpus_is_tagged_by_paragraph():
    passage = json.loads(tag_file(FAULTS / "modu-paragraphs.json"))

    assert passage["id"] == "NWRW1.1.1"
    assert passage["form"] == "김민수가 서울에서 책을 읽었다. 그리고 잤다."


def test_tagging_retains_titles_and_malformed_records(write_file):
    content = f"My corpus\n{CHARACTER_ROWS}\n가\tO\n나\n\n{CHARACTER_ROWS}\n"

    output = tag_file(write_file(content), write_file(content), status=3)

    first_cells = [line.partition("\t")[0] for line in (content * 2).split("\n")]
    assert [line.partition("\t")[0] for line in output.split("\n")] == first_cells


@pytest.mark.parametrize("format", ["jsonl", "inline", "bio", "klue-ner"])
def test_round_trip_preserves_entities(write_file, tmp_path, format):
    ner.write(write_file(INLINE), tmp_path / "out", format)

    assert [str(passage) for passage in ner.read(tmp_path / "out")] == [INLINE]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("가\tO\n나\tO\n\n다\tO\n라\n", ":4: a row with no BIO tag"),
        ("1\t가\tO\n\n2\t나\tO\n", "IDs out of order"),
        *((f"## a{separator}<가:LC>나다\n가{separator}B-LC\n나{separator}O\n다{separator}O\n", "with tabs") for separator in ",;"),
        ('## a\t"<가:LC>나다"\n가\t"B-LC"\n나\t"O"\n다\t"O"\n', "quotation marks"),
        ('{"text": "가", "entities": [{"start": 0, "end": 2, "type": "A"}]}', "covers no part of the text"),
        ('{"text": "가나", "entities": [{"start": 0, "end": 2, "type": "A"}, {"start": 1, "end": 2, "type": "B"}]}', "overlap"),
    ],
)  # fmt: skip
def test_malformed_record_raises_with_reason(write_file, content, reason):
    with pytest.raises(GumunError, match=reason):
        list(ner.read(write_file(content)))


@pytest.mark.parametrize("name", SAMPLES)
def test_every_damaged_record_is_read_or_rejected(write_file, tmp_path, name):
    rng = random.Random(name)
    passages = []

    for _ in range(60):
        content = mutate_text(SAMPLES[name], rng)
        rejects = []
        try:
            file_passages = list(ner.read(write_file(content), on_reject=rejects.append))
        except GumunError:
            continue
        assert file_passages or rejects or not content.strip(), content
        passages += [passage for passage in file_passages if passage.text.strip()]

    assert len(passages) >= (1 if name in ("jsonl", "modu", "etri") else 10)
    tagged_passages = ner.load(MODEL)(passages)
    for format in ("bio", "klue-ner", "jsonl"):
        ner.write(passages + tagged_passages, tmp_path / format, format)
        assert count_records((tmp_path / format).read_text("utf-8"), format) == 2 * len(passages)


@pytest.mark.parametrize(("scheme", "prefixes"), [(IOB2, "BBI"), (IOBES, "BIESSS")])
@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_seqeval_strict_scores(write_file, scheme, prefixes, seed):
    rng = random.Random(seed)
    tag_set = ["O", *(f"{prefix}-{entity_type}" for prefix in prefixes for entity_type in "XY")]
    gold = [rng.choices(tag_set, k=rng.randint(1, 9)) for _ in range(150)]
    system = [[rng.choice(tag_set) if rng.random() < 0.3 else tag for tag in tags] for tags in gold]
    paths = [
        write_file("\n".join("".join(f"word\t{tag}\n" for tag in tags) for tags in corpus)) for corpus in (gold, system)
    ]

    results = json.loads(run_cli("ner", "evaluate", *paths, "--json").stdout)

    report = classification_report(gold, system, mode="strict", scheme=scheme, output_dict=True)
    for label, actual in {"micro avg": results, "X": results["by_label"]["X"], "Y": results["by_label"]["Y"]}.items():
        assert actual["precision"] == pytest.approx(100 * report[label]["precision"])
        assert actual["recall"] == pytest.approx(100 * report[label]["recall"])
        assert actual["f1"] == pytest.approx(100 * report[label]["f1-score"])
        assert actual["gold"] == report[label]["support"]


def test_evaluation_ignores_format_spacing_and_normalization(write_file):
    system_path = write_file(unicodedata.normalize("NFD", INLINE.replace(" ", "  ")))

    assert {ner.evaluate(write_file(content), system_path)["f1"] for content in SAMPLES.values()} == {100}
    assert "F1" in run_cli("ner", "evaluate", system_path, system_path).stdout


@pytest.mark.parametrize(
    ("gold", "system", "message"),
    [
        (INLINE, "<박:PS> 씨", "the texts differ at sentence 1"),
        (f"{INLINE}\n{INLINE}", INLINE, "system has ended"),
        (INLINE, TEXT, "no entity tags"),
    ],
)
def test_evaluation_refuses_mismatched_or_untagged_file(write_file, gold, system, message):
    assert message in run_cli("ner", "evaluate", write_file(gold), write_file(system), status=1).stderr


@pytest.mark.parametrize(
    ("name", "options"), [("klue", []), ("inline", []), ("jsonl", []), ("modu", ["--layer", "entities"])]
)
def test_show_highlights_entities(write_file, name, options):
    assert INLINE in run_cli("show", write_file(SAMPLES[name]), *options).stdout


def test_show_escapes_entity_text_in_html_and_svg(write_file):
    input_path = write_file(json.dumps({"text": "<b>x</b>", "entities": [{"start": 0, "end": 3, "type": "A&"}]}))

    html = run_cli("show", input_path, "--html", "-").stdout
    svg = run_cli("show", input_path, "--svg", "-").stdout

    assert "<mark>&lt;b&gt; <small>A&amp;</small></mark>x&lt;/b&gt;" in html
    assert ">&lt;b&gt;</text>" in svg
