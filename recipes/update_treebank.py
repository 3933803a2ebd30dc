"""Update a UD Korean treebank to the current guidelines, with rules learned from sentences that are in both releases.

    python recipes/update_treebank.py OLD_SAMPLE CURRENT_SAMPLE OLD OUTPUT

The releases differ in 6% to 10% of words, mostly by rule: `aux` on a bound noun became `obl`, a comma moved to the
following conjunct, and the set of auxiliaries changed. Right-to-left `appos` and `flat` relations are reversed first.
Then one decision tree predicts the new relation, one the new UPOS, and one the new head of a punctuation mark.
"""

import sys

from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import gumun
from gumun import Word

UNCHANGED = "unchanged"
HEAD_INITIAL_RELATIONS = ("appos", "flat")


def reverse_head_final_relations(words: list[Word]) -> list[Word]:
    """Make the first word of each `appos` or `flat` relation the head, with the old head's earlier dependents."""
    words = list(words)
    for word_id in range(len(words), 0, -1):
        word = words[word_id - 1]
        head_id = word.head
        if word.deprel in HEAD_INITIAL_RELATIONS and head_id > word_id:
            head = words[head_id - 1]
            for index, other in enumerate(words[:word_id]):
                if other.head == head_id:
                    words[index] = other._replace(head=word_id)
            words[word_id - 1] = word._replace(head=head.head, deprel=head.deprel)
            words[head_id - 1] = head._replace(head=word_id, deprel=word.deprel)
    return words


def find_path_to_root(words: list[Word], word_id: int) -> list[int]:
    return [word_id, *find_path_to_root(words, words[word_id - 1].head)] if 0 < word_id <= len(words) else []


def find_candidate_heads(words: list[Word], word_id: int) -> dict[str, int]:
    """Return the current head and, for a punctuation mark, the words that dominate only one of its two neighbors."""
    candidates = {UNCHANGED: words[word_id - 1].head}
    if words[word_id - 1].deprel != "punct" or any(word.head == word_id for word in words):
        return candidates
    left_path = find_path_to_root(words, word_id - 1)
    right_path = find_path_to_root(words, word_id + 1)
    directions = {
        "left": ([ancestor for ancestor in left_path if ancestor < word_id], right_path),
        "right": ([ancestor for ancestor in right_path if ancestor > word_id], left_path),
    }
    for direction, (path, opposite_path) in directions.items():
        if exclusive_path := [ancestor for ancestor in path if ancestor not in opposite_path] or path[:1]:
            candidates[f"{direction} highest"] = exclusive_path[-1]
            candidates[f"{direction} lowest"] = exclusive_path[0]
    return candidates


def extract_features(words: list[Word], word_id: int) -> dict[str, object]:
    word = words[word_id - 1]
    head = words[word.head - 1]
    tags = word.xpos.split("+")
    features = {
        "relation": word.deprel,
        "form": word.form,
        "lemma": word.lemma.split("+")[0],
        "upos": word.upos,
        "first tag": tags[0],
        "last tag": tags[-1],
        "head upos": head.upos,
        "head relation": head.deprel,
        "distance": word.head - word_id,
        "dependent count": sum(other.head == word_id for other in words),
    }
    for name, candidate in find_candidate_heads(words, word_id).items():
        features[f"{name} relation"] = words[candidate - 1].deprel
        features[f"{name} is head"] = candidate == word.head
    return features


def describe_changes(words: list[Word], word_id: int, current: Word) -> tuple[str, str, str]:
    """Return the new relation, the new UPOS and the name of the new head, each of which may be `UNCHANGED`."""
    old = words[word_id - 1]
    relation = UNCHANGED if current.deprel == old.deprel or 0 in (current.head, old.head) else current.deprel
    upos = UNCHANGED if current.upos == old.upos else current.upos
    head_names = (name for name, head in find_candidate_heads(words, word_id).items() if head == current.head)
    return relation, upos, next(head_names, UNCHANGED)


def apply_changes(words: list[Word], word_id: int, relation: str, upos: str, head_name: str) -> Word:
    word = words[word_id - 1]
    word = word._replace(head=find_candidate_heads(words, word_id).get(head_name, word.head))
    if relation != UNCHANGED and word.head:
        word = word._replace(deprel=relation)
    if upos != UNCHANGED:
        word = word._replace(upos=upos)
    if word.upos == "AUX" and "+" in word.lemma:  # current releases keep only an auxiliary's stem in LEMMA
        misc = f"OrigLemma={word.lemma}|{word.misc}".removesuffix("|_")
        word = word._replace(lemma=word.lemma.partition("+")[0], misc=misc)
    return word


def main(old_sample_path: str, current_sample_path: str, old_path: str, output_path: str) -> None:
    old_words_by_id = {sentence.id: sentence.words for sentence in gumun.read(old_sample_path)}
    examples = []
    changes = []
    for sentence in gumun.read(current_sample_path):
        words = reverse_head_final_relations(old_words_by_id[sentence.id])
        for word_id, current in enumerate(sentence.words, 1):
            examples.append(extract_features(words, word_id))
            changes.append(describe_changes(words, word_id, current))

    sentences = list(gumun.read(old_path))
    queries = []
    for sentence in sentences:
        sentence.words = reverse_head_final_relations(sentence.words)
        queries += [extract_features(sentence.words, index + 1) for index in range(len(sentence.words))]
    predictions = []
    for targets in zip(*changes, strict=True):
        classifier = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
        predictions.append(make_pipeline(DictVectorizer(), classifier).fit(examples, targets).predict(queries).tolist())
    predicted_changes = zip(*predictions, strict=True)
    for sentence in sentences:
        words = sentence.words
        sentence.words = [apply_changes(words, index + 1, *next(predicted_changes)) for index in range(len(words))]
    gumun.write(sentences, output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
