"""A fixed number of features of each word's form and morphemes. The feature names are stored in models."""

from collections.abc import Iterable

import numpy as np

from gumun.arrays.strings import NEWLINE, StringArray, factorize_hashes, find_character_starts
from gumun.arrays.types import BoolArray, IntArray
from gumun.features.vocabulary import Vocabulary, count_values
from gumun.features.word_columns import MorphemeSplits, WordColumns, normalize_column
from gumun.korean.tagsets import PUNCTUATION_TAGS

_PUNCTUATION_TAGS = sorted(PUNCTUATION_TAGS)


def _count_edge_punctuation(
    is_punctuation: BoolArray, start_indices: IntArray, stop_indices: IntArray, step: int
) -> IntArray:
    """Return each word's number of consecutive punctuation morphemes from `start_indices`, before `stop_indices`."""
    counts = np.zeros(len(start_indices), np.int64)
    active = np.arange(len(start_indices))
    while len(active):
        indices = start_indices[active] + step * counts[active]
        active = active[is_punctuation[indices] & (indices != stop_indices[active])]
        counts[active] += 1
    return counts


def extract_word_features(words: WordColumns) -> dict[str, StringArray]:
    """Return each feature's value for every word. The examples in the comments are for `"공부하였다."`."""
    forms = normalize_column(words.forms)
    xpos = normalize_column(words.tags)
    morphemes = MorphemeSplits(normalize_column(words.lemmas))
    tags = MorphemeSplits(xpos)

    # Punctuation at a word's edges is excluded, so that the last morpheme is the particle or ending.
    is_punctuation = tags.morphemes.isin(_PUNCTUATION_TAGS)
    trailing_counts = _count_edge_punctuation(is_punctuation, tags.last_indices, tags.first_indices, -1)
    leading_counts = _count_edge_punctuation(is_punctuation, tags.first_indices, tags.last_indices - trailing_counts, 1)
    features = {
        "tags": xpos,  # SS+NNG+XSV+EP+EF+SF+SS
        "opening": morphemes.select(morphemes.first_indices, leading_counts > 0),  # "
        "closing": morphemes.select(morphemes.last_indices, trailing_counts > 0),  # "
    }
    for name, splits in (("morpheme", morphemes), ("tag", tags)):
        first_indices = np.minimum(splits.first_indices + leading_counts, splits.last_indices)
        last_indices = np.maximum(splits.last_indices - trailing_counts, first_indices)
        has_several = first_indices < last_indices
        features[f"{name}1"] = splits.select(first_indices)  # 공부, NNG
        if splits is morphemes:
            features["morpheme2"] = splits.select(first_indices + 1, has_several)  # 하
        features[f"{name}-2"] = splits.select(last_indices - 1, has_several)  # 였, EP
        features[f"{name}-1"] = splits.select(last_indices)  # 다, EF

    # Syllables come from FORM, so they are valid where the analysis is wrong or the morpheme is unknown.
    byte_offsets = find_character_starts(forms.buffer)
    ends = np.flatnonzero(forms.buffer.take(byte_offsets) == NEWLINE)
    starts = np.minimum(np.append(0, ends + 1)[:-1] + leading_counts, ends)
    ends = np.maximum(ends - trailing_counts, starts)
    prefix_ends = np.minimum(starts + 1, ends)
    features["prefix1"] = StringArray(forms.buffer, byte_offsets[starts], byte_offsets[prefix_ends])  # 공
    for length in (1, 2):  # 다, 였다
        suffix_starts = np.maximum(ends - length, starts)
        features[f"suffix{length}"] = StringArray(forms.buffer, byte_offsets[suffix_starts], byte_offsets[ends])
    return features


FEATURE_NAMES = list(extract_word_features(WordColumns(*[StringArray.from_strings([])] * 3)))


def build_feature_vocabulary(
    corpora: Iterable[Iterable[WordColumns]], min_count: int, initial: Vocabulary | None = None
) -> Vocabulary:
    """Return the values of `initial` and those that occur at least `min_count` times, as `count_values` counts."""
    counts = count_values(map(extract_word_features, variants) for variants in corpora)
    return Vocabulary.from_counts(counts, min_count, initial)


def encode_word_features(vocabulary: Vocabulary, words: WordColumns) -> IntArray:
    """Return the feature ids of `words`: `[word_count, feature_count]`."""
    # About half the words of a chunk repeat an earlier one, so only the distinct words are encoded.
    hashes = words.forms.compute_hashes() + 3 * words.lemmas.compute_hashes() + 5 * words.tags.compute_hashes()
    distinct_indices, codes = factorize_hashes(hashes)
    features = extract_word_features(words.select(distinct_indices))
    return np.stack([vocabulary.look_up(name, values) for name, values in features.items()], 1).take(codes, 0)


def has_known_tags(vocabulary: Vocabulary, feature_ids: IntArray) -> BoolArray:
    """Return which words have both their first and their last tag in `vocabulary`."""
    columns = [FEATURE_NAMES.index("tag1"), FEATURE_NAMES.index("tag-1")]
    return (feature_ids[:, columns] != vocabulary.unknown_ids[columns]).all(1)
