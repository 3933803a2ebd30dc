"""The MISC fields that mark matches: `SearchNode=V,O` names a word's nodes, and `SearchArc=Yes` marks its arc."""

from collections.abc import Sequence

import numpy as np

from gumun.arrays.strings import StringArray
from gumun.arrays.types import IntArray
from gumun.document.sentence import EMPTY, Word
from gumun.document.word_table import Column, WordTable

_NODE_PREFIX = "SearchNode="
_ARC_FIELD = "SearchArc=Yes"


def get_matched_nodes(word: Word) -> str:
    """Return the comma-separated names of the nodes that matched `word`, or an empty string."""
    return f"|{word.misc}".partition(f"|{_NODE_PREFIX}")[2].partition("|")[0]


def has_matched_arc(word: Word) -> bool:
    """Return whether an edge of the pattern matched the arc to `word`."""
    return _ARC_FIELD in word.misc.split("|")


def write_marks(words: WordTable, nodes: Sequence[str], flags: IntArray) -> WordTable:
    """Return `words` with marks in place of those of any earlier search.

    Args:
        flags: For each word, bit `i` is set if it matched `nodes[i]`, and bit `len(nodes)` if its arc matched.
    """
    cells, cell_codes = words.get_column(Column.MISC).factorize()
    flag_count = len(nodes) + 1
    distinct_keys, codes = np.unique(cell_codes << flag_count | flags, return_inverse=True)

    def format_cell(key: int) -> str:
        cell = cells[key >> flag_count]
        fields = [field for field in cell.split("|") if not field.startswith((_NODE_PREFIX, _ARC_FIELD))]
        if cell in (EMPTY, ""):
            fields = []
        if names := [node for bit, node in enumerate(nodes) if key >> bit & 1]:
            fields.append(_NODE_PREFIX + ",".join(names))
        if key >> len(nodes) & 1:
            fields.append(_ARC_FIELD)
        return "|".join(fields) or EMPTY

    return words.replace_columns(
        {Column.MISC: StringArray.from_strings(map(format_cell, distinct_keys.tolist()))[codes]}
    )
