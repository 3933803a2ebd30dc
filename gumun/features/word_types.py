"""The distinct annotated words of a corpus, which are several times fewer than its words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.strings import HASH_MULTIPLIER, StringArray, factorize_hashes
from gumun.arrays.types import HashArray, IntArray
from gumun.document.word_table import Column, WordTable
from gumun.features.word_columns import WordColumns


class WordTypes(NamedTuple):
    """Columns with one row for each type. `lemmas` have every morpheme, and `stored_lemmas` are the LEMMA cells."""

    forms: StringArray
    lemmas: StringArray
    tags: StringArray
    upos: StringArray
    feats: StringArray
    stored_lemmas: StringArray

    @classmethod
    def from_table(cls, table: WordTable) -> tuple[WordTypes, IntArray]:
        """Return the types of `table`, in buffers of their own, and each word's index among them."""
        other_columns = map(table.get_column, (Column.XPOS, Column.UPOS, Column.FEATS, Column.LEMMA))
        words = cls(table.get_column(Column.FORM), table.get_full_lemmas(), *other_columns)
        return cls.merge([(words, np.arange(table.word_count))])

    @classmethod
    def merge(cls, chunks: Sequence[tuple[WordTypes, IntArray]]) -> tuple[WordTypes, IntArray]:
        """Return the same as `from_table` for the concatenation of several tables."""
        hashes = [types._compute_hashes() for types, _ in chunks]
        offsets = compute_offsets(compute_lengths(hashes))
        representative_indices, codes = factorize_hashes(np.concatenate(hashes))
        is_representative = np.zeros(offsets[-1], bool)
        is_representative[representative_indices] = True
        merged_ids: np.ndarray = (np.cumsum(is_representative, dtype=np.int32) - 1)[representative_indices][codes]
        masks = np.split(is_representative, offsets[1:-1])
        columns = [
            StringArray.concatenate(cells[mask] for cells, mask in zip(chunk_columns, masks, strict=True))
            for chunk_columns in zip(*(types for types, _ in chunks), strict=True)
        ]
        type_ids = [merged_ids[offset + ids] for offset, (_, ids) in zip(offsets, chunks, strict=False)]
        return cls(*columns), np.concatenate(type_ids)

    def _compute_hashes(self) -> HashArray:
        hashes = np.zeros(len(self.forms), np.uint64)
        for column in self:
            hashes = hashes * HASH_MULTIPLIER + column.compute_hashes()
        return hashes

    def get_word_columns(self, type_ids: IntArray) -> WordColumns:
        return WordColumns(self.forms[type_ids], self.lemmas[type_ids], self.tags[type_ids])

    def create_table(self, type_ids: IntArray, sentence_lengths: IntArray) -> WordTable:
        """Return sentences of these types, with their full lemmas and no trees."""
        names = (Column.FORM, Column.LEMMA, Column.XPOS, Column.UPOS, Column.FEATS)
        return WordTable(sentence_lengths, {name: cells[type_ids] for name, cells in zip(names, self, strict=False)})
