"""The vectorized matcher against a brute-force one that shares no code with it."""

import re
import tracemalloc
from collections import Counter
from itertools import permutations
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

import gumun
from gumun import Sentence, Word
from gumun.corpus.search import matching

# Each clause has its text, and a predicate on words. `None` is a missing value.
CONDITIONS = {
    "": lambda word: True,
    "form=a": lambda word: word.form == "a",
    'form="a"|b, upos': lambda word: word.form in ("a", "b") and word.upos != "_",
    "upos<>VERB": lambda word: word.upos == "NOUN",
    "!upos": lambda word: word.upos == "_",
    'deprel=re"x.*"': lambda word: word.deprel.startswith("x"),
    "Case=Nom": lambda word: word.feats == "Case=Nom",
    "tag=JKO": lambda word: "JKO" in word.xpos,
    "tag<>JKO": lambda word: word.xpos == "VV+EF",
    'dictionary_form="p다"': lambda word: word.xpos == "VV+EF",
}
LABELS = {
    "->": lambda label: True,
    "-[x]->": lambda label: label == "x",
    "-[x|y]->": lambda label: label in ("x", "y"),
    "-[^x]->": lambda label: label != "x",
    "-[1=x]->": lambda label: label in ("x", "x:z"),
    "-[1<>y, !2]->": lambda label: label in ("x", "_"),
    '-[re"[xy]"]->': lambda label: bool(re.fullmatch("[xy]", label)),
}
ORDERS = {
    "<": lambda left, right: left + 1 == right,
    "<<": lambda left, right: left < right,
    ">": lambda left, right: left == right + 1,
    ">>": lambda left, right: left > right,
}


def create_node_clause(node, condition):
    return f"{node} [{condition}]", lambda words, ids: CONDITIONS[condition](words[ids[node]])


def create_edge_clause(head, label, dependent):
    def is_satisfied(words, ids):
        return any(
            word.head is not None and LABELS[label](word.deprel) and (head == "*" or word.head == ids[head])
            for word_id, word in words.items()
            if dependent == "*" or word_id == ids[dependent]
        )

    return f"{head} {label} {dependent}", is_satisfied


def create_order_clause(left, operator, right):
    return f"{left} {operator} {right}", lambda words, ids: ORDERS[operator](ids[left], ids[right])


def create_comparison_clause(left, operator, right):
    def is_satisfied(words, ids):
        values = words[ids[left]].upos, words[ids[right]].upos
        return "_" not in values and (values[0] == values[1]) == (operator == "=")

    return f"{left}.upos {operator} {right}.upos", is_satisfied


def generate_clauses(rng, new_nodes, outer_nodes=""):
    nodes = [*outer_nodes, *new_nodes]
    clauses = [create_node_clause(node, "") for node in new_nodes]
    for _ in range(rng.randint(1, 3) if nodes else 0):
        left, right = rng.sample(nodes, 2) if len(nodes) > 1 and rng.random() < 0.95 else rng.choices(nodes, k=2)
        label = rng.choice(["->", *LABELS])
        alternatives = [
            create_node_clause(left, rng.choice([*CONDITIONS])),
            create_edge_clause(left, label, right),
            create_edge_clause("*", label, right),
            create_edge_clause(left, label, "*"),
            create_order_clause(left, rng.choice([*ORDERS]), right),
            create_comparison_clause(left, rng.choice(["=", "<>"]), right),
        ]
        clauses += rng.choices(alternatives, [3, 5, 1, 1, 3, 1])
    rng.shuffle(clauses)
    return clauses


def generate_sentence(rng, sentence_id):
    """Return a sentence whose heads may be missing or form cycles."""
    length = rng.randint(1, 6)
    words = [
        Word(
            rng.choice("abc"),
            "p+q",
            rng.choice(["NOUN", "VERB", "_"]),
            rng.choice(["NNG+JKO", "VV+EF", "_"]),
            rng.choice(["Case=Nom", "Case=Acc", "_"]),
            rng.choice([None, *range(length + 1), length, length]),
            rng.choice(["x", "x", "x:z", "y", "_"]),
        )
        for _ in range(length)
    ]
    return Sentence(words, [f"# sent_id = {sentence_id}"])


def enumerate_matches(words, nodes, clauses, outer_ids):
    for word_ids in permutations(words.keys() - outer_ids.values(), len(nodes)):
        ids = outer_ids | dict(zip(nodes, word_ids, strict=True))
        if all(is_satisfied(words, ids) for _, is_satisfied in clauses):
            yield ids


@settings(max_examples=150)
@given(st.randoms(use_true_random=True), st.sampled_from([3, 1000]))
def test_search_equals_brute_force(rng, block_rows):
    sentences = [generate_sentence(rng, index) for index in range(8)]
    nodes = "ABC"[: rng.choice([0, 1, 2, 2, 2, 3, 3])]
    clauses = generate_clauses(rng, nodes)
    filters = [
        (rng.choice(["without", "with"]), new_nodes, generate_clauses(rng, new_nodes, nodes))
        for new_nodes in rng.choices(["", "X", "X", "XY"], k=rng.randint(0, 2))
    ]
    items = [("pattern", nodes, clauses), *filters]
    pattern = " ".join(f"{keyword} {{ {'; '.join(text for text, _ in item)} }}" for keyword, _, item in items)
    expected_matches = []
    expected_marks = {}
    expected_counts = Counter()
    for sentence in sentences:
        words = dict(enumerate(sentence.words, 1))
        for ids in enumerate_matches(words, nodes, clauses, {}):
            if all(
                bool(list(enumerate_matches(words, new_nodes, item, ids))) == (keyword == "with")
                for keyword, new_nodes, item in filters
            ):
                expected_matches.append((sentence.id, sorted(ids.items())))
                expected_marks.setdefault(sentence.id, set()).update(ids.items())
                expected_counts[tuple(words[ids[node]].upos for node in nodes)] += 1

    with patch.object(matching, "MAX_BLOCK_ROWS", block_rows):
        matches = [
            (match.sentence.id, sorted(match.word_ids.items())) for match in gumun.find_matches(pattern, sentences)
        ]
        marked_sentences = list(gumun.search(pattern, sentences, limit=4))
        counts = nodes and gumun.search(pattern, sentences, count=[f"{node}.upos" for node in nodes])

    assert sorted(matches) == sorted(expected_matches), pattern
    assert [(sentence.id, read_marks(sentence)) for sentence in marked_sentences] == [*expected_marks.items()][:4]
    assert not nodes or counts == expected_counts


def read_marks(sentence):
    marks = [re.match(r"(?:SearchNode=([\w,]+))?", word.misc)[1] for word in sentence.words]
    return {(node, word_id) for word_id, nodes in enumerate(marks, 1) if nodes for node in nodes.split(",")}


def test_unconstrained_pattern_uses_bounded_memory():
    sentence = Sentence([Word("a")] * 120)
    gumun.search("pattern { A [] }", [sentence], count="A.form")
    tracemalloc.start()
    try:
        counts = gumun.search("pattern { A []; B []; C [] }", [sentence], count="A.form")
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert counts == {("a",): 120 * 119 * 118}
    assert peak_bytes < 8_000_000  # one column of all the matches would take 13 MB
