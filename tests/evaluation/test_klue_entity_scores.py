import json
import random

import pytest
from helpers import run_cli
from seqeval.metrics import f1_score as compute_entity_f1
from seqeval.scheme import IOB2
from sklearn.metrics import f1_score as compute_tag_f1

TAGS = ["O"] * 6 + [f"{prefix}-{entity_type}" for entity_type in ("PS", "LC", "OG") for prefix in "BI"]


def test_klue_scores_equal_seqeval_and_scikit_learn(write_file):
    rng = random.Random(1)
    gold = [["B-PS", "I-PS", "O", "B-LC", "B-OG", "I-OG", "I-OG", *rng.choices(TAGS, k=3)] for _ in range(100)]
    system = [[tag if rng.random() < 0.8 else rng.choice(TAGS) for tag in tags] for tags in gold]
    paths = [
        write_file("".join("".join(f"가\t{tag}\n" for tag in tags) + "\n" for tags in sentences))
        for sentences in (gold, system)
    ]

    scores = json.loads(run_cli("ner", "evaluate", *paths, "--klue", "--json").stdout)
    output = run_cli("ner", "evaluate", *paths, "--klue").stdout

    entity_f1 = 100 * compute_entity_f1(gold, system, average="macro", mode="strict", scheme=IOB2)
    flat_tags = [[tag for tags in sentences for tag in tags] for sentences in (gold, system)]
    character_f1 = 100 * compute_tag_f1(*flat_tags, average="macro")
    assert scores["klue_entity_macro_f1"] == pytest.approx(entity_f1)
    assert scores["klue_character_macro_f1"] == pytest.approx(character_f1)
    assert output.endswith(f"KLUE character macro F1  {character_f1:.2f}\n")


def test_klue_character_score_excludes_spaces(write_file):
    gold_path = write_file("<김 구:PS> 가\n")
    system_path = write_file("<김:PS> 구가\n")

    scores = json.loads(
        run_cli("ner", "evaluate", gold_path, system_path, "--from", "inline", "--klue", "--json").stdout
    )

    expected = compute_tag_f1(["B-PS", "I-PS", "O"], ["B-PS", "O", "O"], average="macro")
    assert scores["klue_character_macro_f1"] == pytest.approx(100 * expected)
