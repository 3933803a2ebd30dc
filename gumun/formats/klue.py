"""KLUE-DP: `## id<TAB>sentence`, then six columns for each word, with morphemes joined by spaces."""

import re
from enum import IntEnum
from functools import lru_cache

import numpy as np

from gumun.arrays.strings import StringArray
from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.document.sentence import EMPTY, Sentence, Word
from gumun.document.word_table import Column, WordTable, create_empty_column
from gumun.errors import Reject
from gumun.formats.base import Format, RawChunk, ReadOptions, SentenceWriter
from gumun.formats.numbered_rows import create_sentence_ids, score_rows, split_counted_records
from gumun.korean.jamo import normalize_jamo
from gumun.korean.tagsets import derive_tag_columns, split_morphemes

HEADER = "## 칼럼명 : INDEX\tWORD_FORM\tLEMMA\tPOS\tHEAD\tDEPREL\n"
_VALID_ROW = re.compile(r"\d+\t(?:[^\t]*\t){3}(?:\d+|_)\t[^\t]*\t{0,3}$")
_DAMAGED_ROW = re.compile(r"\d+[\t ].*[\t ][A-Z+]+[\t ]+\d+[\t ]+[A-Z_]+\s*$")
_COMMENT = re.compile(r"## (?!.*\tNE_TAG)(?:[^\t]*\t|.*\bWORD_FORM\b)")
_PADDED_TAB = re.compile(rb"(?:(?<! ) ++)?\t *")
_SENTENCE_LINE = re.compile(r"##([^\t]*)\t(?!WORD_FORM\t)\s*(\S.*)")


class KlueColumn(IntEnum):
    INDEX = 0
    WORD_FORM = 1
    LEMMA = 2
    POS = 3
    HEAD = 4
    DEPREL = 5


def score_sample(sample: str, options: ReadOptions) -> float:
    return score_rows(sample, _VALID_ROW, _DAMAGED_ROW, _COMMENT)


def parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    data = chunk.data
    if b" \t" in data or b"\t " in data:
        data = _PADDED_TAB.sub(b"\t", data)
    table = ConlluTable(data, chunk.path, chunk.first_line, len(KlueColumn))
    indices = np.flatnonzero(table.sentence_lengths)
    columns = _convert_columns(table)
    joined_forms = table.join_by_sentence(columns[Column.FORM])
    comments = []
    repair_warnings: list[Reject] = []
    changed_words: dict[int, Word] = {}
    for index, default_id in zip(indices.tolist(), create_sentence_ids(chunk, table), strict=True):
        text = joined_forms[index].decode()
        match = _find_sentence_line(table, index)
        sentence_id = (match and match[1].strip()) or default_id
        if match is None or match[2].rstrip() == text:
            comments += [f"# sent_id = {sentence_id}", f"# text = {text}"]
        else:
            forms = _repair_forms(table, columns[Column.FORM], index, match[2], repair_warnings)
            sentence = Sentence.create_with_metadata(list(map(Word, forms)), sentence_id, match[2])
            comments += sentence.comments
            changed_words.update(enumerate(sentence.words, table.word_offsets[index]))
    if changed_words:
        word_indices = np.array(list(changed_words))
        new_forms = StringArray.from_strings(word.form for word in changed_words.values())
        new_misc = StringArray.from_strings(word.misc for word in changed_words.values())
        columns[Column.FORM] = columns[Column.FORM].replace_at(word_indices, new_forms)
        columns[Column.MISC] = create_empty_column(table.word_count).replace_at(word_indices, new_misc)

    # A sentence starts at its sentence line, which is the last of its comments.
    line_numbers = table.line_numbers + np.maximum(table.comment_counts - 1, 0)
    words = WordTable(
        table.sentence_lengths[indices],
        columns,
        StringArray.from_strings(comments),
        np.full(len(indices), 2),
        path=chunk.path,
        line_numbers=line_numbers[indices],
    )
    rejects = tuple(table.parse_errors.values())
    return DocumentBatch(chunk.path, chunk.format, words=words, rejects=rejects, repair_warnings=tuple(repair_warnings))


