import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import generate_random_tree, is_tree

from gumun import Sentence, Word
from gumun.document.word_table import Column, WordTable
from gumun.parsers.ud_repair import UDRepairer

LABELS = [
    "root",
    "nsubj",
    "csubj",
    "obj",
    "punct",
    "aux",
    "cop",
    "cc",
    "case",
    "mark",
    "conj",
    "det",
    "nummod",
    "advcl",
]
UPOS = ["NOUN", "VERB", "AUX", "PUNCT", "ADP", "PRON", "ADV"]


def repair_sentences(sentences, is_upos_predicted=True):
    table = WordTable.from_sentences(sentences)
    label_ids = np.array([LABELS.index(label) for label in table.get_column(Column.DEPREL).tolist()])
    columns = UDRepairer(table, table.heads, label_ids, LABELS).repair(np.full(table.word_count, is_upos_predicted))
    return [sentence for _, sentence in table.replace_columns(columns).iterate_sentences()]


def build_sentence(*words):
    cells = [word.split() for word in words]
    return Sentence([Word(form, form, upos, head=int(head), deprel=label) for form, upos, head, label in cells])


@pytest.mark.parametrize(
    ("words", "expected_words"),
    [
        (["코끼리 NOUN 3 nsubj", "코 NOUN 3 nsubj", "길 VERB 0 root"], {0: "코끼리 NOUN 3 nsubj:outer"}),
        (["책 NOUN 3 obj", "권 NOUN 3 obj", "읽 VERB 0 root"], {0: "책 NOUN 3 obl"}),
        (["읽 VERB 0 root", "보 AUX 1 aux", "있 VERB 1 aux"], {1: "보 VERB 1 dep", 2: "있 AUX 1 aux"}),
        (["사과 NOUN 2 conj", "배 NOUN 0 root"], {0: "사과 NOUN 2 dep"}),
        (["책 NOUN 3 obj", "읽 VERB 0 root", "있 AUX 2 aux"], {0: "책 NOUN 2 obj"}),
        (["책 NOUN 3 obj", "늘 ADV 3 advcl", "읽 VERB 0 root", ". PUNCT 1 punct"], {3: ". PUNCT 3 punct"}),
        (["책 NOUN 2 obj", "읽 VERB 0 root", ". PUNCT 2 punct"], {}),
    ],
)
def test_only_invalid_predictions_change(words, expected_words):
    expected = build_sentence(*(expected_words.get(index, word) for index, word in enumerate(words)))

    assert repair_sentences([build_sentence(*words)]) == [expected]


def test_input_upos_is_preserved():
    sentence = build_sentence("읽 VERB 0 root", "있 VERB 1 aux")

    assert repair_sentences([sentence], is_upos_predicted=False)[0].words[1].upos == "VERB"


def test_random_predictions_stay_trees_and_satisfy_label_constraints(write_file):
    rng = random.Random(1)
    sentences = []
    for index in range(150):
        words = [
            Word(
                "가", rng.choice("있보"), rng.choice(UPOS), head=head, deprel=rng.choice(LABELS[1:]) if head else "root"
            )
            for head in generate_random_tree(rng, rng.randint(1, 9))
        ]
        sentences.append(Sentence.create_with_metadata(words, str(index)))

    repaired = repair_sentences(sentences)
    command = [Path(sys.executable).with_name("udvalidate"), "--lang", "ko", "--level", "3", "--max-err", "0"]
    report = subprocess.run([*command, write_file("".join(map(str, repaired)))], capture_output=True, text=True)

    assert all(is_tree([word.head for word in sentence.words]) for sentence in repaired)
    assert "***" in report.stdout + report.stderr
    codes = set(re.findall(r"\[L\d SYNTAX ([\w-]+)", report.stdout + report.stderr))
    assert codes <= {"obl-should-be-nmod", "punct-is-nonproj", "punct-causes-nonproj"}
