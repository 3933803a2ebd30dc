"""Detection of invalid trees, inconsistent annotation and duplicate sentences."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import count_per_segment
from gumun.corpus.conllu_syntax import ConlluSource, Violation
from gumun.corpus.joined_cells import count_joined_values
from gumun.corpus.partitioning import hash_sentence_texts
from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.document.sentence import get_comment_value
from gumun.document.trees import TreeBatch
from gumun.document.word_table import Column, WordTable
from gumun.errors import Reject
from gumun.korean.tagsets import split_morphemes


class Problem(NamedTuple):
    """An error is a record that is malformed or is not a tree. Any other problem is a warning."""

    reject: Reject
    is_error: bool


class CorpusValidator:
    """Validates consecutive batches of one or more files. It stores a hash of each sentence to detect duplicates.

    With `strict_conllu`, CoNLL-U input must also follow the rules of the UD validator's level 1.
    """

    def __init__(self, strict_conllu: bool = False) -> None:
        self._strict_conllu = strict_conllu
        self._first_locations: dict[bytes, tuple[str, int]] = {}
        self._next_lines: dict[str, int] = {}  # for each path, the line after its last batch

    def validate_batch(self, batch: DocumentBatch) -> list[Problem]:
        """Return the problems of `batch` in line order. A sentence with no heads at all is unparsed, and valid."""
        words = batch.get_words()
        errors = [*batch.all_rejects, *_check_trees(words)]
        joined_forms = [forms.decode() for forms in words.join_by_sentence(words.get_column(Column.FORM))]
        if self._strict_conllu and batch.format == "conllu" and isinstance(words, ConlluTable):
            source = ConlluSource(words)
            errors += _reject_records(words, source.check_records(), errors)
            errors += self._check_layout(words, source)
            unnormalized_indices = {_find_record(words, line) for line in source.find_unnormalized_lines()}
        else:
            unnormalized_indices = {
                index for index, forms in enumerate(joined_forms) if not unicodedata.is_normalized("NFC", forms)
            }
        reason = "the text is not in Unicode NFC, which the UD validator requires"
        warnings = [
            *batch.repair_warnings,
            *(_create_warning(words, index, "unicode-normalization", reason) for index in unnormalized_indices),
            *_check_morpheme_counts(words),
            *_check_text(words, joined_forms),
            *self._check_duplicates(words),
        ]
        problems = [Problem(error, is_error=True) for error in errors]
        problems += [Problem(warning, is_error=False) for warning in warnings]
        return sorted(problems)

    def _check_layout(self, words: ConlluTable, source: ConlluSource) -> list[Reject]:
        """Return the errors between records, including lines that the reader skipped, such as a title."""
        violations = list(source.check_blank_lines())
        expected_line = self._next_lines.get(words.path, 1)
        if words.first_line > expected_line:
            violations.append(Violation(expected_line, "invalid-line", "expected a comment or a row"))
        self._next_lines[words.path] = source.end_line
        return [Reject(words.path, line, reason, "", code) for line, code, reason in violations]

    def _check_duplicates(self, words: WordTable) -> Iterator[Reject]:
        text_hashes = hash_sentence_texts(words)
        line_numbers = words.line_numbers.tolist()
        for index in np.flatnonzero(words.sentence_lengths).tolist():
            location = (words.path, line_numbers[index])
            first_location = self._first_locations.setdefault(text_hashes[index], location)
            if first_location is location:
                continue
            first_path, first_line = first_location
            if first_path == words.path:
                code, description = "duplicate-sentence", "a duplicate sentence"
            else:
                code, description = "shared-sentence", "a sentence shared with another file"
            yield _create_warning(words, index, code, f"{description}: also at {first_path}:{first_line}")


def _create_warning(words: WordTable, index: int, code: str, reason: str) -> Reject:
    """Return a reject without the record's text, which only errors need."""
    return Reject(words.path, int(words.line_numbers[index]), reason, "", code)


def _find_record(words: WordTable, line: int) -> int:
    return int(np.searchsorted(words.line_numbers, line, side="right")) - 1


def _reject_records(words: WordTable, violations: Iterable[Violation], errors: Iterable[Reject]) -> list[Reject]:
    """Return a reject for each violation in a readable record. Only a record's first error has its text."""
    rejected_indices = {_find_record(words, error.line) for error in errors}
    rejects = []
    for line, code, reason in violations:
        index = _find_record(words, line)
        if index not in words.parse_errors:
            text = "" if index in rejected_indices else words.get_record_text(index)
            rejects.append(Reject(words.path, line, reason, text, code))
            rejected_indices.add(index)
    return rejects


def _check_trees(words: WordTable) -> Iterator[Reject]:
    head_counts = count_per_segment(~words.get_column(Column.HEAD).is_empty(), words.sentence_lengths)
    for index, (code, reason) in TreeBatch(words.heads, words.sentence_lengths).find_tree_errors().items():
        if head_counts[index]:
            yield words.create_reject(index, code, reason)


def _check_morpheme_counts(words: WordTable) -> Iterator[Reject]:
    lemmas = words.get_full_lemmas()
    xpos = words.get_column(Column.XPOS)
    counts_differ = count_joined_values(lemmas) != count_joined_values(xpos)
    word_indices = np.flatnonzero(counts_differ & ~lemmas.is_empty() & ~xpos.is_empty())
    sentence_indices = np.searchsorted(words.word_offsets, word_indices, side="right") - 1
    rows = zip(
        word_indices.tolist(),
        sentence_indices.tolist(),
        words.get_column(Column.FORM)[word_indices].tolist(),
        lemmas[word_indices].tolist(),
        xpos[word_indices].tolist(),
        strict=True,
    )
    for word_index, sentence_index, form, lemma, joined_tags in rows:
        morphemes, tags = split_morphemes(form, lemma, joined_tags)
        if len(morphemes) != len(tags):
            reason = f"morpheme and tag counts differ: LEMMA is {lemma!r} and XPOS is {joined_tags!r}"
            yield words.create_reject(sentence_index, "morpheme-count", reason, word_index)


def _check_text(words: WordTable, joined_forms: list[str]) -> Iterator[Reject]:
    """Check that each sentence's space-separated forms match its `text` comment."""
    # The text has the form of a multiword token, not those of its words.
    multiword_indices = {index for index, _ in words.get_multiword_tokens()}
    for index, forms in enumerate(joined_forms):
        text = get_comment_value(words.get_comments(index), "text")
        if not forms or text is None or text == forms or index in multiword_indices:
            continue
        form_characters = "".join(forms.split())
        text_characters = "".join(text.split())
        if form_characters != text_characters:
            offset = _find_first_difference(form_characters, text_characters)
            excerpt = slice(max(0, offset - 3), offset + 8)
            reason = f"the words differ from the text: {form_characters[excerpt]!r} for {text_characters[excerpt]!r}"
            yield _create_warning(words, index, "text-mismatch", reason)


def _find_first_difference(first: str, second: str) -> int:
    common_length = min(len(first), len(second))
    return next((offset for offset in range(common_length) if first[offset] != second[offset]), common_length)
