"""The morphology of a table's words, from the input or from Kiwi."""

from itertools import pairwise
from typing import Any

import numpy as np

from gumun.arrays.segments import compute_offsets, count_per_segment
from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.word_table import Column, WordTable
from gumun.features.word_columns import WordColumns
from gumun.korean.kiwi import KiwiAnalyzer


def get_word_columns(table: WordTable) -> WordColumns:
    return WordColumns(table.get_column(Column.FORM), table.get_full_lemmas(), table.get_column(Column.XPOS))


def find_missing_morphology(words: WordColumns, sentence_lengths: IntArray) -> BoolArray:
    """Return which sentences have a word with no XPOS or no LEMMA."""
    is_missing = words.tags.is_empty() | (words.lemmas.is_empty() & ~words.forms.is_empty())
    return count_per_segment(is_missing, sentence_lengths) > 0


def reanalyze_sentences(
    words: WordColumns,
    sentence_lengths: IntArray,
    sentence_mask: BoolArray,
    analyzer: KiwiAnalyzer,
    cache: dict[str, Any] | None = None,
) -> WordColumns:
    """Return `words` with Kiwi's morphology in the sentences of `sentence_mask`. `cache` is `DocumentBatch.cache`."""
    if not sentence_mask.any():
        return words
    word_mask = np.repeat(sentence_mask, sentence_lengths)
    forms = words.forms[word_mask].tolist()
    offsets = compute_offsets(sentence_lengths[sentence_mask]).tolist()
    lemmas, tags = analyzer.analyze_words([forms[start:end] for start, end in pairwise(offsets)], cache)
    return WordColumns(
        words.forms,
        words.lemmas.replace_at(word_mask, StringArray.from_strings(lemmas)),
        words.tags.replace_at(word_mask, StringArray.from_strings(tags)),
    )
