"""From a joint parser's result to the LEMMA, UPOS, XPOS and FEATS columns."""

from typing import NamedTuple

import numpy as np

from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.sentence import EMPTY
from gumun.document.word_table import Column, WordTable
from gumun.inference.backend import ArrayBatch
from gumun.korean.tagsets import derive_upos
from gumun.taggers.morphology.backend import CHARACTER_LABEL_IDS, FEATS_IDS, UPOS_IDS
from gumun.taggers.morphology.config import MorphologyConfig
from gumun.taggers.morphology.labels import LabelDecoder


class PredictedMorphology(NamedTuple):
    """One cell for each word that was analyzed. `lemmas` have all the morphemes."""

    lemmas: StringArray
    tags: StringArray
    upos: StringArray
    feats: StringArray


class MorphologyPredictor:
    def __init__(self, config: MorphologyConfig) -> None:
        self._config = config
        self._label_decoder = LabelDecoder(config.labels)
        self._upos = StringArray.from_strings(config.upos)
        self._feats = StringArray.from_strings(config.feats)

    def decode_result(
        self, character_counts: IntArray, code_points: IntArray, result: ArrayBatch
    ) -> PredictedMorphology:
        """`character_counts` and `code_points` are those of the request's `EncodedForms`."""
        is_analyzed = character_counts > 0
        label_ids = result[CHARACTER_LABEL_IDS]
        lemmas, tags = self._label_decoder.decode_words(code_points, label_ids, character_counts[is_analyzed])
        upos = self._upos[result[UPOS_IDS][is_analyzed]] if self._config.predicts_upos else tags.map(derive_upos)
        return PredictedMorphology(lemmas, tags, upos, self._feats[result[FEATS_IDS][is_analyzed]])

    def fill_columns(self, table: WordTable, word_indices: IntArray, predicted: PredictedMorphology) -> WordTable:
        """Return `table` with `predicted` in the empty cells of the words at `word_indices`."""

        def find_empty_cells(column: Column) -> BoolArray:
            return table.get_column(column)[word_indices].is_empty()

        has_no_tags = find_empty_cells(Column.XPOS)
        fills = {
            Column.LEMMA: (find_empty_cells(Column.LEMMA), predicted.lemmas),
            Column.XPOS: (has_no_tags, predicted.tags),
            Column.UPOS: (find_empty_cells(Column.UPOS), predicted.upos),
        }
        if len(self._feats) > 1:  # a tagged word's empty FEATS means that it has no features
            fills[Column.FEATS] = (has_no_tags & find_empty_cells(Column.FEATS), predicted.feats)
        columns = {
            column: table.get_column(column).replace_at(word_indices[mask], cells[mask])
            for column, (mask, cells) in fills.items()
        }
        return table.replace_columns(columns)

    def shorten_lemmas(self, table: WordTable, word_indices: IntArray) -> WordTable:
        """Shorten the lemmas at `word_indices` as the treebank does, and add `OrigLemma` to MISC."""
        if not self._config.stem_lemma_upos:
            return table
        word_indices = word_indices[table.get_column(Column.UPOS)[word_indices].isin(self._config.stem_lemma_upos)]
        lemmas = table.get_column(Column.LEMMA)
        misc = table.get_column(Column.MISC)
        is_divisible = np.array(
            ["+" in lemma[1:] and "|" not in lemma for lemma in lemmas[word_indices].tolist()], bool
        )
        word_indices = word_indices[is_divisible]
        full_lemmas = lemmas[word_indices].tolist()
        stems = [lemma[: lemma.index("+", 1)] for lemma in full_lemmas]
        misc_cells = [
            f"OrigLemma={lemma}" if cell in ("", EMPTY) else f"OrigLemma={lemma}|{cell}"
            for lemma, cell in zip(full_lemmas, misc[word_indices].tolist(), strict=True)
        ]
        return table.replace_columns(
            {
                Column.LEMMA: lemmas.replace_at(word_indices, StringArray.from_strings(stems)),
                Column.MISC: misc.replace_at(word_indices, StringArray.from_strings(misc_cells)),
            }
        )
