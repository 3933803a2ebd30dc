"""Tagging, lemmatization and morpheme scores. Cells are compared by their 64-bit hashes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets, concatenate_ranges, count_per_segment
from gumun.arrays.strings import HASH_MULTIPLIER, StringArray
from gumun.arrays.types import BoolArray, HashArray, IntArray
from gumun.corpus.joined_cells import split_joined_values
from gumun.document.word_table import Column, WordTable
from gumun.evaluation.match_counts import MatchCounts
from gumun.korean.tagsets import pair_morphemes

# The features that the CoNLL 2018 shared task scores.
_UNIVERSAL_FEATURES = frozenset(
    "Abbr Animacy Aspect Case Definite Degree Evident Foreign Gender Mood NumType Number "  # noqa: SIM905
    "Person Polarity Polite Poss PronType Reflex Tense VerbForm Voice".split()
)
_EMPTY_CELL_HASH = StringArray.from_strings(["_"]).compute_hashes()[0]


@dataclass(frozen=True)
class MorphologyHashes:
    """The morphology of consecutive words.

    Attributes:
        upos: One hash for each word, like `xpos`, `features` and `lemmas`.
        morpheme_counts: The number of morphemes in each word; 0 if its LEMMA or XPOS is empty.
        morphemes: The hash of each (morpheme, tag) pair of all words.
    """

    upos: HashArray
    xpos: HashArray
    features: HashArray
    lemmas: HashArray
    morpheme_counts: IntArray
    morphemes: HashArray

    @classmethod
    def from_table(cls, words: WordTable) -> MorphologyHashes:
        return cls(
            words.get_column(Column.UPOS).compute_hashes(),
            words.get_column(Column.XPOS).compute_hashes(),
            _hash_features(words.get_column(Column.FEATS)),
            words.get_column(Column.LEMMA).compute_hashes(),
            *_hash_morphemes(words),
        )

    def concatenate(self, other: MorphologyHashes) -> MorphologyHashes:
        return MorphologyHashes(*map(np.append, vars(self).values(), vars(other).values()))

    def select_words(self, indices: IntArray) -> MorphologyHashes:
        morpheme_counts = self.morpheme_counts[indices]
        morpheme_indices = concatenate_ranges(compute_offsets(self.morpheme_counts)[:-1][indices], morpheme_counts)
        return self._select(indices, morpheme_indices)

    def split(self, word_count: int) -> tuple[MorphologyHashes, MorphologyHashes]:
        """Return the first `word_count` words, and the rest."""
        morpheme_count = self.morpheme_counts[:word_count].sum()
        prefix = self._select(slice(word_count), slice(morpheme_count))
        return prefix, self._select(slice(word_count, None), slice(morpheme_count, None))

    def _select(self, words: IntArray | slice, morphemes: IntArray | slice) -> MorphologyHashes:
        return MorphologyHashes(
            self.upos[words],
            self.xpos[words],
            self.features[words],
            self.lemmas[words],
            self.morpheme_counts[words],
            self.morphemes[morphemes],
        )


def _hash_features(cells: StringArray) -> HashArray:
    """Hash the universal features of each FEATS cell, regardless of their order."""
    distinct_cells, codes = cells.factorize()
    normalized_cells = (
        "|".join(sorted(feature for feature in cell.split("|") if feature.partition("=")[0] in _UNIVERSAL_FEATURES))
        for cell in distinct_cells
    )
    return StringArray.from_strings(normalized_cells).compute_hashes()[codes]


def _hash_pairs(morphemes: StringArray, tags: StringArray) -> HashArray:
    return morphemes.compute_hashes() * HASH_MULTIPLIER + tags.compute_hashes()


def _hash_morphemes(words: WordTable) -> tuple[IntArray, HashArray]:
    """Return the number of (morpheme, tag) pairs in each word, and their hashes."""
    lemmas = words.get_full_lemmas()
    xpos = words.get_column(Column.XPOS)
    morphemes, morpheme_counts = split_joined_values(lemmas)
    tags, tag_counts = split_joined_values(xpos)
    is_analyzed = ~lemmas.is_empty() & ~xpos.is_empty()
    has_empty_morpheme = count_per_segment(morphemes.lengths == 0, morpheme_counts) > 0
    is_regular = is_analyzed & (morpheme_counts == tag_counts) & ~has_empty_morpheme
    if is_regular.all():
        return tag_counts, _hash_pairs(morphemes, tags)

    # The other words have `+` as a morpheme, or different numbers of morphemes and tags.
    is_irregular = is_analyzed & ~is_regular
    columns = (words.get_column(Column.FORM), lemmas, xpos)
    irregular_analyses = list(map(pair_morphemes, *(column[is_irregular].tolist() for column in columns)))
    irregular_pairs = [pair for analysis in irregular_analyses for pair in analysis]
    pair_counts = np.where(is_regular, tag_counts, 0)
    pair_counts[is_irregular] = compute_lengths(irregular_analyses)
    hashes = np.empty(pair_counts.sum(), np.uint64)
    hashes[np.repeat(is_regular, pair_counts)] = _hash_pairs(
        morphemes[np.repeat(is_regular, morpheme_counts)], tags[np.repeat(is_regular, tag_counts)]
    )
    hashes[np.repeat(is_irregular, pair_counts)] = _hash_pairs(
        StringArray.from_strings(morpheme for morpheme, _ in irregular_pairs),
        StringArray.from_strings(tag for _, tag in irregular_pairs),
    )
    return pair_counts, hashes


def match_morphology(gold: MorphologyHashes, system: MorphologyHashes) -> dict[str, BoolArray]:
    """Return which words are correct under each metric, by its official name. Any lemma matches an empty gold one."""
    matches = {
        "UPOS": gold.upos == system.upos,
        "XPOS": gold.xpos == system.xpos,
        "UFeats": gold.features == system.features,
    }
    matches["AllTags"] = matches["UPOS"] & matches["XPOS"] & matches["UFeats"]
    matches["Lemmas"] = (gold.lemmas == system.lemmas) | (gold.lemmas == _EMPTY_CELL_HASH)
    return matches


def count_common_morphemes(gold: MorphologyHashes, system: MorphologyHashes) -> int:
    """Return the size of the multiset intersection of each word's (morpheme, tag) pairs, summed over the words."""
    if np.array_equal(gold.morpheme_counts, system.morpheme_counts) and (gold.morphemes == system.morphemes).all():
        return len(gold.morphemes)
    word_salts = np.arange(len(gold.morpheme_counts), dtype=np.uint64) * HASH_MULTIPLIER
    gold_keys = np.sort(gold.morphemes + np.repeat(word_salts, gold.morpheme_counts))
    system_keys = np.sort(system.morphemes + np.repeat(word_salts, system.morpheme_counts))
    # The n-th occurrence of a gold key is matched if the system has at least n.
    occurrence_indices = np.arange(len(gold_keys)) - np.searchsorted(gold_keys, gold_keys)
    system_counts = np.searchsorted(system_keys, gold_keys, side="right") - np.searchsorted(system_keys, gold_keys)
    return int(np.count_nonzero(occurrence_indices < system_counts))


def score_morphology(gold: WordTable, system: WordTable) -> dict[str, MatchCounts]:
    """Return the counts of UPOS, XPOS, UFeats, AllTags, Lemmas and Morphemes for two tables of the same words."""
    gold_hashes = MorphologyHashes.from_table(gold)
    system_hashes = MorphologyHashes.from_table(system)
    counts = {
        name: MatchCounts(gold.word_count, system.word_count, int(np.count_nonzero(is_correct)))
        for name, is_correct in match_morphology(gold_hashes, system_hashes).items()
    }
    counts["Morphemes"] = MatchCounts(
        len(gold_hashes.morphemes), len(system_hashes.morphemes), count_common_morphemes(gold_hashes, system_hashes)
    )
    return counts
