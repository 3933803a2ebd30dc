import csv
import datetime
import decimal
import gzip
import io
import json
import subprocess

import pyarrow as pa
import pytest
from helpers import COMMAND, DATA, FAULTS, parse_conllu, run_cli
from pyarrow import parquet

from gumun.errors import GumunError
from gumun.formats.base import ReadOptions
from gumun.formats.reader import read_batches
from gumun.io import sources
from gumun.io.sources import find_sources

ROWS = [
    {"id": "007", "text": '비가 온다.\r\n\r\n눈도, "많이" 온다.', "note": "a;b"},
    {"id": "8", "text": "", "note": ""},
    {"id": "9", "text": "동생이 책을 읽었다.", "note": "1.10"},
]


def format_csv(delimiter=",", rows=ROWS):
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return stream.getvalue()


def read_passages(path, **options):
    batches = list(read_batches(find_sources([path]), ReadOptions(accepts_text=True, **options)))
    return [passage for batch in batches for passage in batch.passages or ()], [
        reject for batch in batches for reject in batch.rejects
    ]


def read_rows(path, **options):
    passages, rejects = read_passages(path, **options)
    assert rejects == []
    return [passage.extra_fields for passage in passages]


def load_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


@pytest.mark.parametrize(
    "content",
    [
        format_csv(),
        format_csv(";"),
        format_csv("\t"),
        format_csv().encode("utf-8-sig"),
        format_csv().encode("cp949"),
        format_csv("\t").encode("utf-16"),
        gzip.compress(format_csv().encode(), mtime=0),
        "상품 후기,,\r\n,,\r\n" + format_csv(),
        "상품 후기\r\n\r\n" + format_csv(),
        "sep=;\r\n" + format_csv(";"),
        "".join(json.dumps(row) + "\n" for row in ROWS),
    ],
    ids=["comma", "semicolon", "tab", "bom", "cp949", "utf-16", "gzip", "padded-title", "title", "sep", "jsonl"],
)
def test_table_rows_are_read_unchanged(write_file, content):
    assert read_rows(write_file(content, "reviews.csv")) == ROWS


def test_rows_do_not_depend_on_chunk_boundaries(write_file, monkeypatch):
    monkeypatch.setattr(sources, "INITIAL_CHUNK_BYTES", (200,))
    monkeypatch.setattr(sources, "CHUNK_BYTES", 7)

    assert read_rows(write_file(format_csv(rows=ROWS * 700), "reviews.csv")) == ROWS * 700


def test_stray_quotation_marks_are_text(write_file):
    path = write_file('id\tdocument\tlabel\n1\t"좋다"고 했다\t1\n2\t"닫지 않는다\t0\n3\t별로다\t0\n')

    assert [row["document"] for row in read_rows(path)] == ['"좋다"고 했다', '"닫지 않는다', "별로다"]


def test_spaces_after_delimiters_are_skipped_if_header_has_them(write_file):
    assert read_rows(write_file('id, text\n1, "네, 좋다"\n', "a.csv")) == [{"id": "1", "text": "네, 좋다"}]


def test_short_row_has_nulls_and_long_row_is_rejected(write_file):
    passages, rejects = read_passages(write_file("id,text,label\n1,좋다\n2,좋다, 정말,1\n3,싫다,0,\n", "a.csv"))

    assert [passage.extra_fields["label"] for passage in passages] == [None, "0"]
    assert [(reject.line, reject.code) for reject in rejects] == [(3, "column-count")]


def test_single_column_table_retains_empty_rows(write_file):
    assert read_rows(write_file("리뷰\n좋다\n\n싫다\n", "a.csv")) == [{"리뷰": "좋다"}, {"리뷰": ""}, {"리뷰": "싫다"}]


