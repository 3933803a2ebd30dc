"""Repairs that make predicted trees and tags satisfy UD's constraints, which the official validator checks.

Each one changes only predictions that no valid treebank has, so it does not lower LAS. The Korean treebanks themselves
have `obl` under nouns, which the validator rejects, so that is left as predicted.
"""

from collections.abc import Collection, Sequence

import numpy as np

from gumun.arrays.segments import compute_segment_positions
from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.converters.ud_constraints import ALLOWED_DEPENDENTS, MODIFIER_UPOS
from gumun.document.sentence import EMPTY
from gumun.document.trees import TreeBatch
from gumun.document.word_table import Column, WordTable

_AUXILIARY_LEMMAS = ("싶", "않", "이", "있", "하")  # the validator's list for Korean
_HEAD_INITIAL_RELATIONS = ("appos", "conj", "fixed", "flat")
_ADDED_LABELS = ("dep", "nsubj:outer", "obl", "punct")
_NOMINAL_UPOS = ("PROPN", "ADJ", "PRON", "DET", "NUM", "AUX")
# For each relation, the UPOS values that it requires. The first replaces any other.
_REQUIRED_UPOS = {"aux": ("AUX",), "cop": ("AUX",), "punct": ("PUNCT",)} | {
    relation: allowed_upos for relation, (allowed_upos, _) in MODIFIER_UPOS.items()
}
# For each relation, the UPOS values that it excludes, and their replacement.
_EXCLUDED_UPOS = {
    "case": (_NOMINAL_UPOS, "ADP"),
    "mark": ((*_NOMINAL_UPOS, "NOUN", "INTJ"), "SCONJ"),
    "cc": ((*_NOMINAL_UPOS, "NOUN", "INTJ", "VERB"), "CCONJ"),
    "fixed": (("PROPN",), "NOUN"),
}


def uses_ud_labels(label_names: Collection[str]) -> bool:
    return {"root", "nsubj", "punct"}.issubset(label_names)


