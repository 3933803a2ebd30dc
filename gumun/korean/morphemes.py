"""The morphemes of words, with their offsets in each form as it was written: for one word, or for a whole table."""

import unicodedata
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import (
    compute_lengths,
    compute_offsets,
    compute_segment_ids,
    compute_segment_positions,
    concatenate_ranges,
)
from gumun.arrays.strings import HASH_MULTIPLIER, StringArray, factorize_hashes
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.sentence import EMPTY, Morpheme
from gumun.document.word_table import Column, WordTable
from gumun.korean.dictionary_form import CITATION_ENDING, DECISIVE_MORPHEMES, derive_dictionary_form, find_headword
from gumun.korean.morpheme_alignment import compute_morpheme_spans, find_single_contractions
from gumun.korean.syllables import normalize_spelling, split_clusters
from gumun.korean.tagsets import pair_morphemes

_SEPARATOR = "\t"  # between the morphemes or the tags of a word, because a morpheme may contain `+`
_find_pattern_headword = lru_cache(maxsize=1 << 14)(find_headword)


class MorphemeTable(NamedTuple):
    """The morphemes of consecutive words, as columns.

    Attributes:
        counts: The number of morphemes in each word. It is 0 for a word without LEMMA or XPOS.
        tag_ids: Each morpheme's index in `tag_names`.
        starts: Each morpheme's offset within its word.
        dictionary_forms: One for each word.
    """

    counts: IntArray
    forms: StringArray
    tag_names: list[str]
    tag_ids: IntArray
    starts: IntArray
    ends: IntArray
    dictionary_forms: StringArray


def list_morphemes(form: str, lemma: str, xpos: str, word_start: int = 0) -> list[Morpheme]:
    """Return the morphemes of a word that starts at the offset `word_start`."""
    if xpos in (EMPTY, "") or lemma == "" or EMPTY == lemma != form:
        return []
    morphemes = pair_morphemes(form, lemma, xpos)
    offsets = _locate_morphemes(form, _SEPARATOR.join(morpheme for morpheme, _ in morphemes))
    return [
        Morpheme(morpheme, tag, word_start + start, word_start + end)
        for (morpheme, tag), start, end in zip(morphemes, offsets[::2], offsets[1::2], strict=True)
    ]


def _is_normalized(form: str) -> bool:
    return form.isprintable() and unicodedata.is_normalized("NFC", form)


@lru_cache(maxsize=1 << 16)
def _locate_morphemes(form: str, separated_morphemes: str) -> tuple[int, ...]:
    """Return the start and the end of each morpheme in `form`, in turn."""
    morphemes = separated_morphemes.split(_SEPARATOR)
    if _is_normalized(form) or form == "".join(morphemes):
        return tuple(chain.from_iterable(compute_morpheme_spans(form, morphemes)))
    letters = []
    letter_spans = []  # of the characters of `form` that each letter is normalized from
    for start, cluster in split_clusters(form):
        for letter in normalize_spelling(cluster):
            letters.append(letter)
            letter_spans.append((start, start + len(cluster)))
    if not letters:
        return (0, len(form)) * len(morphemes)
    spans = compute_morpheme_spans("".join(letters), list(map(normalize_spelling, morphemes)))
    return tuple(chain.from_iterable((letter_spans[start][0], letter_spans[end - 1][1]) for start, end in spans))


