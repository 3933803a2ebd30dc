"""Kiwi's morphology for the tokens of plain text. Kiwi reads each passage with the spacing that it was written with."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import NO_SPACE
from gumun.document.word_table import Column
from gumun.korean.kiwi import KiwiAnalysis, KiwiAnalyzer
from gumun.korean.syllables import INVISIBLE_CHARACTERS
from gumun.korean.tagsets import derive_upos

_INVISIBLE_RUN = re.compile(f"[{INVISIBLE_CHARACTERS}]+")
_ARAEA_TOKEN = re.compile("^ㆍ$", re.MULTILINE)  # Kiwi reads it as a vowel


def remove_invisible_characters(forms: StringArray) -> StringArray:
    lines, removal_count = _INVISIBLE_RUN.subn("", forms.join_lines().decode())
    return StringArray.from_lines(lines.encode()) if removal_count else forms


def add_kiwi_morphology(batch: DocumentBatch, analyzer: KiwiAnalyzer) -> DocumentBatch:
    """Return `batch`, which is a result of `Tokenizer`, with LEMMA, UPOS and XPOS."""
    words = batch.get_words()
    if not words.word_count or batch.sentence_counts is None:
        return batch
    lines = _INVISIBLE_RUN.sub("", words.get_column(Column.FORM).join_lines().decode())
    forms = unicodedata.normalize("NFC", _ARAEA_TOKEN.sub("·", lines)).split("\n")[:-1]
    misc = words.get_column(Column.MISC)
    prefixes = StringArray(misc.buffer, misc.starts, np.minimum(misc.ends, misc.starts + len(NO_SPACE)))
    has_space = ~prefixes.isin([NO_SPACE])
    passage_offsets = np.unique(words.word_offsets[compute_offsets(batch.sentence_counts)])
    has_space[passage_offsets[1:] - 1] = True

    def analyze_tokens() -> tuple[KiwiAnalysis, IntArray]:
        texts = _join_forms(forms, has_space, passage_offsets)
        return analyzer.analyze_texts(texts, batch.cache), compute_offsets(compute_lengths(forms) + has_space)

    analysis, token_starts = analyze_tokens()
    # A morpheme that spans a token boundary would leave a token without one, so Kiwi gets a space there.
    is_spanned = _find_spanned_boundaries(analysis, token_starts[1:]) & ~has_space
    if is_spanned.any():
        has_space |= is_spanned
        analysis, token_starts = analyze_tokens()
    lemmas, tags = map(StringArray.from_strings, analysis.group_by_token(forms, token_starts[:-1]))
    columns = {Column.LEMMA: lemmas, Column.UPOS: tags.map(derive_upos), Column.XPOS: tags}
    return replace(batch, words=words.replace_columns(columns), morphology_source="kiwi")


def _join_forms(forms: Sequence[str], has_space: BoolArray, passage_offsets: IntArray) -> list[str]:
    spaced_forms = [f"{form} " if space else form for form, space in zip(forms, has_space.tolist(), strict=True)]
    return ["".join(spaced_forms[start:end])[:-1] for start, end in pairwise(passage_offsets.tolist())]


def _find_spanned_boundaries(analysis: KiwiAnalysis, boundaries: IntArray) -> BoolArray:
    """Return which of `boundaries` are strictly inside a morpheme."""
    started_counts = np.searchsorted(np.sort(analysis.starts), boundaries)
    ended_counts = np.searchsorted(np.sort(analysis.ends), boundaries, side="right")
    return started_counts > ended_counts
