"""The `# newdoc` and `# newpar` comments, by which formats of sentences mark documents and paragraphs."""

import re
from dataclasses import replace

import numpy as np

from gumun.document.batch import DocumentBatch
from gumun.document.offsets import compute_word_offsets

_BLANK_LINE = re.compile(r"(?:\r\n?+|\n)[^\S\r\n]*[\r\n]|\u2029")


def mark_documents(batch: DocumentBatch) -> DocumentBatch:
    """Return a tokenized `batch` in which each passage starts a document, and each blank line in one a paragraph."""
    words = batch.get_words()
    passages = batch.passages or ()
    indices = np.flatnonzero(words.sentence_lengths)
    passage_indices, starts, ends = compute_word_offsets(batch)
    first_words = words.word_offsets[indices]
    columns = indices, passage_indices[first_words], ends[first_words - 1], starts[first_words]
    comments = []
    comment_counts = np.zeros(len(words), np.int64)
    previous_passage_index = -1
    for index, passage_index, previous_end, start in zip(*(column.tolist() for column in columns), strict=True):
        passage = passages[passage_index]
        if passage_index != previous_passage_index:
            comments += [f"# newdoc id = {passage.id}", "# newpar"]
            comment_counts[index] = 2
        elif _BLANK_LINE.search(passage.text, previous_end, start):
            comments.append("# newpar")
            comment_counts[index] = 1
        previous_passage_index = passage_index
    return replace(batch, words=words.prepend_comments(comments, comment_counts))


def mark_paragraphs(batch: DocumentBatch) -> DocumentBatch:
    """Return tokenized plain text in which each file starts a document, and each blank line a paragraph."""
    words = batch.get_words()
    comments = []
    comment_counts = np.zeros(len(words), np.int64)
    index = 0
    sentence_counts = [] if batch.sentence_counts is None else batch.sentence_counts.tolist()
    for passage, sentence_count in zip(batch.passages or (), sentence_counts, strict=True):
        starts_file = passage.offset == len(passage.space_before)
        if sentence_count and (starts_file or passage.space_before):
            new_comments = [f"# newdoc id = {batch.sentence_id_prefix}", "# newpar"] if starts_file else ["# newpar"]
            comments += new_comments
            comment_counts[index] = len(new_comments)
        index += sentence_count
    return replace(batch, words=words.prepend_comments(comments, comment_counts))
