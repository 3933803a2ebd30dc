"""Reading, writing and comparing semantic roles in every format."""

import json
import os
import random
import re

import pytest
from helpers import run_cli
from text_mutation import mutate_text

from gumun import GumunError, srl

TEXT = "동생이 책을 읽었다"
FRAMES = [(3, "읽.01", ((1, "A0"), (2, "A1")))]
CONLLU = (
    "# sent_id = a\n"
    "1\t동생이\t동생+이\t_\tNNG+JKS\t_\t3\tx\t_\t_\n"
    "2\t책을\t책+을\t_\tNNG+JKO\t_\t3\tx\t_\t_\n"
    "3\t읽었다\t읽+었+다\t_\tVV+EP+EF\t_\t0\tx\t_\t_\n"
)
CONLLUP_WITHOUT_FORMS = (
    "# global.columns = ID UP:PRED UP:ARGHEADS UP:ARGSPANS\n# sent_id = a\n"
    "1\t_\t_\t_\n2\t_\t_\t_\n3\t읽.01\tA0:1|A1:2\tA0:1-1\n"
)
CONLL09 = (
    "1\t동생이\t동생+이\tp\tNNG+JKS\t_\t_\t_\t3\t0\tx\t_\t_\t_\tA0\n"
    "2\t책을\t책+을\tp\tNNG+JKO\t_\t_\t_\t3\t0\tx\t_\t_\t_\tA1\n"
    "3\t읽었다\t읽+었+다\tp\tVV+EP+EF\t_\t_\t_\t0\t0\tx\t_\tY\t읽.01\t_\n"
)
MODU_FRAME = {
    "predicate": {"begin": 7, "end": 9, "lemma": "읽", "sense_id": 1},
    "argument": [{"label": "A0", "begin": 0, "end": 2}, {"label": "A1", "begin": 0, "end": 6}],
}
ETRI_WORDS = [{"id": index, "text": form, "begin": index, "end": index} for index, form in enumerate(TEXT.split())]
ETRI_FRAME = {
    "verb": "읽",
    "sense": 1,
    "word_id": 2,
    "argument": [{"type": "A0", "word_id": 0}, {"type": "A1", "word_id": 1}],
}
SAMPLES = {
    "conll09": CONLL09,
    "propbank": f"; {TEXT}\n{CONLL09}\n",
    "title": f"Korean roles\n{CONLL09}",
    "modu": json.dumps({"document": [{"sentence": [{"form": TEXT, "SRL": [MODU_FRAME]}]}]}),
    "etri": json.dumps({"sentence": [{"word": ETRI_WORDS, "SRL": [ETRI_FRAME]}]}),
    "no-forms": CONLLUP_WITHOUT_FORMS,
}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_same_frames(write_file, name):
    input_path = write_file(SAMPLES[name].replace("\n", "\r\n").encode("utf-16"))

    (propositions,) = srl.read(input_path, words=write_file(CONLLU))

    assert propositions.text == TEXT
    assert propositions.frames == FRAMES


def test_word_file_on_pipe_serves_several_inputs(write_file):
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, CONLLU.encode())
    os.close(write_descriptor)
    input_paths = [write_file(CONLLUP_WITHOUT_FORMS), write_file(CONLLUP_WITHOUT_FORMS)]
    try:
        items = list(srl.read(input_paths, words=f"/dev/fd/{read_descriptor}"))
    finally:
        os.close(read_descriptor)

    assert [item.text for item in items] == [TEXT, TEXT]


@pytest.mark.parametrize("format", ["conll09", "conllup", "jsonl"])
def test_round_trip_preserves_frames(write_file, tmp_path, format):
    srl.write(write_file(SAMPLES["modu"]), tmp_path / "out", format)

    assert [item.frames for item in srl.read(tmp_path / "out")] == [FRAMES]
    assert "<동생이:A0> <책을:A1> <읽었다:읽.01>" in run_cli("show", tmp_path / "out").stdout


def test_propositions_print_as_conllup(write_file):
    (propositions,) = srl.read(write_file(CONLL09))

    assert str(propositions).endswith("\t읽.01\tA0:1|A1:2\t_\n\n")


@pytest.mark.parametrize(
    ("content", "words", "reason"),
    [
        (CONLLUP_WITHOUT_FORMS, None, "pass `words`"),
        (CONLLUP_WITHOUT_FORMS.replace("id = a", "id = b"), CONLLU, "no sentence with id 'b'"),
        (CONLLUP_WITHOUT_FORMS.replace("A1:2", "A1:4"), CONLLU, "index from 1 to 3, got 4"),
        (CONLLUP_WITHOUT_FORMS.replace("\n1\t", "\n1.0\t"), CONLLU, "IDs out of order"),
        (CONLL09.replace("\tA1", ""), None, ":1: expected 15 columns"),
    ],
)
def test_malformed_record_raises_with_reason(write_file, content, words, reason):
    with pytest.raises(GumunError, match=reason):
        list(srl.read(write_file(content), words=words and write_file(words)))


@pytest.mark.parametrize("name", [*SAMPLES, "conllup", "jsonl"])
def test_every_damaged_record_is_read_or_rejected(write_file, tmp_path, name):
    word_path = write_file(CONLLU)
    if name in SAMPLES:
        clean_content = SAMPLES[name]
    else:
        srl.write(srl.read(write_file(CONLLUP_WITHOUT_FORMS), words=word_path), tmp_path / "clean", name)
        clean_content = (tmp_path / "clean").read_text("utf-8")
    rng = random.Random(name)
    sentence_count = 0

    for _ in range(60):
        content = mutate_text(clean_content, rng)
        rejects = []
        try:
            items = list(srl.read(write_file(content), words=word_path, on_reject=rejects.append))
        except GumunError:
            continue
        assert items or rejects or not re.search(r"(?m)^[^#\s]", content), content
        sentence_count += len(items)
        for format in ("conll09", "conllup", "jsonl"):
            srl.write(items, tmp_path / format, format)
            written_frames = [item.frames for item in srl.read(tmp_path / format, format)]
            assert written_frames == [item.frames or [] for item in items], content

    assert sentence_count >= 1


def test_scores_count_arguments_and_ignore_senses(write_file):
    system_path = write_file(CONLL09.replace("\tA1", "\tA2").replace("읽.01\t_", "읽.02\tA1"))
    gold_path = write_file(CONLLUP_WITHOUT_FORMS)

    output = run_cli("srl", "evaluate", gold_path, system_path, "--words", write_file(CONLLU), "--json").stdout

    results = json.loads(output)
    assert [results[key] for key in ("precision", "recall", "f1")] == pytest.approx([100 / 3, 50, 40])
    assert {label: scores["f1"] for label, scores in results["by_label"].items()} == {"A0": 100, "A1": 0, "A2": 0}
