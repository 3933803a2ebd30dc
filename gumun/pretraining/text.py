"""Plain text or any corpus as sentences of words with their morphology."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_offsets, concatenate_ranges
from gumun.arrays.types import IntArray
from gumun.document.batch import DocumentBatch
from gumun.errors import OnReject
from gumun.features.morphology import find_missing_morphology, get_word_columns, reanalyze_sentences
from gumun.features.word_columns import MAX_WORDS, TOO_LONG_CODE, TOO_LONG_MESSAGE, WordColumns
from gumun.io.concurrency import count_available_cores
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.korean.token_morphology import add_kiwi_morphology
from gumun.korean.tokenizer import Tokenizer


class AnalyzedText(NamedTuple):
    words: WordColumns
    sentence_lengths: IntArray

    @classmethod
    def concatenate(cls, chunks: Sequence[AnalyzedText]) -> AnalyzedText:
        words = WordColumns.concatenate(chunk.words for chunk in chunks)
        return cls(words, np.concatenate([chunk.sentence_lengths for chunk in chunks]))

    @property
    def word_count(self) -> int:
        return int(self.sentence_lengths.sum())

    def select_sentences(self, indices: IntArray) -> AnalyzedText:
        lengths = self.sentence_lengths[indices]
        word_indices = concatenate_ranges(compute_offsets(self.sentence_lengths)[indices], lengths)
        return AnalyzedText(self.words.select(word_indices), lengths)


def analyze_batches(
    batches: Iterable[DocumentBatch], splits_punctuation: bool, on_reject: OnReject
) -> Iterator[AnalyzedText]:
    """Yield the sentences of each batch. A corpus keeps its morphology, and Kiwi supplies what is missing."""
    analyzer = KiwiAnalyzer(count_available_cores())
    tokenizer = Tokenizer(splits_punctuation)
    for batch in batches:
        if batch.words is None:
            batch = add_kiwi_morphology(tokenizer.annotate_batch(batch), analyzer)
        table = batch.get_words()
        is_too_long = table.sentence_lengths > MAX_WORDS
        rejects = [
            table.create_reject(index, TOO_LONG_CODE, TOO_LONG_MESSAGE)
            for index in np.flatnonzero(is_too_long).tolist()
        ]
        for reject in sorted([*batch.all_rejects, *rejects]):
            on_reject(reject)
        usable_indices = np.flatnonzero((table.sentence_lengths > 0) & ~is_too_long)
        if len(usable_indices):
            text = AnalyzedText(get_word_columns(table), table.sentence_lengths)
            words, lengths = text.select_sentences(usable_indices)
            words = reanalyze_sentences(words, lengths, find_missing_morphology(words, lengths), analyzer)
            # Concatenation copies the three columns, which releases the batch's buffer.
            yield AnalyzedText(WordColumns.concatenate([words]), lengths)