def _find_sentence_line(table: ConlluTable, index: int) -> re.Match[str] | None:
    comments = table.get_comments(index)
    if not comments and index > 0 and table.sentence_lengths[index - 1] == 0 and index - 1 not in table.parse_errors:
        comments = table.get_comments(index - 1)  # a blank line separates the sentence line from its rows
    return next(filter(None, map(_SENTENCE_LINE.match, reversed(comments))), None)


def _convert_columns(table: ConlluTable) -> dict[Column, StringArray]:
    lemma_lines = table.get_source_column(KlueColumn.LEMMA).join_lines().replace(b" ", b"+")
    if b"\xe1" in lemma_lines or b"\xc2" in lemma_lines:  # the first bytes of conjoining jamo and of a no-break space
        lemma_lines = normalize_jamo(lemma_lines.decode()).replace("\xa0", "+").encode()
    lemmas = StringArray.from_lines(lemma_lines)
    if (is_missing := lemmas.lengths == 0).any():
        lemmas = lemmas.replace_at(is_missing, create_empty_column(int(is_missing.sum())))
    distinct_tags, tag_codes = table.get_source_column(KlueColumn.POS).factorize()
    tag_columns = list(map(_derive_tag_columns, distinct_tags))
    return {
        Column.FORM: table.get_source_column(KlueColumn.WORD_FORM),
        Column.LEMMA: lemmas,
        Column.UPOS: StringArray.from_strings(upos for upos, _ in tag_columns)[tag_codes],
        Column.XPOS: StringArray.from_strings(xpos for _, xpos in tag_columns)[tag_codes],
        Column.HEAD: table.get_source_column(KlueColumn.HEAD),
        Column.DEPREL: table.get_source_column(KlueColumn.DEPREL).map(lambda deprel: deprel.strip() or EMPTY),
    }


@lru_cache(maxsize=1 << 14)
def _derive_tag_columns(tags: str) -> tuple[str, str]:
    return (EMPTY, EMPTY) if tags in ("", EMPTY) else derive_tag_columns(tags)


def _repair_forms(
    table: ConlluTable, form_column: StringArray, index: int, text: str, repair_warnings: list[Reject]
) -> list[str]:
    """Return the forms of sentence `index`, and append a warning for each one that is replaced by a word of `text`.

    A spreadsheet changed some forms in the release (`0.90%` for `0.9%`), but not the sentence lines.
    """
    first_word = int(table.word_offsets[index])
    forms = form_column[first_word : table.word_offsets[index + 1]].tolist()
    text_forms = text.split()
    if len(text_forms) != len(forms) or "".join(text_forms) == "".join(forms).replace(" ", ""):
        return forms
    for word_index, (form, text_form) in enumerate(zip(forms, text_forms, strict=True), first_word):
        if form != text_form:
            reason = f"words differ from the sentence line: {form!r} for {text_form!r}"
            repair_warnings.append(table.create_reject(index, "form-mismatch", reason, word_index))
    return text_forms


def format_sentence(sentence: Sentence) -> str:
    lines = [f"## {' '.join((sentence.id or '').split())}\t{sentence.text}"]
    for word_id, word in enumerate(sentence.words, 1):
        morphemes, _ = split_morphemes(word.form, word.full_lemma, word.xpos)
        head = EMPTY if word.head is None else word.head
        lines.append(f"{word_id}\t{word.form}\t{' '.join(morphemes)}\t{word.xpos}\t{head}\t{word.deprel}")
    return "\n".join([*lines, "\n"])


FORMAT = Format(
    "klue",
    ".tsv",
    signature=score_sample,
    split_records=split_counted_records,
    parse_chunk=parse_chunk,
    create_writer=lambda layer: SentenceWriter("klue", format_sentence, HEADER.encode(), needs_ids=True),
)
