"""Sentence splitting and tokenization. MISC records the white space, so the text can be rebuilt exactly."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from gumun.arrays.segments import compute_offsets
from gumun.arrays.strings import PADDING_BYTES, StringArray, factorize_hashes, find_character_starts
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.document.sentence import EMPTY, NO_SPACE
from gumun.document.word_table import Column, WordTable
from gumun.korean.enclosures import find_url_interiors
from gumun.korean.line_breaks import find_block_words
from gumun.korean.punctuation import find_punctuation_boundaries
from gumun.korean.scanned_text import ScannedText
from gumun.korean.sentence_splitter import find_sentence_starts

ONE_SENTENCE_PER_PASSAGE_FORMAT = "lines"
_SPACE_ESCAPES = {" ": r"\s", "\t": r"\t", "\n": r"\n"}
_TEXT_COMMENT = b"# text = "


class Tokenizer:
    """The component that adds `words`, with FORM, MISC and `# text`, to a batch of passages.

    A passage may have several sentences, unless the batch's format is `ONE_SENTENCE_PER_PASSAGE_FORMAT`. The batch's
    `line_breaks` applies to the line breaks inside a passage. A token is an eojeol. With `splits_punctuation`, each
    punctuation mark is a separate token.
    """

    requires = frozenset({Layer.TEXT})
    provides = frozenset({Layer.TOKENS})
    uses_all_cores = False
    can_replicate_per_process = True

    def __init__(self, splits_punctuation: bool) -> None:
        self._splits_punctuation = splits_punctuation

    def annotate_batch(self, batch: DocumentBatch) -> DocumentBatch:
        """Return `batch` with `words` and `sentence_counts`. A passage with no visible character has no sentences."""
        passages = batch.passages or []
        text = ScannedText([passage.space_before + passage.text + passage.space_after for passage in passages])
        words = WordTable.from_sentences([])
        sentence_counts = np.zeros(len(passages), np.int64)
        if len(text.word_starts):
            sentence_starts, inner_starts = self._find_boundaries(text, batch)
            words = _build_table(text, sentence_starts, inner_starts)
            sentence_counts = np.diff(np.searchsorted(text.source_offsets[sentence_starts], text.text_starts))
        line_numbers = np.repeat(np.array([passage.line for passage in passages], np.int64), sentence_counts)
        return replace(batch, words=words.replace_location(batch.path, line_numbers), sentence_counts=sentence_counts)

    def _find_boundaries(self, text: ScannedText, batch: DocumentBatch) -> tuple[IntArray, IntArray]:
        """Return the offsets in the normalized text at which a sentence starts, and a token inside a word."""
        is_in_url = find_url_interiors(text)
        if batch.format == ONE_SENTENCE_PER_PASSAGE_FORMAT:
            sentence_starts = text.word_starts[text.word_offsets[:-1][np.diff(text.word_offsets) > 0]]
        else:
            block_words = find_block_words(text, batch.line_breaks)
            predicted_starts = find_sentence_starts(text, block_words, is_in_url)
            sentence_starts = np.sort(np.append(text.word_starts[block_words[:-1]], predicted_starts))
        is_inner_start = np.zeros(len(text.code_points), bool)
        is_inner_start[sentence_starts[text.code_points[sentence_starts - 1] != ord(" ")]] = True
        if self._splits_punctuation:
            is_inner_start[find_punctuation_boundaries(text, is_in_url)] = True
        return sentence_starts, np.flatnonzero(is_inner_start)


def _build_table(text: ScannedText, sentence_starts: IntArray, inner_starts: IntArray) -> WordTable:
    """Return the tokens as the source spells them. The arguments are offsets in the normalized text."""
    word_indices = np.searchsorted(text.word_ends, inner_starts)
    inner_offsets = text.source_offsets[inner_starts]
    starts = np.insert(text.source_starts, word_indices + 1, inner_offsets)
    ends = np.insert(text.source_ends, word_indices, inner_offsets)
    first_tokens = np.searchsorted(ends, text.source_offsets[sentence_starts], side="right")
    sentence_offsets = np.append(first_tokens, len(starts))

    token_offsets = np.searchsorted(starts, text.text_starts)
    text_indices = np.flatnonzero(np.diff(token_offsets))  # of the texts that have tokens
    space_ends = np.append(starts[1:], 0)
    space_ends[token_offsets[text_indices + 1] - 1] = text.text_starts[text_indices + 1] - 1

    buffer = np.frombuffer(text.source.encode() + bytes(PADDING_BYTES), np.uint8)
    byte_offsets = find_character_starts(buffer)
    forms = StringArray(buffer, byte_offsets[starts], byte_offsets[ends])
    spaces = StringArray(buffer, forms.ends, byte_offsets[space_ends])
    text_tokens = token_offsets[text_indices]
    indents = StringArray(buffer, byte_offsets[text.text_starts[text_indices]], forms.starts[text_tokens])
    return WordTable(
        np.diff(sentence_offsets),
        {Column.FORM: forms, Column.MISC: _format_misc(spaces, text_tokens, indents)},
        _format_text_comments(forms, spaces.lengths > 0, sentence_offsets),
        np.ones(len(first_tokens), np.int64),
    )


def _format_text_comments(forms: StringArray, has_space: BoolArray, sentence_offsets: IntArray) -> StringArray:
    """Return each sentence's `# text`, which has one space for any white space between its tokens."""
    separators = np.where(has_space, ord(" "), ord("\t")).astype(np.uint8)
    separators[sentence_offsets[1:] - 1] = ord("\n")
    data = np.frombuffer(forms.join_lines(), np.uint8).copy()
    data[compute_offsets(forms.lengths + 1)[1:] - 1] = separators
    lines = data[:-1].tobytes().replace(b"\t", b"").replace(b"\n", b"\n" + _TEXT_COMMENT)
    return StringArray.from_lines(b"".join([_TEXT_COMMENT, lines, b"\n"]))


