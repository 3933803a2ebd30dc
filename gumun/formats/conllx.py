"""CoNLL-X: the first eight columns of CoNLL-U, then PHEAD and PDEPREL, with no comments."""

import re

import numpy as np

from gumun.arrays.segments import compute_lengths, count_per_segment
from gumun.arrays.strings import StringArray
from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.document.sentence import EMPTY, NO_SPACE, Sentence, get_comment_value
from gumun.document.word_table import Column, create_empty_column
from gumun.formats import conllu
from gumun.formats.base import Format, RawChunk, ReadOptions, SentenceWriter
from gumun.formats.numbered_rows import create_sentence_ids, split_counted_records

# A comment, a multiword token, an empty node, DEPS or MISC.
_CONLLU_ONLY = re.compile(r"^#|^\d+[-.]\d+\t|\t\d+:[^\t\n]*\t[^\t\n]*$|=[^\t\n]*$", re.MULTILINE)


def score_sample(sample: str, options: ReadOptions) -> float:
    """Score CoNLL-X only for a conversion. Otherwise it is read as CoNLL-U, and so passes through unchanged."""
    if options.conversion is None or _CONLLU_ONLY.search(sample):
        return 0.0
    return conllu.score_sample(sample, options)


def parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    """Add `sent_id` and `text`, and clear PHEAD and PDEPREL, whose columns are DEPS and MISC in CoNLL-U."""
    source_table = ConlluTable(chunk.data, chunk.path, chunk.first_line)
    table = source_table.select_sentences(np.flatnonzero(source_table.sentence_lengths))
    has_projective_head = table.get_column(Column.DEPS).parse_integers() >= 0
    if has_projective_head.any():
        empty_cells = create_empty_column(int(has_projective_head.sum()))
        table = table.replace_columns(
            {
                column: table.get_column(column).replace_at(has_projective_head, empty_cells)
                for column in (Column.DEPS, Column.MISC)
            }
        )

    misc_values, misc_codes = table.get_column(Column.MISC).factorize()
    is_unspaced = np.array([NO_SPACE in value for value in misc_values], bool)[misc_codes]
    unspaced_counts = count_per_segment(is_unspaced, table.sentence_lengths).tolist()
    texts = table.join_by_sentence(table.get_column(Column.FORM))
    comment_lists = []
    for index, sentence_id in enumerate(create_sentence_ids(chunk, source_table)):
        comments = table.get_comments(index)
        if not unspaced_counts[index] and not get_comment_value(comments, "text"):
            comments.insert(0, f"# text = {texts[index].decode()}")
        if not get_comment_value(comments, "sent_id"):
            comments.insert(0, f"# sent_id = {sentence_id}")
        comment_lists.append(comments)
    all_comments = StringArray.from_strings(comment for comments in comment_lists for comment in comments)
    table = table.replace_comments(all_comments, compute_lengths(comment_lists))
    return DocumentBatch(chunk.path, chunk.format, words=table, rejects=tuple(source_table.parse_errors.values()))


def format_sentence(sentence: Sentence) -> str:
    return Sentence([word._replace(deps=EMPTY, misc=EMPTY) for word in sentence.words]).to_conllu()


FORMAT = Format(
    "conllx",
    ".conllx",
    signature=score_sample,
    split_records=split_counted_records,
    parse_chunk=parse_chunk,
    create_writer=lambda layer: SentenceWriter("conllx", format_sentence),
)
