"""The arrays of a parser backend's result, computed from logits in NumPy or on a PyTorch device."""

from collections.abc import Sequence

import numpy as np

from gumun.arrays.batching import compute_padded_indices
from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import FloatArray
from gumun.decoding.array_api import Array, compute_softmax, convert_dtype, create_range, get_namespace
from gumun.decoding.trees import ScoredBatch
from gumun.document.trees import TreeBatch, TreeConstraint
from gumun.inference.backend import ArrayBatch
from gumun.parsers.backend import (
    ARC_PROBABILITIES,
    HEAD_PROBABILITIES,
    HEADS,
    LABEL_IDS,
    SOFT_HEAD_WEIGHTS,
    SOFT_HEADS,
    SOFT_LABEL_WEIGHTS,
    SOFT_LABELS,
    SOFT_TARGET_COUNT,
    ParserOptions,
)

_MIN_SOFT_TARGET_WEIGHT = 0.002


def build_result(
    trees: TreeBatch, scored_batches: Sequence[ScoredBatch], label_logits: FloatArray, options: ParserOptions
) -> ArrayBatch:
    """Return a backend's result from the decoded `trees`, and from scores that are on the host."""
    head_outputs: dict[str, np.ndarray] = {}
    if options.probabilities or options.soft_targets:
        lengths = trees.sentence_lengths
        offsets = compute_offsets(lengths)
        head_indices = trees.local_head_indices
        for sentence_indices, scores, _ in scored_batches:
            word_indices, is_word = compute_padded_indices(offsets, sentence_indices)
            batch_outputs = compute_head_outputs(scores, lengths[sentence_indices], head_indices[word_indices], options)
            for name, values in batch_outputs.items():
                if name not in head_outputs:
                    head_outputs[name] = np.empty((len(head_indices), *values.shape[2:]), values.dtype)
                head_outputs[name][word_indices[is_word]] = values[is_word]
    outputs = add_label_outputs({HEADS: trees.heads, **head_outputs}, label_logits, options)
    return ArrayBatch.create(trees.sentence_lengths, **outputs)


def compute_head_outputs(
    arc_scores: Array, lengths: Array, head_indices: Array, options: ParserOptions
) -> dict[str, Array]:
    """Return the optional arrays about the heads of a padded batch, each as `[batch_size, max_length, ...]`.

    Args:
        arc_scores: `[batch_size, dependent, head]`, in float32.
        head_indices: The decoded heads, `[batch_size, max_length]`.
    """
    if not (options.probabilities or options.soft_targets):
        return {}
    batch_size, max_length, _ = arc_scores.shape
    logits = _mask_impossible_heads(arc_scores, lengths, options.constraint).reshape(-1, max_length)
    head_indices = head_indices.reshape(-1)
    outputs = {}
    if options.probabilities:
        outputs[HEAD_PROBABILITIES] = compute_softmax(logits)[create_range(len(logits), logits), head_indices]
    if options.soft_targets:
        soft_targets = _select_soft_targets(logits * options.soft_targets.head, head_indices)
        outputs[SOFT_HEADS], outputs[SOFT_HEAD_WEIGHTS] = soft_targets
    return {name: values.reshape(batch_size, max_length, *values.shape[1:]) for name, values in outputs.items()}


def add_label_outputs(head_outputs: dict[str, Array], label_logits: Array, options: ParserOptions) -> dict[str, Array]:
    """Return all the arrays of a result. Every argument has one row for each word."""
    label_ids = label_logits.argmax(1)
    outputs = head_outputs | {LABEL_IDS: label_ids}
    if options.probabilities:
        label_probabilities = get_namespace(label_logits).amax(compute_softmax(label_logits), 1)
        outputs[ARC_PROBABILITIES] = outputs[HEAD_PROBABILITIES] * label_probabilities
    if options.soft_targets:
        soft_targets = _select_soft_targets(label_logits * options.soft_targets.label, label_ids)
        outputs[SOFT_LABELS], outputs[SOFT_LABEL_WEIGHTS] = soft_targets
    return outputs


def _mask_impossible_heads(arc_scores: Array, lengths: Array, constraint: TreeConstraint) -> Array:
    xp = get_namespace(arc_scores)
    positions = create_range(arc_scores.shape[1], arc_scores)
    last_positions = lengths[:, None, None] - 1
    is_possible = positions <= last_positions
    if constraint == TreeConstraint.HEAD_FINAL:  # a later word or, for the last word, itself
        is_possible = is_possible & (positions >= xp.minimum(positions[:, None] + 1, last_positions))
    return xp.where(is_possible, arc_scores, -xp.inf)


def _select_soft_targets(logits: Array, predicted_ids: Array) -> tuple[Array, Array]:
    """Return `predicted_ids` and the likeliest other choices, with weights, as `[word_count, SOFT_TARGET_COUNT]`."""
    xp = get_namespace(logits)
    word_count, choice_count = logits.shape
    words = create_range(word_count, logits)
    shape = (word_count, max(choice_count, SOFT_TARGET_COUNT))
    probabilities = xp.zeros(shape, dtype=logits.dtype, device=logits.device)
    probabilities[:, :choice_count] = compute_softmax(logits)
    sort_keys = -probabilities
    sort_keys[words, predicted_ids] = -2
    ids = xp.argsort(sort_keys, stable=True)[:, :SOFT_TARGET_COUNT]
    weights = probabilities[words[:, None], ids]
    weights[:, 1:] *= weights[:, 1:] >= _MIN_SOFT_TARGET_WEIGHT
    weights[:, 0] += 1e-6
    normalized_weights = weights / weights.sum(1)[:, None]
    return convert_dtype(xp.where(weights > 0, ids, 0), "int16"), convert_dtype(normalized_weights, "float16")