def _format_misc(spaces: StringArray, indented_tokens: IntArray, indents: StringArray) -> StringArray:
    """Return MISC for the white space after each token, and for `indents` before `indented_tokens`."""
    cells = [EMPTY]
    codes = np.zeros(len(spaces), np.int64)
    irregular = np.flatnonzero((spaces.lengths != 1) | (spaces.buffer.take(spaces.starts) != ord(" ")))
    representatives, irregular_codes = factorize_hashes(spaces[irregular].compute_hashes())
    codes[irregular] = irregular_codes + 1
    for space in _decode_spaces(spaces[irregular[representatives]]):
        cells.append(f"SpacesAfter={_escape_spaces(space)}" if space else NO_SPACE)

    is_indented = indents.lengths > 0
    indented_tokens = indented_tokens[is_indented]
    first_code = len(cells)
    for code, indent in zip(codes[indented_tokens].tolist(), _decode_spaces(indents[is_indented]), strict=True):
        cells.append(f"{cells[code]}|SpacesBefore={_escape_spaces(indent)}".removeprefix(f"{EMPTY}|"))
    codes[indented_tokens] = np.arange(first_code, len(cells))
    return StringArray.from_strings(cells)[codes]


def _decode_spaces(spaces: StringArray) -> Sequence[str]:
    """Return the strings, which may have line breaks, unlike those that `StringArray.tolist` accepts."""
    data = spaces.buffer.data
    return [
        str(data[start:end], "utf-8") for start, end in zip(spaces.starts.tolist(), spaces.ends.tolist(), strict=True)
    ]


def _escape_spaces(spaces: str) -> str:
    return "".join(map(_escape_space, spaces))


@lru_cache
def _escape_space(character: str) -> str:
    return _SPACE_ESCAPES.get(character) or f"\\u{ord(character):04X}"
