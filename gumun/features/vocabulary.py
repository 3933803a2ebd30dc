"""Maps from feature values to the row indices of an embedding table."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from gumun.arrays.hash_table import HashTable
from gumun.arrays.strings import StringArray
from gumun.arrays.types import IntArray

PADDING_ID = -1  # fills the unused slots of a fixed-width row of ids


def count_values(corpora: Iterable[Iterable[Mapping[str, StringArray]]]) -> dict[str, Counter[str]]:
    """Return the frequency of each value of each feature.

    Each corpus is one or more morphology variants of the same words. A value's count in a corpus is its maximum
    count over the variants.
    """
    total_counts = defaultdict[str, Counter[str]](Counter)
    for variants in corpora:
        max_counts = defaultdict[str, Counter[str]](Counter)
        for features in variants:
            for name, column in features.items():
                values, codes = column.factorize()
                max_counts[name] |= Counter(dict(zip(values, np.bincount(codes).tolist(), strict=True)))
        for name, counts in max_counts.items():
            total_counts[name].update(counts)
    return total_counts


class Vocabulary:
    """The known values of several features, with ids that index one embedding table.

    Attributes:
        text: The serialized form, with one line for each id. A feature's first line is its name alone, which stands
            for any unknown value. Each further line is `name<TAB>value`.
        size: The number of ids.
        names: The names of the features.
        unknown_ids: The id of each feature's unknown value.
    """

    def __init__(self, text: bytes) -> None:
        self.text = text
        lines = StringArray.from_lines(text)
        tab_offsets = np.append(np.flatnonzero(lines.buffer == ord("\t")), len(text))
        value_starts = tab_offsets[np.searchsorted(tab_offsets, lines.starts)] + 1
        self.size = len(lines)
        self.unknown_ids: IntArray = np.flatnonzero(value_starts > lines.ends)
        self.names = lines[self.unknown_ids].tolist()
        self._hash_tables: dict[str, HashTable] = {}
        self._known_values: dict[str, tuple[StringArray, IntArray]] = {}
        end_ids = [*self.unknown_ids[1:], self.size]
        for name, unknown_id, end_id in zip(self.names, self.unknown_ids, end_ids, strict=True):
            ids = np.arange(unknown_id + 1, end_id)
            values = StringArray(lines.buffer, value_starts[ids], lines.ends[ids])
            self._hash_tables[name] = HashTable(values.compute_hashes(), ids, int(unknown_id))
            self._known_values[name] = values, ids

    @classmethod
    def from_values(cls, values_by_name: Mapping[str, Iterable[str]]) -> Vocabulary:
        """Return a vocabulary of each feature's distinct values, in their order."""
        lines = []
        for name, values in values_by_name.items():
            lines.append(name)
            lines.extend(f"{name}\t{value}" for value in dict.fromkeys(values))
        return cls("\n".join([*lines, ""]).encode())

    @classmethod
    def from_counts(
        cls, counts_by_name: Mapping[str, Counter[str]], min_count: int, initial: Vocabulary | None
    ) -> Vocabulary:
        """Return a sorted vocabulary of the values of `initial` and those that occur at least `min_count` times."""
        values_by_name = {}
        for name, counts in counts_by_name.items():
            values = {value for value, count in counts.items() if count >= min_count}
            if initial is not None:
                values.update(initial.get_value_ids(name))
            values_by_name[name] = sorted(values)
        return cls.from_values(values_by_name)

    def look_up(self, name: str, values: StringArray) -> IntArray:
        """Return the id of each of `values` of the feature `name`."""
        return self._hash_tables[name].look_up(values.compute_hashes())

    def get_value_ids(self, name: str) -> dict[str, int]:
        """Return the id of each known value of the feature `name`."""
        values, ids = self._known_values[name]
        return dict(zip(values.tolist(), ids.tolist(), strict=True))

    def map_ids_from(self, other: Vocabulary) -> list[int]:
        """Return, for each id of `other`, the id that the same value has in this vocabulary."""
        ids_by_line = {line: index for index, line in enumerate(StringArray.from_lines(self.text).tolist())}
        return [
            ids_by_line.get(line, ids_by_line[line.partition("\t")[0]])
            for line in StringArray.from_lines(other.text).tolist()
        ]
