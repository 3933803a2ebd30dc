"""Arrays of short strings, stored as offsets into one buffer so that NumPy processes them without a Python loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gumun.arrays.segments import concatenate_ranges
from gumun.arrays.types import BoolArray, ByteArray, HashArray, IntArray

NEWLINE = ord("\n")
MAX_DIGITS = 9  # of an integer that `parse_integers` accepts
PADDING_BYTES = 8
_LOW_BYTE_MASKS = np.array([(1 << 8 * byte_count) - 1 for byte_count in range(9)], np.uint64)
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio: odd, with well-spread bits


def find_character_starts(buffer: ByteArray) -> IntArray:
    """Return the index of each byte that starts a UTF-8 character."""
    return np.flatnonzero(buffer & 0xC0 != 0x80)


def factorize_hashes(hashes: HashArray) -> tuple[IntArray, IntArray]:
    """Return the index of one occurrence of each distinct hash, and each element's index among those."""
    distinct_hashes, codes = np.unique(hashes, return_inverse=True)
    representative_indices = np.empty(len(distinct_hashes), np.int64)
    representative_indices[codes] = np.arange(len(codes))
    return representative_indices, codes


@dataclass(frozen=True, slots=True)
class StringArray:
    """UTF-8 strings that contain no line break. `buffer` ends with `PADDING_BYTES` that `compute_hashes` may read."""

    buffer: ByteArray
    starts: IntArray
    ends: IntArray

    @classmethod
    def from_lines(cls, data: bytes) -> StringArray:
        """Return the lines of `data`, each of which ends with a line break."""
        buffer = np.frombuffer(data + bytes(PADDING_BYTES), np.uint8)
        return cls.from_separators(buffer, np.flatnonzero(buffer == NEWLINE))

    @classmethod
    def from_separators(cls, buffer: ByteArray, separator_indices: IntArray) -> StringArray:
        """Return the strings that end at each of the one-byte separators."""
        return cls(buffer, np.append(0, separator_indices + 1)[:-1], separator_indices)

    @classmethod
    def from_strings(cls, strings: Iterable[str]) -> StringArray:
        return cls.from_lines("\n".join([*strings, ""]).encode())

    @classmethod
    def from_integers(cls, values: IntArray) -> StringArray:
        """Return the decimal form of small non-negative integers, and `_` for -1."""
        return _build_decimal_table(int(values.max(initial=0)).bit_length())[values]

    @classmethod
    def concatenate(cls, arrays: Iterable[StringArray]) -> StringArray:
        """Return the strings of all `arrays`, in a new buffer that holds nothing else."""
        return cls.from_lines(b"".join(array.join_lines() for array in arrays))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> StringArray:
        return StringArray(self.buffer, self.starts[index], self.ends[index])

    @property
    def lengths(self) -> IntArray:
        """The length of each string, in bytes."""
        return self.ends - self.starts

    def count_characters(self) -> IntArray:
        """Return the length of each string, in code points."""
        character_offsets = np.append(0, np.cumsum(self.buffer & 0xC0 != 0x80))
        return character_offsets[self.ends] - character_offsets[self.starts]

    def join_lines(self) -> bytes:
        """Return the strings, each followed by a line break."""
        line_lengths = self.lengths + 1
        joined = self.buffer.take(concatenate_ranges(self.starts, line_lengths))
        joined[np.cumsum(line_lengths) - 1] = NEWLINE
        return joined.tobytes()

    def tolist(self) -> list[str]:
        return self.join_lines().decode().split("\n")[:-1]

    def replace_at(self, index: IntArray | BoolArray | slice, replacements: StringArray) -> StringArray:
        """Return a copy in which `replacements` are the strings at `index`."""
        starts = self.starts.copy()
        ends = self.ends.copy()
        if replacements.buffer is self.buffer:
            starts[index] = replacements.starts
            ends[index] = replacements.ends
            return StringArray(self.buffer, starts, ends)
        starts[index] = replacements.starts + len(self.buffer)
        ends[index] = replacements.ends + len(self.buffer)
        return StringArray(np.concatenate([self.buffer, replacements.buffer]), starts, ends)

    def is_empty(self) -> BoolArray:
        """Return which strings are `_` or have no characters."""
        lengths = self.lengths
        return (lengths == 0) | ((lengths == 1) & (self.buffer.take(self.starts) == ord("_")))

    def compute_hashes(self) -> HashArray:
        """Return a 64-bit hash of each string, which represents it in comparisons and lookups."""
        unaligned_words: HashArray = np.ndarray((len(self.buffer) - 7,), "<u8", self.buffer.data, strides=(1,))

        def update_hashes(hashes: HashArray, starts: IntArray, lengths: IntArray) -> HashArray:
            next_words = unaligned_words[starts] & _LOW_BYTE_MASKS.take(lengths, mode="clip")
            hashes = (hashes ^ next_words) * HASH_MULTIPLIER
            return hashes ^ (hashes >> np.uint64(32))

        lengths = self.lengths
        hashes = update_hashes(lengths.astype(np.uint64) * HASH_MULTIPLIER, self.starts, lengths)
        active = np.flatnonzero(lengths > 8)
        byte_offset = 8
        while len(active):
            remaining_lengths = lengths[active] - byte_offset
            hashes[active] = update_hashes(hashes[active], self.starts[active] + byte_offset, remaining_lengths)
            active = active[remaining_lengths > 8]
            byte_offset += 8
        return hashes

    def isin(self, strings: Sequence[str]) -> BoolArray:
        return np.isin(self.compute_hashes(), StringArray.from_strings(strings).compute_hashes())

    def factorize(self) -> tuple[list[str], IntArray]:
        """Return the distinct strings, and each element's index among them."""
        representative_indices, codes = factorize_hashes(self.compute_hashes())
        return self[representative_indices].tolist(), codes

    def map(self, function: Callable[[str], str]) -> StringArray:
        """Return `function` of each string. It is called once for each distinct string."""
        strings, codes = self.factorize()
        return StringArray.from_strings(map(function, strings))[codes]

    def parse_integers(self) -> IntArray:
        """Return the value of each string of 1 to `MAX_DIGITS` digits, and -1 for any other string."""
        lengths = self.lengths
        values = np.zeros(len(self), np.int64)
        is_valid = (lengths > 0) & (lengths <= MAX_DIGITS)
        active = np.flatnonzero(is_valid)
        digit_index = 0
        while len(active):
            digits = self.buffer.take(self.starts[active] + digit_index) - np.uint8(ord("0"))
            values[active] = values[active] * 10 + digits
            is_valid[active[digits > 9]] = False
            digit_index += 1
            active = active[lengths[active] > digit_index]
        return np.where(is_valid, values, -1)


@cache
def _build_decimal_table(bit_count: int) -> StringArray:
    return StringArray.from_strings([*map(str, range(1 << bit_count)), "_"])
