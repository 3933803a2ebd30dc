"""The sentences that a parser is trained or scored on, and the conventions that they follow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from typing import Literal

import numpy as np

from gumun.arrays.segments import compute_offsets, count_per_segment
from gumun.arrays.types import BoolArray, IntArray
from gumun.corpus.partitioning import hash_sentence_texts, select_dev_set
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import EMPTY
from gumun.document.trees import TreeBatch, TreeConstraint
from gumun.document.word_table import Column, WordTable
from gumun.errors import GumunError, OnReject
from gumun.features.morphology import find_missing_morphology, get_word_columns, reanalyze_sentences
from gumun.features.word_columns import MAX_WORDS, TOO_LONG_CODE, TOO_LONG_MESSAGE
from gumun.features.word_types import WordTypes
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.model_store.model_card import DatasetSummary, get_display_name

_MAX_VIOLATION_FRACTION = 0.01  # of sentences that may violate a constraint which their treebank means to satisfy
_MAX_SAMPLE_SENTENCES = 50_000  # from which a large treebank's conventions are detected


@dataclass(frozen=True, eq=False)
class Treebank:
    """Sentences in a compact form, of a few bytes for each word.

    Attributes:
        type_ids: Each word's index in `word_types`.
        heads: As in CoNLL-U, and -1 in a sentence that has only morphology.
        label_ids: Each word's index in `label_names`, or -1 where `heads` is.
        file_indices: Each sentence's index in `file_names`.
        is_kiwi_analyzed: The sentences whose LEMMA and XPOS are Kiwi's.
        records: Each sentence as CoNLL-U, if they were retained.
    """

    word_types: WordTypes
    type_ids: IntArray
    sentence_lengths: IntArray
    heads: IntArray
    label_names: list[str]
    label_ids: np.ndarray
    file_names: list[str]
    file_indices: IntArray
    is_kiwi_analyzed: BoolArray
    records: list[bytes]

    @classmethod
    def read(
        cls,
        batches: Iterable[DocumentBatch],
        on_reject: OnReject,
        *,
        is_joint: bool = False,
        analyzer: KiwiAnalyzer | None = None,
    ) -> Treebank:
        """Return the labeled trees of `batches`, and pass every other record to `on_reject`.

        Args:
            is_joint: Whether a sentence with tags and no tree is usable too. `records` are then not retained.
            analyzer: If it is set, it fills LEMMA and XPOS in the sentences that lack them.

        Raises:
            GumunError: If there is no labeled tree.
        """
        chunks = []
        for batch in batches:
            table = batch.get_words()
            errors = _find_unusable_sentences(table, requires_tree=not is_joint)
            rejects = [table.create_reject(index, code, reason) for index, (code, reason) in errors.items()]
            for reject in sorted([*batch.all_rejects, *rejects]):
                on_reject(reject)
            is_usable = table.sentence_lengths > 0
            is_usable[list(errors)] = False
            table = table.select_sentences(np.flatnonzero(is_usable))
            chunk = cls.from_table(table, get_display_name(batch.path), analyzer)
            chunks.append(chunk if is_joint else replace(chunk, records=table.to_conllu().split(b"\n\n")[:-1]))
        if not any(chunk.has_tree.any() for chunk in chunks):
            file_names = dict.fromkeys(chunk.file_names[0] for chunk in chunks)
            raise GumunError(f"{', '.join(file_names) or 'the input'}: there is no sentence with a labelled tree")
        return cls.concatenate(chunks)

    @classmethod
    def from_table(cls, table: WordTable, file_name: str, analyzer: KiwiAnalyzer | None = None) -> Treebank:
        lengths = table.sentence_lengths
        is_kiwi_analyzed = np.zeros(len(table), bool)
        if analyzer:
            words = get_word_columns(table)
            is_kiwi_analyzed = find_missing_morphology(words, lengths)
            words = reanalyze_sentences(words, lengths, is_kiwi_analyzed, analyzer)
            word_mask = np.repeat(is_kiwi_analyzed, lengths)
            lemmas = table.get_column(Column.LEMMA).replace_at(word_mask, words.lemmas[word_mask])
            table = table.replace_columns({Column.LEMMA: lemmas, Column.XPOS: words.tags})
        has_head = table.heads >= 0
        label_names, labeled_ids = table.get_column(Column.DEPREL)[has_head].factorize()
        label_ids = np.full(table.word_count, -1, np.int32)
        label_ids[has_head] = labeled_ids
        word_types, type_ids = WordTypes.from_table(table)
        return cls(
            word_types=word_types,
            type_ids=type_ids,
            sentence_lengths=lengths,
            heads=table.heads.astype(np.int16),
            label_names=label_names,
            label_ids=label_ids,
            file_names=[file_name],
            file_indices=np.zeros_like(lengths),
            is_kiwi_analyzed=is_kiwi_analyzed,
            records=[],
        )

    @classmethod
    def concatenate(cls, chunks: Sequence[Treebank]) -> Treebank:
        label_names = sorted({label for chunk in chunks for label in chunk.label_names})
        file_indices = {name: index for index, name in enumerate(dict.fromkeys(chain(*(c.file_names for c in chunks))))}
        word_types, type_ids = WordTypes.merge([(chunk.word_types, chunk.type_ids) for chunk in chunks])
        return cls(
            word_types=word_types,
            type_ids=type_ids,
            sentence_lengths=np.concatenate([chunk.sentence_lengths for chunk in chunks]),
            heads=np.concatenate([chunk.heads for chunk in chunks]),
            label_names=label_names,
            label_ids=np.concatenate([chunk.encode_labels(label_names) for chunk in chunks]),
            file_names=list(file_indices),
            file_indices=np.concatenate(
                [np.array([file_indices[name] for name in chunk.file_names])[chunk.file_indices] for chunk in chunks]
            ),
            is_kiwi_analyzed=np.concatenate([chunk.is_kiwi_analyzed for chunk in chunks]),
            records=[record for chunk in chunks for record in chunk.records],
        )

    def select_sentences(self, mask: BoolArray) -> Treebank:
        word_mask = np.repeat(mask, self.sentence_lengths)
        return replace(
            self,
            type_ids=self.type_ids[word_mask],
            sentence_lengths=self.sentence_lengths[mask],
            heads=self.heads[word_mask],
            label_ids=self.label_ids[word_mask],
            file_indices=self.file_indices[mask],
            is_kiwi_analyzed=self.is_kiwi_analyzed[mask],
            records=list(compress(self.records, mask)),
        )

    @property
    def summary(self) -> DatasetSummary:
        return DatasetSummary(self.file_names, len(self.sentence_lengths), len(self.type_ids))

    @property
    def table(self) -> WordTable:
        """The words, with full lemmas and without their trees."""
        return self.word_types.create_table(self.type_ids, self.sentence_lengths)

    @property
    def trees(self) -> TreeBatch:
        return TreeBatch(self.heads, self.sentence_lengths)

    @property
    def has_tree(self) -> BoolArray:
        return self.heads[compute_offsets(self.sentence_lengths)[:-1]] >= 0

    @property
    def conllu(self) -> bytes:
        """`records`, for a run's fingerprint."""
        return b"\n\n".join([*self.records, b""])

    def split_dev_set(self, dev_fraction: float, seed: int) -> tuple[Treebank, Treebank]:
        """Return a training set and a dev set of trees that have no text in common."""
        forms = WordTable(self.sentence_lengths, {Column.FORM: self.word_types.forms[self.type_ids]})
        is_dev = select_dev_set(hash_sentence_texts(forms), dev_fraction, seed)
        if not (is_dev & self.has_tree).any():
            raise GumunError("too few sentences have a tree to hold out a dev set; pass `dev`")
        return self.select_sentences(~is_dev), replace(self.select_sentences(is_dev & self.has_tree), file_names=[])

    def count_labels(self) -> dict[str, int]:
        """Return the frequency of each label that occurs."""
        counts = np.bincount(self.label_ids + 1, minlength=len(self.label_names) + 1)[1:].tolist()
        return {label: count for label, count in zip(self.label_names, counts, strict=True) if count}

    def encode_labels(self, label_names: list[str]) -> np.ndarray:
        """Return the index of each word's label in `label_names`, and -1 for a word without one."""
        indices = {label: index for index, label in enumerate(label_names)}
        return np.array([indices.get(label, -1) for label in [*self.label_names, EMPTY]], np.int32)[self.label_ids]

    def uses_label_scheme(self, label_names: list[str]) -> bool:
        """Return whether most labeled words have one of `label_names`."""
        counts = self.count_labels()
        return 2 * sum(counts.get(label, 0) for label in label_names) > sum(counts.values())

    @cached_property
    def _tree_sample(self) -> Treebank:
        tree_indices = np.flatnonzero(self.has_tree)
        mask = np.zeros(len(self.sentence_lengths), bool)
        mask[tree_indices[:: len(tree_indices) // _MAX_SAMPLE_SENTENCES + 1]] = True
        return self.select_sentences(mask)

    def find_tightest_constraint(self) -> TreeConstraint:
        trees = self._tree_sample.trees
        return next(
            constraint
            for constraint in TreeConstraint
            if np.mean(~trees.satisfies_constraint(constraint)) <= _MAX_VIOLATION_FRACTION
        )

    def detect_tokenization(self) -> Literal["eojeol", "split"]:
        forms = self.word_types.forms[self._tree_sample.type_ids]
        return "split" if has_split_punctuation(forms.tolist()) else "eojeol"


def has_split_punctuation(forms: Iterable[str]) -> bool:
    """Return whether a punctuation character is more often a whole token than the end of a longer one."""
    lengths = [len(form) for form in forms if form.endswith((".", "?", "!", ","))]
    return 2 * lengths.count(1) > len(lengths)


def _find_unusable_sentences(table: WordTable, requires_tree: bool) -> dict[int, tuple[str, str]]:
    """Return an error code and message for each sentence that cannot be trained on, by index."""
    lengths = table.sentence_lengths

    def count_cells(*columns: Column) -> IntArray:
        return np.sum([count_per_segment(~table.get_column(column).is_empty(), lengths) for column in columns], 0)

    lacks_label = count_cells(Column.DEPREL) < lengths
    errors = dict.fromkeys(np.flatnonzero(lacks_label).tolist(), ("missing-deprel", "a DEPREL is missing"))
    errors |= TreeBatch(table.heads, lengths).find_tree_errors()
    if errors and not requires_tree:
        has_only_tags = (count_cells(Column.HEAD, Column.DEPREL) == 0) & (count_cells(Column.UPOS, Column.XPOS) > 0)
        errors = {index: error for index, error in errors.items() if not has_only_tags[index]}
    return dict.fromkeys(np.flatnonzero(lengths > MAX_WORDS).tolist(), (TOO_LONG_CODE, TOO_LONG_MESSAGE)) | errors