def build_morpheme_table(words: WordTable) -> MorphemeTable:
    """Return what `list_morphemes` and `derive_dictionary_form` give for each word, with no loop over the words."""
    all_columns = words.get_column(Column.FORM), words.get_full_lemmas(), words.get_column(Column.XPOS)
    all_forms, all_lemmas, all_tags = all_columns
    has_lemma = ~all_lemmas.is_empty() | (all_forms.is_empty() & (all_lemmas.lengths > 0))
    word_indices = np.flatnonzero(has_lemma & ~all_tags.is_empty())
    forms, lemmas, tags = (column[word_indices] for column in all_columns)
    lemmas, tags, is_regular = _separate_morphemes(forms, lemmas, tags)

    tag_sequences, sequence_ids = tags.factorize()
    tag_lists = [sequence.split(_SEPARATOR) for sequence in tag_sequences]
    ids_by_tag: dict[str, int] = {}
    listed_ids = np.array([ids_by_tag.setdefault(tag, len(ids_by_tag)) for tag in chain(*tag_lists)], np.int64)
    list_lengths = compute_lengths(tag_lists)
    counts = list_lengths[sequence_ids]
    tag_ids = listed_ids[concatenate_ranges(compute_offsets(list_lengths)[sequence_ids], counts)]
    tag_names = list(ids_by_tag)

    morphemes = StringArray.from_lines(lemmas.join_lines().replace(_SEPARATOR.encode(), b"\n"))
    starts, ends = _locate_all_morphemes(forms, lemmas, morphemes.count_characters(), counts)

    has_headword, headwords = _build_headwords(morphemes, tag_names, tag_ids, counts)
    is_derived = is_regular & ~lemmas.is_empty()
    headwords = headwords[is_derived[has_headword]]
    has_headword &= is_derived
    other_indices = np.delete(np.arange(words.word_count), word_indices[has_headword])
    other_forms = map(derive_dictionary_form, *(column[other_indices].tolist() for column in all_columns))
    dictionary_forms = StringArray.from_strings([""])[np.zeros(words.word_count, np.int64)]
    dictionary_forms = dictionary_forms.replace_at(word_indices[has_headword], headwords)
    dictionary_forms = dictionary_forms.replace_at(other_indices, StringArray.from_strings(other_forms))
    all_counts = np.zeros(words.word_count, np.int64)
    all_counts[word_indices] = counts
    return MorphemeTable(all_counts, morphemes, tag_names, tag_ids, starts, ends, dictionary_forms)


