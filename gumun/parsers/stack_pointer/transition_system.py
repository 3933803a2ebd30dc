"""The top-down transition system: the transitions that build a gold tree, and those that are legal in a state.

Words are numbered from 1, and 0 is ROOT. At each step the word on top of the stack points at a new dependent, which is
pushed, or at itself, and is popped. The stack is the path from ROOT to that word, so the heads so far determine it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gumun.arrays.types import IntArray
from gumun.document.trees import TreeConstraint

NO_WORD = -1
_DEPENDENT_SORT_KEYS = {
    "inside-out": lambda head, dependent: (dependent > head, abs(dependent - head)),  # left dependents, then right ones
    "left-to-right": lambda head, dependent: dependent,
    "right-to-left": lambda head, dependent: -dependent,
}


def compute_oracle_transitions(heads: list[int], order: str) -> IntArray:
    """Return `[3, step_count]`: the top word, its most recent dependent, and the word that it points at.

    The last step, which pops the root word, is omitted.
    """
    sort_key = _DEPENDENT_SORT_KEYS[order]
    pending_dependents: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word in sorted(range(1, len(heads) + 1), key=lambda word: sort_key(heads[word - 1], word), reverse=True):
        pending_dependents[heads[word - 1]].append(word)
    steps = []
    top = 0
    sibling = NO_WORD
    for _ in range(2 * len(heads) - 1):
        if pending_dependents[top]:
            dependent = pending_dependents[top].pop()
            steps.append((top, sibling, dependent))
            sibling = NO_WORD
            top = dependent
        else:
            steps.append((top, sibling, top))
            sibling = top
            top = heads[top - 1]
    return np.array(steps).T


class ParserStates(NamedTuple):
    """Partial trees. The first three tensors are `[state_count]`, the rest `[state_count, 1 + max_length]`."""

    lengths: Tensor
    tops: Tensor
    siblings: Tensor
    heads: Tensor  # NO_WORD until the word is attached
    span_starts: Tensor  # with `span_ends`, inclusive: the run of unattached words around a word when it was attached
    span_ends: Tensor

    @classmethod
    def create_initial(cls, lengths: Tensor, max_length: int) -> ParserStates:
        heads = torch.full((len(lengths), max_length + 1), NO_WORD, device=lengths.device)
        span_ends = lengths[:, None].expand_as(heads)
        return cls(lengths, torch.zeros_like(lengths), heads[:, 0], heads, torch.ones_like(heads), span_ends)

    def select(self, indices: Tensor) -> ParserStates:
        return ParserStates(*(tensor.index_select(0, indices) for tensor in self))

    def get_unattached_mask(self) -> Tensor:
        positions = self._get_positions()
        return (self.heads == NO_WORD) & (positions > 0) & (positions <= self.lengths[:, None])

    def get_candidate_mask(self) -> Tensor:
        """Return what the top word could point at if the tree had no constraint."""
        tops = self.tops[:, None]
        return self.get_unattached_mask() | ((self._get_positions() == tops) & (tops > 0))

    def get_legal_mask(self, constraint: TreeConstraint) -> Tensor:
        """Return what the top word may point at, such that a complete tree of the class `constraint` is reachable."""
        positions = self._get_positions()
        tops = self.tops[:, None]
        can_attach = self.get_unattached_mask()
        can_pop = (tops > 0) & ((self.heads.gather(1, tops) > 0) | ~can_attach.any(1, keepdim=True))
        if constraint != TreeConstraint.NON_PROJECTIVE:
            # The attached words in the top word's span are its subtree, which must have no gap when it is popped.
            is_in_span = (positions >= self.span_starts.gather(1, tops)) & (positions <= self.span_ends.gather(1, tops))
            subtree_counts = (is_in_span & ~can_attach).cumsum(1)
            can_attach &= is_in_span
            is_gap = can_attach & (subtree_counts > 0) & (subtree_counts < subtree_counts[:, -1:])
            can_pop &= ~is_gap.any(1, keepdim=True)
        if constraint == TreeConstraint.HEAD_FINAL:
            can_attach &= torch.where(tops > 0, positions < tops, positions == self.lengths[:, None])
        return can_attach | ((positions == tops) & can_pop)

    def apply_transitions(self, targets: Tensor) -> ParserStates:
        """Return the states after each top word points at its target. Popping a root word changes no tree."""
        positions = self._get_positions()
        tops = self.tops[:, None]
        targets = targets[:, None]
        is_push = targets != tops
        is_unavailable = ~self.get_unattached_mask()
        span_starts = (positions * (is_unavailable & (positions < targets))).amax(1, keepdim=True) + 1
        later_unavailable = torch.where(is_unavailable & (positions > targets), positions, len(positions))
        span_ends = later_unavailable.amin(1, keepdim=True) - 1
        is_new_dependent = (positions == targets) & is_push
        top_heads = self.heads.gather(1, tops)
        return ParserStates(
            lengths=self.lengths,
            tops=torch.where(is_push | (top_heads <= 0), targets, top_heads)[:, 0],
            siblings=torch.where(is_push, NO_WORD, tops)[:, 0],
            heads=torch.where(is_new_dependent, tops, self.heads),
            span_starts=torch.where(is_new_dependent, span_starts, self.span_starts),
            span_ends=torch.where(is_new_dependent, span_ends, self.span_ends),
        )

    def _get_positions(self) -> Tensor:
        return torch.arange(self.heads.shape[1], device=self.heads.device)
