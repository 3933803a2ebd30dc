"""Ragged arrays, stored as one flat array and the lengths of its consecutive segments."""

from collections.abc import Sequence, Sized

import numpy as np

from gumun.arrays.types import BoolArray, IntArray


def compute_lengths(items: Sequence[Sized]) -> IntArray:
    """Return the length of each item."""
    return np.fromiter(map(len, items), np.int64, len(items))


def compute_offsets(segment_lengths: IntArray) -> IntArray:
    """Return the start of each segment, followed by the end of the last one."""
    offsets = np.zeros(len(segment_lengths) + 1, np.int64)
    np.cumsum(segment_lengths, out=offsets[1:])
    return offsets


def count_per_segment(mask: BoolArray, segment_lengths: IntArray) -> IntArray:
    """Return the number of true elements of `mask` in each segment."""
    return np.diff(np.searchsorted(np.flatnonzero(mask), compute_offsets(segment_lengths)))


def concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return `arange(start, start + length)` for each pair, concatenated."""
    offsets = compute_offsets(lengths)
    indices = np.repeat(starts - offsets[:-1], lengths)
    indices += np.arange(offsets[-1])
    return indices


def compute_segment_positions(segment_lengths: IntArray) -> IntArray:
    """Return each element's zero-based index within its segment.

    For `segment_lengths=[2, 3]`, the result is `[0, 1, 0, 1, 2]`.
    """
    return concatenate_ranges(np.zeros_like(segment_lengths), segment_lengths)


def compute_segment_ids(segment_lengths: IntArray) -> IntArray:
    """Return the index of each element's segment.

    For `segment_lengths=[2, 3]`, the result is `[0, 0, 1, 1, 1]`.
    """
    return np.repeat(np.arange(len(segment_lengths)), segment_lengths)
