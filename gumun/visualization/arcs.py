"""The nesting of dependency arcs. They need not form a tree: users display invalid trees to find the error."""

from collections.abc import Sequence
from typing import NamedTuple

from gumun.corpus.search.marks import has_matched_arc
from gumun.document.sentence import Sentence


class Arc(NamedTuple):
    """The arc to one word. `head` is one-based, 0 for the root, and None if it is missing."""

    head: int | None
    label: str
    is_wrong: bool = False
    is_matched: bool = False


def get_arcs(sentence: Sentence) -> list[Arc]:
    return [Arc(word.head, word.deprel, is_matched=has_matched_arc(word)) for word in sentence.words]


def _compute_depth(word_index: int, head_indices: dict[int, int]) -> int:
    """Return the number of arcs above a word, which on a cycle is the number of all arcs."""
    depth = 0
    while word_index in head_indices and depth < len(head_indices):
        word_index = head_indices[word_index]
        depth += 1
    return depth


def compute_arc_levels(arcs: Sequence[Arc], nest_by_depth: bool = False) -> dict[int, int]:
    """Return the level, from 1, of each arc between two words, by the index of its dependent.

    An arc is above every shorter arc that it overlaps. With `nest_by_depth`, it is also above the arcs that start at
    its dependent, which box-drawing characters could not otherwise distinguish from it.
    """
    head_indices = {
        index: arc.head - 1 for index, arc in enumerate(arcs) if arc.head and index + 1 != arc.head <= len(arcs)
    }

    def get_sort_key(index: int) -> tuple[int, int]:
        depth = _compute_depth(index, head_indices) if nest_by_depth else 0
        return -depth, abs(head_indices[index] - index)

    gap_levels = [0] * len(arcs)  # the highest arc over the gap after each word
    outgoing_levels = [0] * len(arcs)  # the highest arc that starts at each word
    levels = {}
    for index in sorted(head_indices, key=get_sort_key):
        head_index = head_indices[index]
        left, right = sorted((index, head_index))
        level = max(gap_levels[left:right]) + 1
        if nest_by_depth:
            level = max(level, outgoing_levels[index] + 1)
        levels[index] = level
        gap_levels[left:right] = [level] * (right - left)
        outgoing_levels[head_index] = max(level, outgoing_levels[head_index])
    return levels