class UDRepairer:
    """The trees of one table. `heads` and `label_ids` are -1 for a word that was not parsed."""

    def __init__(self, table: WordTable, heads: IntArray, label_ids: IntArray, label_names: Sequence[str]) -> None:
        self._table = table
        self._parents = TreeBatch(heads, table.sentence_lengths).parents
        self._is_parsed = heads >= 0
        self._label_ids = label_ids.copy()
        self._label_names = list(dict.fromkeys([*label_names, *_ADDED_LABELS, EMPTY]))
        self._relations = [label.partition(":")[0] for label in self._label_names]
        self._word_indices = np.arange(table.word_count)
        self._upos = table.get_column(Column.UPOS)

    def repair(self, is_upos_predicted: BoolArray) -> dict[Column, StringArray]:
        """Return HEAD, DEPREL and UPOS. A UPOS that is not `is_upos_predicted` stays as it is."""
        is_attached = self._parents != self._word_indices
        self._relabel(is_attached & is_upos_predicted & self._upos.isin(["PUNCT"]), "punct")
        self._repair_auxiliaries(is_upos_predicted)
        self._reattach_function_word_dependents()
        self._relabel(self._has_relation(_HEAD_INITIAL_RELATIONS) & (self._parents > self._word_indices), "dep")
        self._reattach_crossing_punctuation()
        self._relabel(self._find_outer_arguments(("nsubj", "csubj")), "nsubj:outer")
        self._relabel(self._find_outer_arguments(("obj",)), "obl")
        self._repair_upos(is_upos_predicted)

        sentence_starts = self._word_indices - compute_segment_positions(self._table.sentence_lengths)
        heads = np.where(is_attached, self._parents - sentence_starts + 1, 0)
        columns = {
            Column.HEAD: StringArray.from_integers(np.where(self._is_parsed, heads, -1)),
            Column.DEPREL: StringArray.from_strings(self._label_names)[self._label_ids],
        }
        return columns | {Column.UPOS: self._upos} if is_upos_predicted.any() else columns

    def _has_relation(self, relations: Collection[str]) -> BoolArray:
        return np.array([relation in relations for relation in self._relations])[self._label_ids]

    def _relabel(self, words: BoolArray | IntArray, label: str) -> None:
        self._label_ids[words] = self._label_names.index(label)

    def _retag(self, word_indices: IntArray, upos: str) -> None:
        if len(word_indices):
            cells = StringArray.from_strings([upos])[np.zeros_like(word_indices)]
            self._upos = self._upos.replace_at(word_indices, cells)

    def _repair_auxiliaries(self, is_upos_predicted: BoolArray) -> None:
        """Make a word whose stem is not a listed auxiliary a verb, with an unspecified relation instead of `aux`."""
        is_function_word = self._has_relation(("aux", "cop"))
        indices = np.flatnonzero(is_upos_predicted & (is_function_word | self._upos.isin(["AUX"])))
        stems = self._table.get_column(Column.LEMMA)[indices].map(lambda lemma: lemma.partition("+")[0])
        indices = indices[~stems.isin(_AUXILIARY_LEMMAS)]
        self._retag(indices[self._upos[indices].isin(["AUX"])], "VERB")
        self._relabel(indices[is_function_word[indices]], "dep")

    def _reattach_function_word_dependents(self) -> None:
        """Move each dependent that a function word or a punctuation mark cannot have up to a word that can have it."""
        allowed_dependents = {"punct": (), **ALLOWED_DEPENDENTS}
        is_allowed = np.array(
            [
                [child in ("punct", "root", *allowed_dependents.get(parent, (child,))) for child in self._relations]
                for parent in self._relations
            ]
        )
        indices = self._word_indices
        while len(indices := indices[~is_allowed[self._label_ids[self._parents[indices]], self._label_ids[indices]]]):
            self._parents[indices] = self._parents[self._parents[indices]]

    def _reattach_crossing_punctuation(self) -> None:
        """Attach each punctuation mark whose arc crosses another arc to the nearest word on that side."""
        has_dependents = np.bincount(self._parents, minlength=len(self._parents)) > 0
        is_distant = np.abs(self._parents - self._word_indices) > 1
        is_punctuation = self._has_relation(("punct",))
        indices = np.flatnonzero(is_punctuation & is_distant & ~has_dependents & ~is_punctuation[self._parents])
        left = np.minimum(indices, self._parents[indices])
        right = np.maximum(indices, self._parents[indices])
        # The least and the greatest index that each word has an arc with.
        lowest = self._parents.copy()
        highest = self._parents.copy()
        np.minimum.at(lowest, self._parents, self._word_indices)
        np.maximum.at(highest, self._parents, self._word_indices)
        lowest[self._parents == self._word_indices] = -1
        bounds = np.stack([left + 1, right], 1).ravel()
        exits_left = np.minimum.reduceat(lowest, bounds)[::2] < left
        exits_right = np.maximum.reduceat(highest, bounds)[::2] > right
        indices = indices[exits_left | exits_right]
        word_indices = np.flatnonzero(~is_punctuation)
        goes_left = self._parents[indices] < indices
        self._parents[indices] = word_indices[np.searchsorted(word_indices, indices) - goes_left]

    def _find_outer_arguments(self, relations: Collection[str]) -> IntArray:
        """Return the words with one of `relations` whose head has a nearer one. A `csubj` counts as the nearest."""
        is_marked = self._label_ids == self._label_names.index("nsubj:outer")
        indices = np.flatnonzero(self._has_relation(relations) & ~is_marked)
        parents = self._parents[indices]
        order = np.lexsort((np.abs(parents - indices), ~self._has_relation(("csubj",))[indices], parents))
        return indices[order][np.diff(parents[order], prepend=-1) == 0]

    def _repair_upos(self, is_upos_predicted: BoolArray) -> None:
        for relation, allowed_upos in _REQUIRED_UPOS.items():
            indices = np.flatnonzero(is_upos_predicted & self._has_relation((relation,)))
            self._retag(indices[~self._upos[indices].isin(allowed_upos)], allowed_upos[0])
        for relation, (excluded_upos, replacement) in _EXCLUDED_UPOS.items():
            indices = np.flatnonzero(is_upos_predicted & self._has_relation((relation,)))
            self._retag(indices[self._upos[indices].isin(excluded_upos)], replacement)
