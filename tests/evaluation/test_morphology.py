import random
from collections import Counter

import pytest
from helpers import build_conllu_record, run_evaluate

from gumun.document.sentence import Sentence, Word
from gumun.document.word_table import WordTable
from gumun.evaluation.match_counts import MatchCounts
from gumun.evaluation.morphology import score_morphology


def build_table(*words):
    return WordTable.from_sentences([Sentence(list(words))])


def test_score_morphology_counts_each_column():
    gold = build_table(
        Word("책을", "책+을", "NOUN", "NNG+JKO", "Case=Acc|Number=Sing"),
        Word("읽었다", "읽+었+다", "VERB", "VV+EP+EF"),
        Word("?", "_", "PUNCT", "SF"),
    )
    system = build_table(
        Word("책을", "책+을", "PROPN", "NNP+JKO", "Number=Sing|Case=Acc"),
        Word("읽었다", "읽+었다", "VERB", "VV+EF", "Tense=Past"),
        Word("?", "?", "PUNCT", "SF"),
    )

    assert score_morphology(gold, system) == {
        "UPOS": MatchCounts(3, 3, 2),
        "XPOS": MatchCounts(3, 3, 1),
        "UFeats": MatchCounts(3, 3, 2),
        "AllTags": MatchCounts(3, 3, 1),
        "Lemmas": MatchCounts(3, 3, 2),
        "Morphemes": MatchCounts(5, 5, 2),
    }


@pytest.mark.parametrize(
    ("gold_word", "system_word", "expected"),
    [
        (Word("1+1", "1+++1", xpos="SN+SW+SN"), Word("1+1", "1+++1", xpos="SN+SO+SN"), MatchCounts(3, 3, 2)),
        (Word("책을", "책", xpos="NNG+JKO", misc="OrigLemma=책+을"), Word("책을", "책+을", xpos="NNG+JKO"), MatchCounts(2, 2, 2)),
        (Word("책을", "책+을", xpos="NNG+JKO"), Word("책을"), MatchCounts(2, 0, 0)),
    ],
)  # fmt: skip
def test_morphemes_of_irregular_cells(gold_word, system_word, expected):
    assert score_morphology(build_table(gold_word), build_table(system_word))["Morphemes"] == expected


def test_morpheme_counts_equal_multiset_intersections():
    rng = random.Random(1)
    pairs = [("가", "VV"), ("가", "JKS"), ("나", "NP"), ("+", "SW")]

    def generate_analyses():
        return [
            [rng.choice(pairs[:3]), *rng.choices(pairs[:3], k=rng.randint(0, 3))] if rng.random() < 0.9 else [pairs[3]]
            for _ in range(500)
        ]

    def build_word(analysis):
        morphemes, tags = zip(*analysis, strict=True)
        return Word("+", "+".join(morphemes), xpos="+".join(tags))

    gold = generate_analyses()
    system = generate_analyses()

    counts = score_morphology(build_table(*map(build_word, gold)), build_table(*map(build_word, system)))

    common_count = sum((Counter(left) & Counter(right)).total() for left, right in zip(gold, system, strict=True))
    assert counts["Morphemes"] == MatchCounts(sum(map(len, gold)), sum(map(len, system)), common_count)


def test_morphemes_of_unaligned_words_are_incorrect(write_file):
    gold = build_conllu_record("책을 2 obj 책+을 NNG+JKO", "읽다. 0 root 읽+다+. VV+EF+SF")
    system = build_conllu_record("책을 2 obj 책+을 NNG+JKO", "읽다 0 root 읽+다 VV+EF", ". 2 punct . SF")

    assert run_evaluate(write_file(gold), write_file(system))["morpheme_f1"] == 40