def test_text_field_and_id_field_select_columns(write_file):
    path = write_file("번호,제목,본문\nA 1,첫 글,비가 온다.\n")

    [passage], _ = read_passages(path, text_field="본문", id_field="번호")

    assert (passage.id, passage.text) == ("A 1", "비가 온다.")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("번호,제목,본문\n1,첫 글,비가 온다.\n", {}, "several fields have text.*'번호', '제목', '본문'"),
        ("a,b\n1,2\n", {}, "no field has text.*'a', 'b'"),
        ("id,text\n1,비\n", {"text_field": "body"}, "`text_field` is 'body'.*'id', 'text'"),
        ("id,text\n1,비\n", {"id_field": "key"}, "`id_field` is 'key'"),
        ("1,비가 온다.\n2,눈이 온다.\n3,좋다.\n", {}, "expected a header row"),
        ("id,text,id\n1,비,2\n", {}, "several columns have the name 'id'"),
        ("id,text\n", {}, "a header but no rows"),
        (b"PAR1\x15\x00damaged", {}, "not a valid Parquet file"),
    ],
)
def test_unusable_table_error_names_cause(write_file, content, options, message):
    with pytest.raises(GumunError, match=message):
        read_passages(write_file(content, "a.csv"), **options)


def test_parse_appends_analysis_to_each_json_line(write_file):
    lines = [
        '{"z": 123456789012345678901234567890, "text": "비가 온다.", "a": [1.10, {"b": null}]}',
        '{"text": null, "score": NaN}',
        "{}",
        '{"text": "잘린 \\ud83d 글"}',
        '{"text": 5}',
    ]

    result = run_cli("parse", write_file("\n".join([*lines, "{broken"])), status=3)

    assert [line[: len(source) - 1] for line, source in zip(result.stdout.splitlines(), lines, strict=True)] == [
        line[:-1] for line in lines
    ]
    assert [len(document["sentences"]) for document in load_lines(result.stdout)] == [1, 0, 0, 1, 0]
    assert [line.split(":")[1] for line in result.stderr.splitlines()] == ["5", "6"]


def test_parse_reads_piped_table():
    output = subprocess.run([*COMMAND, "parse"], input=format_csv().encode(), capture_output=True, check=True).stdout

    documents = load_lines(output.decode())
    assert [{key: document[key] for key in ROWS[0]} for document in documents] == ROWS
    assert [(sentence["start"], sentence["end"]) for sentence in documents[0]["sentences"]] == [(0, 6), (10, 22)]


def test_existing_field_is_not_replaced(write_file):
    result = run_cli("parse", write_file('{"text": "비가 온다.", "sentences": 1}\n'), status=2)

    assert "already has a field 'sentences'" in result.stderr


def test_table_as_conllu_marks_documents_paragraphs_and_offsets(write_file):
    sentences = parse_conllu(run_cli("parse", write_file(format_csv()), "--to", "conllu", "--offsets").stdout)

    assert [sentence.metadata.get("newdoc id") for sentence in sentences] == ["007", None, "9"]
    assert all("newpar" in sentence.metadata for sentence in sentences)
    assert sentences[1][0]["misc"]["TokenRange"] == "10:13"


def test_plain_text_offsets_index_the_file(write_file):
    text = "\n비가 온다. 눈도 온다.\n\n  😀 동생이 책을 읽었다.\n"

    sentences = parse_conllu(run_cli("parse", write_file(text, "a.txt"), "--offsets").stdout)

    for word in (word for sentence in sentences for word in sentence):
        assert text[slice(*map(int, word["misc"]["TokenRange"].split(":")))] == word["form"]
    assert sentences[0].metadata["newdoc id"] == "a"
    assert ["newpar" in sentence.metadata for sentence in sentences] == [True, False, True]


def test_parquet_retains_column_types_and_nests_analysis(tmp_path):
    table = pa.table(
        {
            "key": pa.array([2**63, 1], pa.uint64()),
            "body": ["김민수가 왔다.", None],
            "price": [decimal.Decimal("1.10"), None],
            "date": [datetime.date(2024, 1, 2), None],
        }
    )
    parquet.write_table(table, tmp_path / "in.parquet")

    run_cli("parse", tmp_path / "in.parquet", "--entities", "-o", tmp_path / "out.parquet")
    documents = load_lines(run_cli("parse", tmp_path / "in.parquet", "--entities").stdout)

    output = parquet.read_table(tmp_path / "out.parquet")
    assert output.select(table.column_names).equals(table)
    assert output.select(["sentences", "entities"]).to_pylist() == [
        {key: document[key] for key in ("sentences", "entities")} for document in documents
    ]
    assert [documents[0][key] for key in ("key", "price", "date")] == [2**63, "1.10", "2024-01-02"]
    assert "<김민수:PS>가" in run_cli("show", tmp_path / "out.parquet").stdout


