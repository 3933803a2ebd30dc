"""Restoring the spaces that a text omits. Models analyze the spaced text, and the result is mapped back."""

import unicodedata
from bisect import bisect_left
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from gumun.arrays.strings import StringArray
from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity
from gumun.document.offsets import compute_word_offsets
from gumun.document.sentence import EMPTY, NO_SPACE
from gumun.document.word_table import Column, WordTable
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.korean.syllables import decompose_syllable, split_clusters


class RestoredSpaces:
    """The spaces that Kiwi inserts beside Hangul syllables in the passages of a batch. It removes none.

    Attributes:
        spaced_batch: The batch with those spaces.
    """

    def __init__(self, batch: DocumentBatch, analyzer: KiwiAnalyzer) -> None:
        self._passages = batch.passages or ()
        texts = [passage.text for passage in self._passages]
        spaced_texts = analyzer.insert_spaces([unicodedata.normalize("NFC", text) for text in texts])
        offset_lists = list(map(_find_insertions, texts, spaced_texts))
        spaced_passages = [
            replace(passage, text=" ".join(passage.text[start:end] for start, end in pairwise([0, *offsets, None])))
            for passage, offsets in zip(self._passages, offset_lists, strict=True)
        ]
        self.spaced_batch = replace(batch, passages=spaced_passages)
        # For each passage, the offsets of the inserted spaces in the spaced text.
        self._space_offsets = [[offset + index for index, offset in enumerate(offsets)] for offsets in offset_lists]

    def remove_spaces(self, batch: DocumentBatch) -> DocumentBatch:
        """Return `batch`, which is `spaced_batch` with any layers added, as an analysis of the original text."""
        passages = []
        for original, passage, offsets in zip(self._passages, batch.passages or (), self._space_offsets, strict=True):
            entities = passage.entities and [
                Entity(start - bisect_left(offsets, start), end - bisect_left(offsets, end), entity_type)
                for start, end, entity_type in passage.entities
            ]
            passages.append(replace(passage, text=original.text, entities=entities))
        return replace(batch, passages=passages, words=batch.words and self._attach_words(batch))

    def _attach_words(self, batch: DocumentBatch) -> WordTable:
        """Return the words with `SpaceAfter=No` in place of each inserted space, and with `# text` to match."""
        words = batch.get_words()
        passage_indices, _, ends = compute_word_offsets(batch)
        offset_sets = list(map(set, self._space_offsets))
        misc = [
            f"{NO_SPACE}|{cell}".removesuffix(f"|{EMPTY}") if end in offset_sets[passage_index] else cell
            for cell, passage_index, end in zip(
                words.get_column(Column.MISC).tolist(), passage_indices.tolist(), ends.tolist(), strict=True
            )
        ]
        forms = words.get_column(Column.FORM).tolist()
        tokens = [form if NO_SPACE in cell else f"{form} " for form, cell in zip(forms, misc, strict=True)]
        comments = [
            f"# text = {''.join(tokens[start:end]).rstrip()}" for start, end in pairwise(words.word_offsets.tolist())
        ]
        words = words.replace_columns({Column.MISC: StringArray.from_strings(misc)})
        return words.replace_comments(StringArray.from_strings(comments), np.ones(len(comments), np.int64))


def _find_insertions(text: str, spaced_text: str) -> list[int]:
    """Return the offsets in `text` at which `spaced_text`, which is in NFC, has a space that `text` lacks."""
    # Both texts have the same characters apart from white space, so a position is the number of those before it.
    word_ends = set(accumulate(map(len, spaced_text.split())))
    offsets = []
    position = 0
    previous = " "
    for offset, cluster in split_clusters(text):
        letters = unicodedata.normalize("NFC", cluster)
        if not letters[0].isspace():
            is_beside_hangul = decompose_syllable(letters[0]) or decompose_syllable(previous[0])
            if position in word_ends and is_beside_hangul and not previous[0].isspace():
                offsets.append(offset)
        position += len(letters.strip())
        previous = letters
    return offsets
