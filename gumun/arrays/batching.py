"""Batches of sentences of similar length."""

import numpy as np

from gumun.arrays.types import BoolArray, IntArray


def batch_by_length(
    lengths: IntArray, max_tokens: int, max_padding: float = 0, order: IntArray | None = None
) -> list[IntArray]:
    """Return the sentence indices of each batch, longest sentences first.

    Args:
        lengths: The number of tokens in each sentence.
        max_tokens: The limit on a batch's tokens, padding included. A longer sentence is a batch by itself.
        max_padding: The fraction by which a sentence may be shorter than the longest in its batch.
        order: The sentences to include, in the order that breaks ties. The default is all of them.
    """
    if order is None:
        order = np.arange(len(lengths))
    order = order[np.argsort(-lengths[order], kind="stable")]
    negated_lengths = -lengths[order]
    batches = []
    start = 0
    while start < len(order):
        max_length = -int(negated_lengths[start])
        candidate_count = int(np.searchsorted(negated_lengths, -max_length * (1 - max_padding), side="right")) - start
        batch_count = -(-candidate_count // max(1, max_tokens // max_length))
        batch_size = -(-candidate_count // batch_count)  # equal batches, not full ones and a small remainder
        batches.append(order[start : start + batch_size])
        start += batch_size
    return batches


def sort_by_subword_count(
    sentence_indices: IntArray, subword_mask: BoolArray, word_offsets: IntArray, rng: np.random.Generator
) -> IntArray:
    """Order sentences by their number of subwords, with noise, so that a transformer's batches need little padding."""
    subword_counts = np.add.reduceat(subword_mask.sum(1), word_offsets[:-1])[sentence_indices]
    return sentence_indices[np.argsort(subword_counts + 3 * rng.random(len(subword_counts)))]


def compute_padded_indices(word_offsets: IntArray, sentence_indices: IntArray) -> tuple[IntArray, BoolArray]:
    """Return each word's index among all words and a mask of the real words, both `[batch_size, max_length]`.

    Padding repeats the index of a sentence's last word.
    """
    starts = word_offsets[sentence_indices, None]
    ends = word_offsets[sentence_indices + 1, None]
    word_indices = starts + np.arange((ends - starts).max())
    return np.minimum(word_indices, ends - 1), word_indices < ends
