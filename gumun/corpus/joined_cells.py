"""Cells whose values are joined by `+`, as the morphemes in LEMMA and the tags in XPOS are."""

import numpy as np

from gumun.arrays.segments import compute_offsets, concatenate_ranges
from gumun.arrays.strings import StringArray
from gumun.arrays.types import IntArray


def _find_separators(cells: StringArray) -> tuple[IntArray, IntArray, IntArray]:
    """Return the offsets of all `+` in the buffer, the index of each cell's first one, and its number of values."""
    separator_offsets = np.flatnonzero(cells.buffer == ord("+"))
    first_separators = np.searchsorted(separator_offsets, cells.starts)
    value_counts = np.searchsorted(separator_offsets, cells.ends) - first_separators + 1
    return separator_offsets, first_separators, value_counts


def count_joined_values(cells: StringArray) -> IntArray:
    """Return `len(cell.split("+"))` for each cell."""
    return _find_separators(cells)[2]


def split_joined_values(cells: StringArray) -> tuple[StringArray, IntArray]:
    """Return `cell.split("+")` of all cells, concatenated, and the number of values in each cell."""
    separator_offsets, first_separators, value_counts = _find_separators(cells)
    value_offsets = compute_offsets(value_counts)
    ends = np.append(separator_offsets, 0)[concatenate_ranges(first_separators, value_counts)]
    ends[value_offsets[1:] - 1] = cells.ends
    starts = np.roll(ends + 1, 1)
    starts[value_offsets[:-1]] = cells.starts
    return StringArray(cells.buffer, starts, ends), value_counts
