"""The readers and writers of dependency formats."""

import json
import random
import subprocess
import sys
import unicodedata

import pytest
from format_samples import CONLLU, CONLLU_ROWS, KLUE, SAMPLES
from helpers import build_conllu_record, generate_random_tree, get_column, is_projective, parse_conllu, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st

from gumun.formats.registry import FORMAT_ENTRIES, load_format


@pytest.mark.parametrize("name", FORMAT_ENTRIES)
def test_registry_entry_matches_format(name):
    format = load_format(name)

    assert format.name == name
    assert (format.create_writer is not None) == bool(FORMAT_ENTRIES[name].output_layers)


def test_registry_does_not_import_numpy():
    code = "import sys, gumun.formats.registry; print('numpy' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
def test_format_and_encoding_are_detected(write_file, name, encoding):
    def add_syllables(text):
        """chardet needs four distinct lead bytes to detect CP949."""
        return text.replace("좋", "행복하")

    input_path = write_file(add_syllables(SAMPLES[name]).replace("\n", "\r\n").encode(encoding))

    output = run_cli("convert", input_path).stdout

    assert output.endswith(add_syllables("# text = 1+1은 좋다.\n" + CONLLU_ROWS))
    assert parse_conllu(output)[0].metadata["sent_id"] in ("s1", "input1-1")


@pytest.mark.parametrize("name", ["klue", "modu", "etri"])
def test_morphemes_and_tags_are_normalized(write_file, name):
    input_path = write_file(unicodedata.normalize("NFD", SAMPLES[name]).replace("VA", "va "))

    [sentence] = parse_conllu(run_cli("convert", input_path).stdout)

    assert [sentence[1][key] for key in ("lemma", "upos", "xpos")] == ["좋+다+.", "ADJ", "VA+EF+SF"]


def test_klue_form_is_repaired_from_sentence_line(write_file):
    input_path = write_file(
        "## a\t0.9% 5% 올랐다\n1\t0.90%\t0 . 9 %\tSN+SP+SN+SW\t3\tNP\n2\t5%\t0\tSN+SW\t3\tNP\n"
        "3\t올랐다\t오르 았 다\tVV+EP+EF\t0\tVP\n"
    )

    [sentence] = parse_conllu(run_cli("convert", input_path).stdout)
    problems = json.loads(run_cli("check", input_path, "--json").stdout)["problems"]

    assert get_column(sentence, "form") == ["0.9%", "5%", "올랐다"]
    assert [problem["line"] for problem in problems] == [1, 2]
    assert "words differ from the sentence line" in json.dumps(problems[1])


def test_klue_sentence_line_determines_space_after(write_file):
    [sentence] = parse_conllu(run_cli("convert", write_file(KLUE.replace("1+1은 좋다.", "1+1은좋다."))).stdout)

    assert get_column(sentence, "misc") == [{"SpaceAfter": "No"}, None]


@pytest.mark.parametrize(
    "content",
    [
        KLUE.replace("\t1 + 1 은\t", " \t 1 + 1 은 \t").replace("\t2\t", "\t 2\t"),
        KLUE.replace("다.\n1", "다.\n\t\t\n1"),
    ],
    ids=["padded-cells", "blank-row-after-sentence-line"],
)
def test_irregular_klue_layout_is_normalized(write_file, content):
    assert run_cli("convert", write_file(content)).stdout == CONLLU


def test_default_ids_count_rejected_records(write_file):
    input_path = write_file(CONLLU_ROWS + CONLLU_ROWS.replace("\tVP", "") + CONLLU_ROWS, "a.conllx")

    sentences = parse_conllu(run_cli("convert", input_path, status=3).stdout)

    assert [sentence.metadata["sent_id"] for sentence in sentences] == ["a-1", "a-3"]


def test_sentence_without_id_is_numbered_across_files(write_file):
    paths = [write_file(f"# note\n{CONLLU_ROWS}" * 2) for _ in range(2)]

    output = run_cli("convert", *paths, "--to", "klue").stdout

    assert [line.split("\t")[0] for line in output.splitlines() if "은 좋" in line] == ["## 1", "## 2", "## 3", "## 4"]


def test_text_output_has_one_sentence_per_line(write_file):
    input_path = write_file(CONLLU + build_conllu_record("a 0 x", "b 1 y"))

    assert run_cli("convert", input_path, "--to", "text").stdout == "1+1은 좋다.\na b\n"


