"""The offsets of words in the text of their passages."""

from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets, compute_segment_ids
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import locate_forms
from gumun.document.word_table import Column

# U+3000 is the last code point that is white space.
_IS_SPACE = np.array([chr(code_point).isspace() for code_point in range(0x3002)])


class WordOffsets(NamedTuple):
    """For each word: the index of its passage, and its range of code points in that passage's text."""

    passage_indices: IntArray
    starts: IntArray
    ends: IntArray


def encode_code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def find_spaces(code_points: np.ndarray) -> BoolArray:
    return _IS_SPACE.take(code_points, mode="clip")


def get_sentence_offsets(batch: DocumentBatch) -> IntArray:
    """Return the index of each passage's first sentence, followed by the end of the last passage's sentences."""
    counts = batch.sentence_counts
    return compute_offsets(np.zeros(len(batch.passages or ()), np.int64) if counts is None else counts)


def compute_word_offsets(batch: DocumentBatch) -> WordOffsets:
    """Locate the words of `batch`, which has passages, as `locate_forms` does."""
    words = batch.get_words()
    texts = [passage.text for passage in batch.passages or ()]
    word_boundaries = words.word_offsets[get_sentence_offsets(batch)]
    passage_indices = compute_segment_ids(np.diff(word_boundaries))
    forms = words.get_column(Column.FORM)

    # Normally the forms are exactly the texts' characters other than white space, and so can be counted off.
    form_characters = encode_code_points(forms.join_lines().decode())
    is_line_end = form_characters == ord("\n")
    form_boundaries = np.append(0, np.flatnonzero(is_line_end) - np.arange(words.word_count))
    text_characters = encode_code_points("".join(texts))
    positions = np.flatnonzero(~find_spaces(text_characters))
    text_starts = compute_offsets(compute_lengths(texts))
    if (
        np.array_equal(text_characters[positions], form_characters[~is_line_end])
        and np.array_equal(np.searchsorted(positions, text_starts), form_boundaries[word_boundaries])
        and forms.lengths.all()
    ):
        shifts = text_starts[passage_indices]
        starts = positions[form_boundaries[:-1]] - shifts
        return WordOffsets(passage_indices, starts, positions[form_boundaries[1:] - 1] + 1 - shifts)

    form_list = forms.tolist()
    spans = []
    for text, start, end in zip(texts, word_boundaries.tolist(), word_boundaries[1:].tolist(), strict=False):
        spans += locate_forms(form_list[start:end], text)
    return WordOffsets(passage_indices, *np.array(spans, np.int64).reshape(-1, 2).T)
