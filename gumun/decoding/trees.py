"""Exact decoding of the best dependency tree under a constraint.

Scores are `[batch_size, dependent, head]`, with each word's score as the root on the diagonal. A head index is
zero-based, and the root is its own head.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_offsets, compute_segment_positions, concatenate_ranges
from gumun.arrays.types import FloatArray, IntArray
from gumun.decoding.array_api import Array, create_range, get_namespace
from gumun.decoding.charts import decode_eisner, decode_head_final_cky
from gumun.decoding.spanning_tree import decode_chu_liu_edmonds
from gumun.document.trees import TreeBatch, TreeConstraint

TREE_DECODERS = {
    TreeConstraint.HEAD_FINAL: decode_head_final_cky,
    TreeConstraint.PROJECTIVE: decode_eisner,
    TreeConstraint.NON_PROJECTIVE: decode_chu_liu_edmonds,
}
_MAX_PADDED_SCORES = 1 << 20  # in one call to a decoder on the host
_MIN_LENGTH_RATIO = 0.6  # of the shortest sentence in such a call to the longest
_SCORE_LIMIT = 1e30  # replaces infinity. A sentence's sum of these is still finite in float32.


class ScoredBatch(NamedTuple):
    """The arc scores of some sentences, on the host."""

    sentence_indices: IntArray
    scores: FloatArray
    head_indices: IntArray | None = None  # [batch_size, max_length], from a decoder that builds trees itself


def decode_trees(batches: Sequence[ScoredBatch], sentence_lengths: IntArray, constraint: TreeConstraint) -> IntArray:
    """Return every word's head as CoNLL-U numbers it: one-based, and 0 for the root.

    Only the sentences whose greedy heads violate `constraint` go to an exact decoder.
    """
    offsets = compute_offsets(sentence_lengths)
    positions = compute_segment_positions(sentence_lengths)
    heads = np.zeros_like(positions)
    score_locations = np.empty((len(sentence_lengths), 2), np.int64)

    def store_heads(sentence_indices: IntArray, head_indices: IntArray) -> None:
        lengths = sentence_lengths[sentence_indices]
        is_word = np.arange(head_indices.shape[1]) < lengths[:, None]
        heads[concatenate_ranges(offsets[sentence_indices], lengths)] = head_indices[is_word]

    for batch_index, (sentence_indices, scores, head_indices) in enumerate(batches):
        if head_indices is None:
            head_indices = select_greedy_heads(scores, sentence_lengths[sentence_indices], constraint)
        store_heads(sentence_indices, head_indices)
        score_locations[sentence_indices, 0] = batch_index
        score_locations[sentence_indices, 1] = np.arange(len(sentence_indices))

    greedy_trees = TreeBatch(convert_to_conllu_heads(heads, positions), sentence_lengths)
    invalid = np.flatnonzero(~greedy_trees.satisfies_constraint(constraint))
    invalid = invalid[np.argsort(-sentence_lengths[invalid], kind="stable")]
    while len(invalid):
        max_length = int(sentence_lengths[invalid[0]])
        similar_count = int((sentence_lengths[invalid] > _MIN_LENGTH_RATIO * max_length - 2).sum())
        batch_size = min(similar_count, max(1, _MAX_PADDED_SCORES // max_length**2))
        sentence_indices, invalid = np.split(invalid, [batch_size])
        lengths = sentence_lengths[sentence_indices]
        padded_scores = np.zeros((batch_size, max_length, max_length))
        locations = score_locations[sentence_indices].tolist()
        for sentence_scores, (batch_index, row), length in zip(padded_scores, locations, lengths.tolist(), strict=True):
            sentence_scores[:length, :length] = batches[batch_index].scores[row, :length, :length]
        if not np.isfinite(padded_scores).all():
            padded_scores = _replace_non_finite(padded_scores)
        store_heads(sentence_indices, TREE_DECODERS[constraint](padded_scores, lengths))
    return convert_to_conllu_heads(heads, positions)


def decode_trees_on_device(scores: Array, lengths: Array, constraint: TreeConstraint) -> Array:
    """Return the head indices `[batch_size, max_length]` of a padded batch of tensors, on their device.

    A chart decoder takes every sentence, which costs a GPU less than selecting some. For non-projective trees, only the
    sentences whose greedy heads have a cycle are copied to the host.
    """
    scores = _replace_non_finite(scores)
    if constraint != TreeConstraint.NON_PROJECTIVE:
        return TREE_DECODERS[constraint](scores, lengths)
    head_indices = select_greedy_heads(scores, lengths, constraint)
    invalid = _find_cyclic_sentences(head_indices, lengths).nonzero()[:, 0]
    if len(invalid):
        host_heads = decode_chu_liu_edmonds(scores[invalid].cpu().double().numpy(), lengths[invalid].cpu().numpy())
        head_indices[invalid] = head_indices.new_tensor(host_heads)
    return head_indices


def convert_to_conllu_heads(head_indices: Array, positions: Array) -> Array:
    """Return one-based heads, with 0 for each word whose head index is its own position."""
    return get_namespace(head_indices).where(head_indices == positions, 0, head_indices + 1)


@np.errstate(invalid="ignore")
def select_greedy_heads(scores: Array, lengths: Array, constraint: TreeConstraint) -> Array:
    """Return the best choice of one root and of a head for every other word, which need not be a tree."""
    xp = get_namespace(scores)
    batch_size, max_length, _ = scores.shape
    sentences = create_range(batch_size, scores)
    words = create_range(max_length, scores)
    is_word = words < lengths[:, None]
    is_head_final = constraint == TreeConstraint.HEAD_FINAL
    is_allowed = words[:, None] < words if is_head_final else words[:, None] != words
    if xp is not np or lengths.min() < max_length:  # on a GPU, the test would cost more than the mask
        is_allowed = is_allowed & is_word[:, None]
    head_indices = xp.where(is_allowed, scores, -xp.inf).argmax(2)
    if is_head_final:
        roots = lengths - 1
    else:
        root_gains = scores.diagonal(0, 1, 2) - scores[sentences[:, None], words, head_indices]
        roots = xp.where(is_word, root_gains, -xp.inf).argmax(1)
    head_indices[sentences, roots] = roots
    return head_indices


def _find_cyclic_sentences(head_indices: Array, lengths: Array) -> Array:
    """Return which sentences of a batch of tensors have a word that does not reach the root."""
    max_length = head_indices.shape[1]
    ancestors = head_indices
    for _ in range(max_length.bit_length()):
        ancestors = ancestors.gather(1, ancestors)
    is_word = create_range(max_length, lengths) < lengths[:, None]
    return (is_word & (head_indices.gather(1, ancestors) != ancestors)).any(1)


def _replace_non_finite(scores: Array) -> Array:
    return get_namespace(scores).nan_to_num(scores, posinf=_SCORE_LIMIT, neginf=-_SCORE_LIMIT)