def _locate_all_morphemes(
    forms: StringArray, lemmas: StringArray, morpheme_lengths: IntArray, counts: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the start and the end of each morpheme in its form. Only unusual words go to `_locate_morphemes`."""
    word_indices = compute_segment_ids(counts)
    boundaries = compute_offsets(morpheme_lengths)
    starts = boundaries[:-1] - boundaries[compute_offsets(counts)[:-1]][word_indices]
    ends = starts + morpheme_lengths
    letters = StringArray.from_lines(lemmas.join_lines().replace(_SEPARATOR.encode(), b""))
    is_contracted = letters.compute_hashes() != forms.compute_hashes()

    contracted_forms = forms[is_contracted]
    is_single, character_indices, letter_counts = find_single_contractions(contracted_forms, letters[is_contracted])
    mask = is_contracted[word_indices]
    character_indices = np.repeat(character_indices, counts[is_contracted])
    surplus_counts = np.repeat(letter_counts - 1, counts[is_contracted])

    def find_characters(letter_indices: IntArray) -> IntArray:
        shifted_indices = np.maximum(letter_indices - surplus_counts, character_indices)
        return np.where(letter_indices < character_indices, letter_indices, shifted_indices)

    starts[mask] = find_characters(starts[mask])
    ends[mask] = find_characters(ends[mask] - 1) + 1

    is_unusual = is_contracted.copy()
    if not _is_normalized(contracted_forms.join_lines().replace(b"\n", b" ").decode()):
        is_single &= np.fromiter(map(_is_normalized, contracted_forms.tolist()), bool)
    is_unusual[is_contracted] = ~is_single
    is_unusual[word_indices[morpheme_lengths == 0]] = True
    offset_tuples = map(_locate_morphemes, forms[is_unusual].tolist(), lemmas[is_unusual].tolist())
    offsets = np.fromiter(chain.from_iterable(offset_tuples), np.int64)
    starts[is_unusual[word_indices]] = offsets[::2]
    ends[is_unusual[word_indices]] = offsets[1::2]
    return starts, ends


def _separate_morphemes(
    forms: StringArray, lemmas: StringArray, tags: StringArray
) -> tuple[StringArray, StringArray, BoolArray]:
    """Return `lemmas` and `tags` with equally many items in each word, joined by `_SEPARATOR`.

    The mask has the words in which every `+` is a separator.
    """
    lemma_lines, lemma_counts, has_empty_morpheme = _replace_plus_signs(lemmas)
    tag_lines, tag_counts, _ = _replace_plus_signs(tags)
    is_regular = (lemma_counts == tag_counts) & ~has_empty_morpheme
    irregular_indices = np.flatnonzero(~is_regular)
    if not len(irregular_indices):
        return lemma_lines, tag_lines, is_regular
    analyses = list(map(pair_morphemes, *(column[irregular_indices].tolist() for column in (forms, lemmas, tags))))
    new_lemmas = StringArray.from_strings(_SEPARATOR.join(form for form, _ in pairs) for pairs in analyses)
    new_tags = StringArray.from_strings(_SEPARATOR.join(tag for _, tag in pairs) for pairs in analyses)
    return (
        lemma_lines.replace_at(irregular_indices, new_lemmas),
        tag_lines.replace_at(irregular_indices, new_tags),
        is_regular,
    )


def _replace_plus_signs(cells: StringArray) -> tuple[StringArray, IntArray, BoolArray]:
    """Return `cells` with `_SEPARATOR` for each `+`, their number in each cell, and which cells have an empty item."""
    lines = StringArray.from_lines(cells.join_lines().replace(b"+", _SEPARATOR.encode()))
    offsets = np.flatnonzero(lines.buffer == ord(_SEPARATOR))
    cell_indices = np.searchsorted(lines.ends, offsets)
    is_adjacent = np.minimum(lines.buffer.take(offsets - 1), lines.buffer.take(offsets + 1)) <= ord("\n")
    has_empty_item = np.zeros(len(cells), bool)
    has_empty_item[cell_indices[is_adjacent]] = True
    return lines, np.bincount(cell_indices, minlength=len(cells)), has_empty_item


def _build_headwords(
    morphemes: StringArray, tag_names: list[str], tag_ids: IntArray, counts: IntArray
) -> tuple[BoolArray, StringArray]:
    """Return which words have a headword, and those headwords. `find_headword` runs once for each pattern of tags."""
    hashes = morphemes.compute_hashes()
    decisive_ids = np.zeros(len(morphemes), np.int64)
    for decisive_id, decisive_hash in enumerate(StringArray.from_strings(DECISIVE_MORPHEMES).compute_hashes(), 1):
        decisive_ids[hashes == decisive_hash] = decisive_id
    symbols = tag_ids * (len(DECISIVE_MORPHEMES) + 1) + decisive_ids + 1
    positions = compute_segment_positions(counts)
    weights = np.cumprod(np.full(counts.max(initial=0), HASH_MULTIPLIER))
    offsets = compute_offsets(counts)
    pattern_hashes = np.add.reduceat(symbols.astype(np.uint64) * weights[positions], offsets[:-1])
    representatives, pattern_ids = factorize_hashes(pattern_hashes)

    pattern_lengths = counts[representatives]
    pattern_offsets = compute_offsets(pattern_lengths)
    morpheme_indices = concatenate_ranges(offsets[representatives], pattern_lengths)
    decisive_forms = np.array(["", *DECISIVE_MORPHEMES], object)[decisive_ids[morpheme_indices]].tolist()
    pairs = tuple(zip(decisive_forms, np.array(tag_names, object)[tag_ids[morpheme_indices]].tolist(), strict=True))
    starts = pattern_offsets.tolist()
    results = [_find_pattern_headword(pairs[start:end]) for start, end in pairwise(starts)]
    is_selected = np.zeros(len(pairs), bool)
    index_lists = [result.indices for result in results]
    index_counts = compute_lengths(index_lists)
    is_selected[np.repeat(pattern_offsets[:-1], index_counts) + np.fromiter(chain(*index_lists), np.int64)] = True
    item_counts = index_counts[pattern_ids]
    is_predicate = np.array([result.is_predicate for result in results], bool)[pattern_ids]

    # The line break after each morpheme becomes a byte that UTF-8 never uses, unless it ends a noun.
    items = morphemes[is_selected[np.repeat(pattern_offsets[pattern_ids], counts) + positions]]
    data = np.frombuffer(bytearray(items.join_lines()), np.uint8)
    line_ends = np.cumsum(items.lengths + 1) - 1
    has_headword = item_counts > 0
    data[line_ends] = 0xFF
    data[line_ends[np.cumsum(item_counts)[has_headword] - 1]] = np.where(is_predicate[has_headword], 0xFE, ord("\n"))
    lines = data.tobytes().translate(None, b"\xff").replace(b"\xfe", f"{CITATION_ENDING}\n".encode())
    return has_headword, StringArray.from_lines(lines)
