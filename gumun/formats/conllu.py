"""CoNLL-U. Whatever a command does not change is written as it was read."""

import re

from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.formats.base import EncodedChunk, Format, RawChunk, ReadOptions, Writer
from gumun.formats.numbered_rows import score_rows, split_records

_VALID_ROW = re.compile(r"\d+(?:[-.]\d+)?\t(?:[^\t]*\t){8}")
# Too few columns, or spaces in place of tabs. An item of a numbered list has several words and no `_` cell.
_DAMAGED_ROW = re.compile(r"\d+(?:[-.]\d+)?(?:\t\S+$|\t(?:[^\t]*\t){4}|[\t ]+\S+[\t ](?:.*[\t ])?_(?:[\t ]|$))")
_COMMENT = re.compile(r"# ?(?:sent_id|text) ?=")


def score_sample(sample: str, options: ReadOptions) -> float:
    return score_rows(sample, _VALID_ROW, _DAMAGED_ROW, _COMMENT)


def parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    return DocumentBatch(chunk.path, chunk.format, words=ConlluTable(chunk.data, chunk.path, chunk.first_line))


class ConlluWriter(Writer):
    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        words = batch.get_words()
        return EncodedChunk(words.to_conllu(), "conllu", int((words.sentence_lengths > 0).sum()), (*batch.all_rejects,))


FORMAT = Format(
    "conllu",
    ".conllu",
    signature=score_sample,
    split_records=split_records,
    parse_chunk=parse_chunk,
    create_writer=lambda layer: ConlluWriter(),
)
