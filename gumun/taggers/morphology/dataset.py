"""The morphology targets of a joint parser's corpora, stored once for each word type."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import torch

from gumun.arrays.segments import compute_offsets, concatenate_ranges
from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.sentence import EMPTY
from gumun.errors import GumunError
from gumun.features.word_types import WordTypes
from gumun.korean.syllables import normalize_spelling
from gumun.korean.tagsets import KAIST_TAGS, SEJONG_TAGS, derive_upos, detect_tag_set, split_morphemes
from gumun.taggers.morphology.config import FREQUENT_LABEL_COUNT, MorphologyConfig
from gumun.taggers.morphology.labels import encode_analysis, list_tags, starts_morpheme
from gumun.taggers.morphology.network import NO_TARGET, MorphologyBatch

_TYPES_PER_CHUNK = 100_000
_MAX_CLASSES = 2000  # of labels, of UPOS values and of FEATS values
# A label that only auxiliary files have must be this fraction of their characters.
_MIN_AUXILIARY_FREQUENCY = 5e-6
_AUXILIARY_WEIGHT = 0.2  # of an auxiliary frequency in the order of labels
_MIN_FREQUENT_COVERAGE = 0.7
_MIN_DERIVED_UPOS_FRACTION = 0.999
_TAG_SETS = {"sejong": SEJONG_TAGS, "kaist": KAIST_TAGS}


class CharacterFeatures(NamedTuple):
    """The characters of the distinct forms of all corpora."""

    feature_ids: np.ndarray  # [character_count, feature_count]
    offsets: IntArray  # [form_count + 1]


class MorphologyCorpus(NamedTuple):
    """The words of one corpus.

    Attributes:
        type_ids: Each word's index in `types`.
        form_ids: Each type's index in `CharacterFeatures.offsets`.
        is_auxiliary: The words whose morphology follows other conventions than the model is to predict.
        has_feats: The words of the files that use the FEATS column.
    """

    types: WordTypes
    type_ids: IntArray
    form_ids: IntArray
    is_auxiliary: BoolArray
    has_feats: BoolArray

    def count_types(self, word_mask: BoolArray) -> IntArray:
        return np.bincount(self.type_ids[word_mask], minlength=len(self.form_ids))


class MorphologyTargets:
    """The classes of one `MorphologyNetwork`, and their ids in each of its corpora.

    The classes of `initial` keep their ids, except its labels if the corpora have another tag set.

    Attributes:
        tag_set: The tag set of the words that are not auxiliary.
        forbidden_labels: The value of the network's buffer of that name.

    Raises:
        GumunError: No word has a LEMMA and an XPOS.
    """

    def __init__(
        self, corpora: Sequence[MorphologyCorpus], characters: CharacterFeatures, initial: MorphologyConfig | None
    ) -> None:
        self._corpora = corpora
        self._characters = characters
        self._type_lengths = [np.diff(characters.offsets)[corpus.form_ids] for corpus in corpora]
        self._type_offsets = list(map(compute_offsets, self._type_lengths))
        primary_counts = [corpus.count_types(~corpus.is_auxiliary) for corpus in corpora]
        auxiliary_counts = [corpus.count_types(corpus.is_auxiliary) for corpus in corpora]

        label_ids_by_name = defaultdict[str, int](count().__next__)
        label_ids = [_encode_types(corpus.types, label_ids_by_name) for corpus in corpora]
        primary_labels = self._count_labels(label_ids, list(label_ids_by_name), primary_counts)
        auxiliary_labels = self._count_labels(label_ids, list(label_ids_by_name), auxiliary_counts)
        if not primary_labels:
            raise GumunError(
                "no word has a LEMMA and an XPOS that match its FORM, so the model needs Kiwi's: "
                "install Kiwi, and leave training.kiwi_share above 0"
            )
        tag_counts = Counter[str]()
        for label, frequency in primary_labels.items():
            tag_counts.update(dict.fromkeys(list_tags(label), frequency))
        self.tag_set = detect_tag_set(tag_counts)
        allowed_tags = _TAG_SETS.get(self.tag_set, frozenset()).union(tag_counts)

        upos_counts = _count_cells([corpus.types.upos for corpus in corpora], primary_counts)
        feats_counts = [corpus.count_types(corpus.has_feats) for corpus in corpora]
        self.config = MorphologyConfig(
            labels=_choose_labels(primary_labels, auxiliary_labels, allowed_tags, initial.labels if initial else []),
            upos=_extend_classes(
                initial.upos if initial else [], [upos for upos, _ in upos_counts.most_common() if upos != EMPTY]
            ),
            predicts_upos=not _follows_upos_rule(corpora, primary_counts),
            feats=_extend_classes(
                initial.feats if initial else [EMPTY],
                [
                    feats
                    for feats, _ in _count_cells([corpus.types.feats for corpus in corpora], feats_counts).most_common()
                ],
            ),
            stem_lemma_upos=_find_stem_lemma_upos(corpora, primary_counts),
        )
        is_forbidden = torch.tensor([not allowed_tags.issuperset(list_tags(label)) for label in self.config.labels])
        is_invalid_start = torch.tensor([not starts_morpheme(label) for label in self.config.labels])
        self.forbidden_labels = torch.stack([is_forbidden, is_forbidden | is_invalid_start])

        final_ids = _look_up_classes([*label_ids_by_name, None], self.config.labels)
        self._label_ids = [final_ids[ids] for ids in label_ids]
        upos_classes = self.config.upos if self.config.predicts_upos else []
        self._upos_ids = [_encode_cells(corpus.types.upos, upos_classes) for corpus in corpora]
        self._feats_ids = [_encode_cells(corpus.types.feats, self.config.feats) for corpus in corpora]

    def _count_labels(
        self, label_ids: Sequence[np.ndarray], labels: list[str], type_counts: Sequence[IntArray]
    ) -> Counter[str]:
        totals = np.zeros(len(labels) + 1, np.int64)  # the first is that of NO_TARGET
        for ids, lengths, counts in zip(label_ids, self._type_lengths, type_counts, strict=True):
            totals += np.bincount(ids + 1, np.repeat(counts, lengths), len(totals)).astype(np.int64)
        return +Counter(dict(zip(labels, totals[1:].tolist(), strict=True)))

    def create_batch(self, corpus_index: int, word_indices: IntArray) -> MorphologyBatch:
        corpus = self._corpora[corpus_index]
        type_ids = corpus.type_ids[word_indices]
        lengths = self._type_lengths[corpus_index][type_ids]
        character_indices = concatenate_ranges(self._characters.offsets[corpus.form_ids[type_ids]], lengths)
        label_indices = concatenate_ranges(self._type_offsets[corpus_index][type_ids], lengths)
        return MorphologyBatch(
            character_counts=lengths,
            character_feature_ids=self._characters.feature_ids.take(character_indices, 0),
            is_auxiliary=corpus.is_auxiliary[word_indices],
            label_ids=self._label_ids[corpus_index].take(label_indices),
            upos_ids=self._upos_ids[corpus_index][type_ids],
            feats_ids=np.where(corpus.has_feats[word_indices], self._feats_ids[corpus_index][type_ids], NO_TARGET),
        )


def _encode_types(types: WordTypes, label_ids_by_name: defaultdict[str, int]) -> np.ndarray:
    """Return the label id of each character of each type, or `NO_TARGET`. New labels are added to the mapping."""
    chunks = []
    for start in range(0, len(types.forms), _TYPES_PER_CHUNK):
        columns = [
            normalize_spelling(column[start : start + _TYPES_PER_CHUNK].join_lines().decode()).split("\n")[:-1]
            for column in (types.forms, types.lemmas, types.tags)
        ]
        label_ids: list[int] = []
        for form, lemma, xpos in zip(*columns, strict=True):
            is_analyzed = xpos != EMPTY and (lemma != EMPTY or form == EMPTY)
            labels = encode_analysis(form, *split_morphemes(form, lemma, xpos)) if is_analyzed else None
            label_ids.extend([NO_TARGET] * len(form) if labels is None else map(label_ids_by_name.__getitem__, labels))
        chunks.append(np.array(label_ids, np.int32))
    return np.concatenate(chunks)


def _choose_labels(
    primary: Counter[str], auxiliary: Counter[str], allowed_tags: frozenset[str], initial_labels: list[str]
) -> list[str]:
    """Return the labels to learn. An initial model's frequent labels stay so, unless they suit another tag set."""
    labels = _rank_labels(primary, auxiliary, allowed_tags)
    covered_count = sum(primary[label] for label in initial_labels[:FREQUENT_LABEL_COUNT])
    if covered_count >= _MIN_FREQUENT_COVERAGE * primary.total():
        return _extend_classes(initial_labels, labels)
    return _extend_classes([], labels)