def test_original_lemma_in_misc_is_written(write_file):
    input_path = write_file("1\t했다\t하\tAUX\tpx+ep+ef\t_\t0\troot\t_\tOrigLemma=하+었+다|SpaceAfter=No\n\n")

    assert "\t하 었 다\t" in run_cli("convert", input_path, "--to", "klue").stdout


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("arc-standard", "SHIFT SHIFT LEFT-ARC SHIFT SHIFT LEFT-ARC RIGHT-ARC SHIFT RIGHT-ARC RIGHT-ARC"),
        ("arc-eager", "SHIFT LEFT-ARC RIGHT-ARC SHIFT LEFT-ARC RIGHT-ARC REDUCE RIGHT-ARC"),
    ],
)
def test_transitions_match_manual_derivation(write_file, system, expected):
    input_path = write_file(build_conllu_record("a 2 x", "b 0 x", "c 4 x", "d 2 x", "e 2 x"))

    output = run_cli("convert", input_path, "--to", system).stdout

    assert " ".join(line.split("\t")[0] for line in output.split("\n") if "\t" in line) == expected


@pytest.mark.parametrize("system", ["arc-standard", "arc-eager"])
def test_transitions_round_trip_projective_trees_and_reject_others(write_file, system):
    rng = random.Random(1)
    trees = [generate_random_tree(rng, rng.randint(1, 7)) for _ in range(600)]
    records = [
        build_conllu_record(*(f"w {head} l{index}" for index, head in enumerate(heads)))
        for heads in [*trees, [2, 1], [0, 0], ["_"]]
    ]

    result = run_cli("convert", write_file("".join(records)), "--to", system, status=3)
    sentences = parse_conllu(run_cli("convert", write_file(result.stdout)).stdout)

    assert [get_column(sentence, "head") for sentence in sentences] == list(filter(is_projective, trees))
    for sentence in sentences:
        assert get_column(sentence, "deprel") == [f"l{index}" for index in range(len(sentence))]
    assert f"rejected {len(records) - len(sentences)}." in result.stderr


MORPHEME_FORMS = st.text(st.sampled_from('가힣aZ09.#<"\\/{(;:|=😀'), min_size=1, max_size=3) | st.just("+")
MORPHEMES = st.tuples(MORPHEME_FORMS, st.sampled_from(["NNG", "JKS", "ncn", "SW"]))


@st.composite
def generate_record(draw):
    words = draw(st.lists(st.lists(MORPHEMES, min_size=1, max_size=3), min_size=1, max_size=5))
    text = ""
    rows = []
    for word_id, morphemes in enumerate(words, 1):
        forms, tags = zip(*morphemes, strict=True)
        has_space_after = word_id == len(words) or draw(st.booleans())
        text += "".join(forms) + (" " if has_space_after else "")
        head = (word_id + 1) % (len(words) + 1)
        deprel = draw(st.sampled_from(["NP_SBJ", "nmod:poss"]))
        misc = "_" if has_space_after else "SpaceAfter=No"
        rows.append(
            f"{word_id}\t{''.join(forms)}\t{'+'.join(forms)}\t_\t{'+'.join(tags)}\t_\t{head}\t{deprel}\t_\t{misc}"
        )
    return f"# sent_id = s{draw(st.integers(0, 99))}\n# text = {text.strip()}\n" + "\n".join(rows) + "\n\n"


@pytest.mark.parametrize("format", ["conllu", "conllx", "klue", "modu", "jsonl", "arc-standard", "arc-eager"])
@settings(max_examples=40)
@given(records=st.lists(generate_record(), min_size=1, max_size=3))
def test_round_trip_preserves_supported_fields(write_file, format, records):
    def get_supported_fields(text):
        rows = [line.split("\t") for line in text.split("\n") if not line.startswith("# newdoc")]
        if format == "conllx":
            return [row[:8] for row in rows if not row[0].startswith("# ")]
        return rows if format in ("conllu", "jsonl") else [row[:3] + row[4:] for row in rows]  # UPOS is derived

    converted = run_cli("convert", write_file("".join(records)), "--to", format).stdout
    restored = run_cli("convert", write_file(converted)).stdout

    assert get_supported_fields(restored) == get_supported_fields("".join(records))
