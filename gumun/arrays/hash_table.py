"""A hash table that looks up many keys in one call."""

import numpy as np

from gumun.arrays.types import HashArray, IntArray


class HashTable:
    """An immutable map from distinct 64-bit hashes to distinct integers, with linear probing."""

    def __init__(self, keys: HashArray, values: IntArray, default: int) -> None:
        self._default = default
        self._slot_mask = (1 << (4 * len(keys)).bit_length()) - 1
        self._keys = np.zeros(self._slot_mask + 1, np.uint64)
        self._values = np.full(self._slot_mask + 1, default, np.int64)
        pending = np.arange(len(keys))
        slots = keys.view(np.int64) & self._slot_mask
        while len(pending):
            is_free = self._values[slots] == default
            self._values[slots[is_free]] = values[pending[is_free]]  # when keys collide, one assignment takes effect
            is_inserted = self._values[slots] == values[pending]
            self._keys[slots[is_inserted]] = keys[pending[is_inserted]]
            pending = pending[~is_inserted]
            slots = (slots[~is_inserted] + 1) & self._slot_mask

    def look_up(self, keys: HashArray) -> IntArray:
        """Return the value of each key, or the default for a key that is absent."""
        slots = keys.view(np.int64) & self._slot_mask
        values = self._values.take(slots)
        probing = np.flatnonzero((self._keys.take(slots) != keys) & (values != self._default))
        while len(probing):
            next_slots = (slots[probing] + 1) & self._slot_mask
            next_values = self._values.take(next_slots)
            slots[probing] = next_slots
            values[probing] = next_values
            probing = probing[(self._keys.take(next_slots) != keys[probing]) & (next_values != self._default)]
        return values
