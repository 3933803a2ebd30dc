"""Matching a request against all the sentences of a table at once.

Conditions on single words give each node a mask of candidate words. The nodes are then bound one at a time by range
joins, depth-first and in blocks of at most `MAX_BLOCK_ROWS` partial matches, so memory does not grow with the number of
matches.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_offsets, compute_segment_ids
from gumun.arrays.types import BoolArray, IntArray
from gumun.corpus.search.fields import Values, read_field
from gumun.corpus.search.request import Comparison, Condition, NodeField, Pattern, Request
from gumun.document.word_table import WordTable

MAX_BLOCK_ROWS = 1 << 14


class MatchBlock(NamedTuple):
    """Matches as columns, with one row for each match.

    Attributes:
        word_indices: For each bound node, the index in the table of its word.
        source_rows: The row that each match extends in the block that the join started from.
    """

    sentence_indices: IntArray
    word_indices: dict[str, IntArray]
    source_rows: IntArray

    def select_rows(self, rows: IntArray | BoolArray) -> MatchBlock:
        word_indices = {node: indices[rows] for node, indices in self.word_indices.items()}
        return MatchBlock(self.sentence_indices[rows], word_indices, self.source_rows[rows])


def find_match_blocks(request: Request, words: WordTable) -> Iterator[MatchBlock]:
    """Yield all the matches of `request` in `words`, in the order of their sentences. No block is empty."""
    sentence_starts = words.word_offsets[compute_segment_ids(words.sentence_lengths)]
    head_indices = np.where(words.heads > 0, sentence_starts + words.heads - 1, -1)
    join = _Join(request.pattern, words, head_indices, {})
    filters = [
        (_Join(pattern, words, head_indices, join.masks), is_negative) for pattern, is_negative in request.filters
    ]
    sentence_indices = np.flatnonzero(words.sentence_lengths)
    for block in join.extend_matches(MatchBlock(sentence_indices, {}, np.arange(len(sentence_indices)))):
        for filter_join, is_negative in filters:
            block = block.select_rows(filter_join.has_extension(block) != is_negative)
        if len(block.sentence_indices):
            yield block


class _Step(NamedTuple):
    """The binding of one node to `candidates`, which are sorted by `keys`.

    A candidate's key is its word index. If a bound node, `head`, governs it, its head's index times the number of words
    is added, so that the dependents of one word are a contiguous range.
    """

    node: str
    head: str | None
    candidates: IntArray
    keys: IntArray


class _Join:
    """The join plan of `pattern` for `words`.

    Args:
        head_indices: The index in the table of each word's head, or -1 if that is not a word.
        bound_masks: The candidates of the nodes that the input blocks already bind.
    """

    def __init__(
        self, pattern: Pattern, words: WordTable, head_indices: IntArray, bound_masks: Mapping[str, BoolArray]
    ) -> None:
        self._pattern = pattern
        self._words = words
        self._head_indices = head_indices
        self._edges = [(head, dependent) for head, dependent, _ in pattern.edges if head and dependent]
        all_words = np.ones(words.word_count, bool)
        self.masks = {node: bound_masks.get(node, all_words) for node in pattern.nodes}
        self._apply_conditions()
        self._value_ids = list(map(self._encode_operands, pattern.comparisons))
        self._steps = self._plan_steps(bound_masks)

    def _filter_words(self, mask: BoolArray, conditions: Iterable[Condition]) -> BoolArray:
        """Return which words of `mask` satisfy `conditions`. No other word's field is read."""
        mask = mask.copy()
        for condition in conditions:
            word_indices = np.flatnonzero(mask)
            values, codes = read_field(self._words, condition.field, word_indices)
            mask[word_indices] = np.fromiter(map(condition.accepts_values, values), bool, len(values))[codes]
        return mask

    def _find_heads(self, dependent_mask: BoolArray) -> BoolArray:
        """Return which words govern a word of `dependent_mask`."""
        is_head = np.zeros(len(dependent_mask) + 1, bool)  # the last element is the index -1
        is_head[self._head_indices[dependent_mask]] = True
        return is_head[:-1]

    def _propagate_masks(self) -> None:
        """Remove the candidates that have no candidate at the other end of an edge."""
        for head, dependent in self._edges:
            self.masks[dependent] = self.masks[dependent] & np.append(self.masks[head], False)[self._head_indices]
            self.masks[head] = self.masks[head] & self._find_heads(self.masks[dependent])

    def _apply_conditions(self) -> None:
        has_head = self._words.heads >= 0
        for head, dependent, conditions in self._pattern.edges:
            if dependent:
                self.masks[dependent] = self._filter_words(self.masks[dependent] & has_head, conditions)
            elif head:
                self.masks[head] = self.masks[head] & self._find_heads(self._filter_words(has_head, conditions))
        # Morphology is the slowest to derive, so it is tested last, when the fewest candidates remain.
        node_conditions = [(node, test) for node, tests in self._pattern.nodes.items() for test in tests]
        for node, condition in sorted(node_conditions, key=lambda pair: pair[1].field.kind == "morphology"):
            self._propagate_masks()
            self.masks[node] = self._filter_words(self.masks[node], [condition])
        self._propagate_masks()

    def _encode_operands(self, comparison: Comparison) -> tuple[IntArray, IntArray]:
        """Return an id for each candidate's value on either side of `comparison`. It is 0 if there is no value."""
        ids_by_values: dict[Values, int] = {(): 0}

        def encode_operand(operand: NodeField) -> IntArray:
            word_indices = np.flatnonzero(self.masks[operand.node])
            distinct_values, codes = read_field(self._words, operand.field, word_indices)
            distinct_ids = [ids_by_values.setdefault(values, len(ids_by_values)) for values in distinct_values]
            value_ids = np.zeros(self._words.word_count, np.int64)
            value_ids[word_indices] = np.array(distinct_ids, np.int64)[codes]
            return value_ids

        return encode_operand(comparison.left), encode_operand(comparison.right)

    def _plan_steps(self, outer_nodes: Collection[str]) -> list[_Step]:
        """Order the unbound nodes: first those that are linked to a bound node, then those with fewer candidates."""
        bound_nodes = set(outer_nodes)
        links = [*self._edges, *((left, right) for left, right, is_adjacent in self._pattern.orders if is_adjacent)]

        def estimate_cost(node: str) -> tuple[bool, int]:
            is_linked = any(node in link and not bound_nodes.isdisjoint(link) for link in links)
            return not is_linked, int(np.count_nonzero(self.masks[node]))

        steps = []
        while unbound_nodes := [node for node in self.masks if node not in bound_nodes]:
            node = min(unbound_nodes, key=estimate_cost)
            head = next((head for head, dependent in self._edges if dependent == node and head in bound_nodes), None)
            keys = candidates = np.flatnonzero(self.masks[node])
            if head:
                keys = np.sort(self._head_indices[candidates] * self._words.word_count + candidates)
                candidates = keys % self._words.word_count
            steps.append(_Step(node, head, candidates, keys))
            bound_nodes.add(node)
        return steps

    def has_extension(self, block: MatchBlock) -> BoolArray:
        """Return which matches of `block` can be extended to a match of the pattern."""
        is_extended = np.zeros(len(block.sentence_indices), bool)
        block = block._replace(source_rows=np.arange(len(is_extended)))
        for extensions in self.extend_matches(block, is_extended):
            is_extended[extensions.source_rows] = True
        return is_extended

    def extend_matches(self, block: MatchBlock, is_skipped: BoolArray | None = None) -> Iterator[MatchBlock]:
        """Yield the extensions of `block`. The caller may set `is_skipped` for a source row during the iteration."""

        def bind_nodes(block: MatchBlock, step_index: int, new_nodes: Collection[str]) -> Iterator[MatchBlock]:
            is_valid = self._test_clauses(block, new_nodes)
            block = block.select_rows(is_valid if is_skipped is None else is_valid & ~is_skipped[block.source_rows])
            if not len(block.sentence_indices):
                return
            if step_index == len(self._steps):
                yield block
                return
            step = self._steps[step_index]
            for extended_block in self._expand_block(block, step):
                yield from bind_nodes(extended_block, step_index + 1, [step.node])

        return bind_nodes(block, 0, block.word_indices.keys() & self.masks.keys())

    def _expand_block(self, block: MatchBlock, step: _Step) -> Iterator[MatchBlock]:
        """Yield each row of `block` once for each candidate in the range of words that the bound nodes allow."""
        bound = block.word_indices
        starts = self._words.word_offsets[block.sentence_indices]
        stops = self._words.word_offsets[block.sentence_indices + 1]

        def restrict_to_word(word_indices: IntArray) -> None:
            np.maximum(starts, word_indices, out=starts)
            np.minimum(stops, word_indices + 1, out=stops)

        for head, dependent in self._edges:
            if head == step.node and dependent in bound:
                restrict_to_word(self._head_indices[bound[dependent]])
        for left, right, is_adjacent in self._pattern.orders:
            if right == step.node and left in bound:
                if is_adjacent:
                    restrict_to_word(bound[left] + 1)
                np.maximum(starts, bound[left] + 1, out=starts)
            elif left == step.node and right in bound:
                if is_adjacent:
                    restrict_to_word(bound[right] - 1)
                np.minimum(stops, bound[right], out=stops)

        key_offsets = bound[step.head] * self._words.word_count if step.head else 0
        first_candidates = np.searchsorted(step.keys, key_offsets + starts)
        offsets = compute_offsets(np.maximum(np.searchsorted(step.keys, key_offsets + stops) - first_candidates, 0))
        for block_start in range(0, offsets[-1], MAX_BLOCK_ROWS):
            output_rows = np.arange(block_start, min(block_start + MAX_BLOCK_ROWS, offsets[-1]))
            rows = np.searchsorted(offsets, output_rows, side="right") - 1
            extended_block = block.select_rows(rows)
            extended_block.word_indices[step.node] = step.candidates[
                first_candidates[rows] + output_rows - offsets[rows]
            ]
            yield extended_block

    def _test_clauses(self, block: MatchBlock, new_nodes: Collection[str]) -> BoolArray:
        """Return which rows satisfy the clauses whose nodes are all bound and include one of `new_nodes`."""
        bound = block.word_indices
        is_valid = np.ones(len(block.sentence_indices), bool)

        def is_testable(*nodes: str) -> bool:
            return all(node in bound for node in nodes) and any(node in new_nodes for node in nodes)

        for node in new_nodes:
            is_valid &= self.masks[node][bound[node]]
            for other_node in bound.keys() - {node}:  # a match is injective
                is_valid &= bound[node] != bound[other_node]
        for head, dependent in self._edges:
            if is_testable(head, dependent):
                is_valid &= self._head_indices[bound[dependent]] == bound[head]
        for left, right, is_adjacent in self._pattern.orders:
            if is_testable(left, right):
                distances = bound[right] - bound[left]
                is_valid &= distances == 1 if is_adjacent else distances > 0
        for comparison, value_ids in zip(self._pattern.comparisons, self._value_ids, strict=True):
            if is_testable(comparison.left.node, comparison.right.node):
                left_ids = value_ids[0][bound[comparison.left.node]]
                right_ids = value_ids[1][bound[comparison.right.node]]
                is_valid &= (left_ids > 0) & (right_ids > 0) & ((left_ids == right_ids) == comparison.is_equal)
        return is_valid