def _rank_labels(primary: Counter[str], auxiliary: Counter[str], allowed_tags: frozenset[str]) -> list[str]:
    """Return the labels to learn. Those that can be predicted come first, in descending order of frequency."""
    primary_total = primary.total()
    auxiliary_total = max(1, auxiliary.total())
    scores = {
        label: primary[label] / primary_total + _AUXILIARY_WEIGHT * auxiliary[label] / auxiliary_total
        for label in primary | auxiliary
        if primary[label] or auxiliary[label] >= _MIN_AUXILIARY_FREQUENCY * auxiliary_total
    }
    return sorted(scores, key=lambda label: (not allowed_tags.issuperset(list_tags(label)), -scores[label], label))


def _extend_classes(initial: Sequence[str], classes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*initial, *classes]))[:_MAX_CLASSES] or [EMPTY]


def _count_cells(columns: Sequence[StringArray], type_counts: Sequence[IntArray]) -> Counter[str]:
    totals = Counter[str]()
    for column, counts in zip(columns, type_counts, strict=True):
        cells, codes = column.factorize()
        totals.update(dict(zip(cells, np.bincount(codes, counts).astype(int).tolist(), strict=True)))
    return +totals


def _look_up_classes(values: Iterable[str | None], classes: Sequence[str]) -> np.ndarray:
    class_ids: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return np.array([class_ids.get(value, NO_TARGET) for value in values], np.int16)


