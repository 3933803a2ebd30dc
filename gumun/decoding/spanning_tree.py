"""The maximum spanning arborescence, for non-projective trees. It runs on the host, in NumPy."""

from typing import NamedTuple

import numpy as np

from gumun.arrays.types import BoolArray, IntArray
from gumun.document.trees import find_ancestors


class _Contraction(NamedTuple):
    """One round's graph, and the arc that each of its groups chose. Words are indices into the flattened batch."""

    words: IntArray
    group_ids: IntArray  # of `words`
    dependents: IntArray  # one word of each group
    heads: IntArray  # of `dependents`


def decode_chu_liu_edmonds(scores: np.ndarray, lengths: IntArray) -> IntArray:
    """Return the best trees with one root, for all sentences at once. The arrays are as in `decoding.charts`.

    Each group of words takes its best arc from outside, except the group that gains most from being the root. Without a
    cycle, that is the best tree. A cycle holds no root arc, so contracting it is safe (Gabow and Tarjan 1984).
    """
    batch_size, max_length, _ = scores.shape
    positions = np.arange(max_length)
    words = np.arange(batch_size * max_length)
    sentence_ids = words // max_length
    is_word = (positions < lengths[:, None]).ravel()
    is_allowed = (positions < lengths[:, None, None]) & (positions[:, None] != positions)
    arc_scores = np.where(is_allowed, scores, -np.inf).reshape(-1, max_length)
    root_scores = scores[:, positions, positions].ravel()

    group_ids = words.copy()  # a group's id is one of its words
    discounts = np.zeros(len(words))  # what contractions have subtracted from a word's incoming arcs
    best_heads = arc_scores.argmax(1)
    active = np.flatnonzero(is_word)
    contractions = []
    while len(active):
        active_groups = group_ids[active]
        best_scores = arc_scores[active, best_heads[active]] - discounts[active]
        dependents, group_scores = _find_best_members(active_groups, active, best_scores)
        root_words, group_root_scores = _find_best_members(
            active_groups, active, root_scores[active] - discounts[active]
        )
        groups = group_ids[dependents]
        roots, _ = _find_best_members(sentence_ids[groups], np.arange(len(groups)), group_root_scores - group_scores)
        dependents[roots] = root_words[roots]
        heads = sentence_ids[dependents] * max_length + best_heads[dependents]
        heads[roots] = dependents[roots]
        contractions.append(_Contraction(active, active_groups, dependents, heads))

        is_on_cycle, cycle_ids = _find_cycles(groups, np.searchsorted(groups, group_ids[heads]), max_length)
        is_on_cycle[roots] = False
        group_indices = np.searchsorted(groups, active_groups)
        is_merged = is_on_cycle[group_indices]
        merged = active[is_merged]
        discounts[merged] += group_scores[group_indices[is_merged]]
        group_ids[merged] = cycle_ids[group_indices[is_merged]]
        is_internal = group_ids.reshape(batch_size, max_length)[sentence_ids[merged]] == group_ids[merged, None]
        external_scores = np.where(is_internal, -np.inf, arc_scores[merged])
        arc_scores[merged] = external_scores
        best_heads[merged] = external_scores.argmax(1)
        has_cycle = np.bincount(sentence_ids[merged], minlength=batch_size) > 0
        active = active[has_cycle[sentence_ids[active]]]

    return (_expand_groups(contractions, is_word) % max_length).reshape(batch_size, max_length)


def _find_best_members(group_ids: IntArray, members: IntArray, scores: np.ndarray) -> tuple[IntArray, np.ndarray]:
    """Return each group's member with the highest score, and that score, in order of group id."""
    order = np.lexsort((scores, group_ids))
    best = order[np.append(np.diff(group_ids[order]) != 0, True)]
    return members[best], scores[best]


def _find_cycles(node_ids: IntArray, parents: IntArray, max_length: int) -> tuple[BoolArray, IntArray]:
    """Return which nodes are on a cycle or a self-loop and, for those, the smallest id on their cycle."""
    is_on_cycle = np.zeros(len(node_ids), bool)
    is_on_cycle[find_ancestors(parents, max_length)] = True
    cycle_ids = node_ids
    for _ in range(max_length.bit_length()):
        cycle_ids = np.minimum(cycle_ids, cycle_ids[parents])
        parents = parents[parents]
    return is_on_cycle, cycle_ids


def _expand_groups(contractions: list[_Contraction], is_word: BoolArray) -> IntArray:
    """Return each word's head. A group keeps the arc that it chose, unless a larger group's arc enters it."""
    heads = np.where(is_word, -1, np.arange(len(is_word)))
    for contraction in reversed(contractions):
        is_entered = np.zeros(len(is_word), bool)
        is_entered[contraction.group_ids[heads[contraction.words] >= 0]] = True
        keeps_arc = ~is_entered[contraction.group_ids[np.searchsorted(contraction.words, contraction.dependents)]]
        heads[contraction.dependents[keeps_arc]] = contraction.heads[keeps_arc]
    return heads