def test_compressed_parquet_is_read(write_file):
    stream = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(ROWS), stream)

    assert read_rows(write_file(gzip.compress(stream.getvalue()))) == ROWS


def test_parquet_output_unifies_fields_of_later_inputs(write_file, tmp_path):
    first_path = write_file('{"body": "서울에 간다.", "score": null, "meta": {"a": 1}}\n')
    second_path = write_file('{"text": "부산에 간다.", "score": 1.5, "meta": {"b": "x"}}\n')

    run_cli("ner", "tag", first_path, second_path, "-o", tmp_path / "out.parquet")

    output = parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert output["score"] == [None, 1.5]
    assert output["meta"] == [{"a": 1, "b": None}, {"a": None, "b": "x"}]


def test_raw_modu_corpus_gives_documents():
    [document] = load_lines(run_cli("parse", FAULTS / "modu-utterances.json").stdout)

    assert list(document) == ["id", "form", "original_form", "speaker_id", "sentences"]


def test_modu_lists_that_are_not_read_are_reported(write_file):
    corpus = {
        "document": [{"paragraph": [{"id": "p", "form": "비가 온다."}]}, {"utterance": [{"id": "u", "form": "네."}]}]
    }

    assert "not the 'utterance' lists" in run_cli("parse", write_file(json.dumps(corpus)), status=3).stderr


def test_tagging_parsed_documents_keeps_trees(write_file):
    parsed_path = write_file(run_cli("parse", FAULTS / "reviews.jsonl").stdout)

    tagged = run_cli("ner", "tag", parsed_path).stdout

    assert tagged == run_cli("parse", FAULTS / "reviews.jsonl", "--entities").stdout
    drawing = run_cli("show", write_file(tagged), "--id", "r2-1").stdout
    assert "NP_SBJ" in drawing
    assert "<김민수:PS>가 <서울:LC>에서 왔다." in drawing


def test_labeling_parsed_documents_keeps_other_layers(write_file):
    role_model = DATA / "srl-format-2"
    parsed = run_cli("parse", FAULTS / "reviews.jsonl", "--entities").stdout

    labeled = run_cli("srl", "label", write_file(parsed), "-m", role_model).stdout

    documents = load_lines(labeled)
    assert documents == load_lines(
        run_cli("parse", FAULTS / "reviews.jsonl", "--entities", "--role-model", role_model).stdout
    )
    assert all(sentence.pop("predicates") is not None for document in documents for sentence in document["sentences"])
    assert documents == load_lines(parsed)


def test_tagging_conllu_keeps_trees_and_entities_are_read_back(write_file):
    text_path = write_file("김민수가 서울에서 왔다.\n비가 온다.\n")
    parsed_path = write_file(run_cli("parse", text_path).stdout)

    tagged_path = write_file(run_cli("ner", "tag", parsed_path).stdout)

    assert tagged_path.read_text("utf-8") == run_cli("parse", text_path, "--entities").stdout
    gold_path = write_file("<김민수:PS>가 <서울:LC>에서 왔다.\n비가 온다.\n")
    assert json.loads(run_cli("ner", "evaluate", "--json", gold_path, tagged_path).stdout)["f1"] == 100
    drawing = run_cli("show", tagged_path, "--html", "-").stdout
    assert "NP_SBJ" in drawing
    assert "<mark>김민수 <small>PS</small></mark>" in drawing


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--entities", "--to", "klue"], "--entities writes into MISC"),
        (["--to", "conllup"], "needs --role-model"),
        (["--role-model", "x", "--to", "conllu"], "cannot hold the roles"),
        (["-o", "out.csv"], "CSV cannot hold an analysis"),
    ],
)
def test_output_that_cannot_hold_a_layer_is_refused(arguments, message):
    assert message in run_cli("parse", FAULTS / "table.csv", *arguments, status=2).stderr