def _encode_cells(column: StringArray, classes: Sequence[str]) -> np.ndarray:
    cells, codes = column.factorize()
    return _look_up_classes(cells, classes)[codes]


def _follows_upos_rule(corpora: Sequence[MorphologyCorpus], type_counts: Sequence[IntArray]) -> bool:
    """Return whether UPOS is absent, or is what `derive_upos` gives for XPOS."""
    tagged_count = 0
    derived_count = 0
    for corpus, counts in zip(corpora, type_counts, strict=True):
        is_tagged = (counts > 0) & ~corpus.types.upos.is_empty()
        derived_hashes = corpus.types.tags[is_tagged].map(derive_upos).compute_hashes()
        tagged_count += int(counts[is_tagged].sum())
        is_derived = derived_hashes == corpus.types.upos[is_tagged].compute_hashes()
        derived_count += int(counts[is_tagged][is_derived].sum())
    return bool(derived_count >= _MIN_DERIVED_UPOS_FRACTION * tagged_count)


def _find_stem_lemma_upos(corpora: Sequence[MorphologyCorpus], type_counts: Sequence[IntArray]) -> list[str]:
    """Return the UPOS values for which most lemmas of several morphemes are shortened."""
    shortened_counts = []
    unshortened_counts = []
    for corpus, counts in zip(corpora, type_counts, strict=True):
        types = corpus.types
        is_shortened = types.stored_lemmas.lengths < types.lemmas.lengths
        first_tags = types.tags.map(lambda xpos: xpos.partition("+")[0])
        shortened_counts.append(counts * is_shortened)
        unshortened_counts.append(counts * (~is_shortened & (first_tags.lengths < types.tags.lengths)))
    upos_columns = [corpus.types.upos for corpus in corpora]
    return sorted(_count_cells(upos_columns, shortened_counts) - _count_cells(upos_columns, unshortened_counts))
