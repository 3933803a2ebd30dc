"""CoNLL-2009: 14 columns, then one column of arguments for each predicate."""

import re
from collections.abc import Iterable, Iterator

from gumun.document.batch import DocumentBatch
from gumun.document.frames import Argument, Frame, Propositions, validate_frames
from gumun.document.sentence import EMPTY, Sentence, Word, get_comment_value, parse_word_index
from gumun.formats.base import (
    Format,
    RawChunk,
    ReadOptions,
    Record,
    create_chunks,
    parse_propositions,
)
from gumun.formats.column_records import split_column_records
from gumun.formats.frame_rows import FrameWriter, check_rows, score_rows, split_rows
from gumun.io.sources import Source
from gumun.korean.tagsets import derive_tag_columns

_COMMENT_PREFIXES = "#;"  # the Korean PropBank has the text of each sentence after `;`
_FILLPRED = 12
_PRED = 13
_FIXED_COLUMN_COUNT = 14
_ROW = re.compile(r"\d+\t(?:[^\t\n]*\t){11}[Yy_]\t")


def _parse_word(row: list[str]) -> Word:
    """Return the word in `row`. An empty gold cell is replaced by the predicted one that follows it."""
    lemma, xpos, feats, head, deprel = (
        row[column + 1] if row[column] == EMPTY else row[column] for column in range(2, _FILLPRED, 2)
    )
    upos, xpos = (EMPTY, EMPTY) if xpos == EMPTY else derive_tag_columns(xpos)
    return Word(row[1], lemma, upos, xpos, feats, parse_word_index(head), deprel)


def _parse_record(record: Record) -> Propositions:
    comments, rows = split_rows(record, _COMMENT_PREFIXES)
    predicates = [word_id for word_id, row in enumerate(rows, 1) if set(row[_FILLPRED:_FIXED_COLUMN_COUNT]) - {EMPTY}]
    has_arguments = any(len(row) != _FIXED_COLUMN_COUNT for row in rows)  # a file can mark only the predicates
    check_rows(rows, _FIXED_COLUMN_COUNT + len(predicates) if has_arguments else _FIXED_COLUMN_COUNT)
    frames = []
    for column, predicate in enumerate(predicates, _FIXED_COLUMN_COUNT):
        roles = [row[column] for row in rows] if has_arguments else []
        arguments = tuple(Argument(word_id, role) for word_id, role in enumerate(roles, 1) if role != EMPTY)
        frames.append(Frame(predicate, rows[predicate - 1][_PRED], arguments))
    text = next((comment[1:] for comment in comments if comment.startswith(";")), None)
    sentence_id = get_comment_value(comments, "sent_id") or record.id
    sentence = Sentence.create_with_metadata(list(map(_parse_word, rows)), sentence_id, text)
    propositions = validate_frames(sentence, frames)
    propositions.source_columns = comments, ["\t".join(row[:_FILLPRED]) for row in rows]
    return propositions


def _format_word(word_id: int, word: Word) -> str:
    """Return the first twelve columns, with equal gold and predicted cells."""
    cells = (word.lemma, word.xpos, word.feats, EMPTY if word.head is None else word.head, word.deprel)
    return f"{word_id}\t{word.form}" + "".join(f"\t{cell}\t{cell}" for cell in cells)


def _format_propositions(propositions: Propositions) -> str:
    if propositions.source_columns:
        comments, word_cells = propositions.source_columns
    else:
        comments = []
        word_cells = [_format_word(word_id, word) for word_id, word in enumerate(propositions.sentence.words, 1)]
    frames = {frame.predicate: frame for frame in propositions.frames or ()}
    role_columns = [dict(frame.arguments) for frame in frames.values()]
    rows = []
    for word_id, cells in enumerate(word_cells, 1):
        predicate_cells = f"Y\t{frames[word_id].sense}" if word_id in frames else "_\t_"
        rows.append("\t".join([cells, predicate_cells, *(roles.get(word_id, EMPTY) for roles in role_columns)]))
    return "\n".join([*comments, *rows, "\n"])


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    return create_chunks(source, split_column_records(source, texts))


def _parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    return parse_propositions(chunk, _parse_record)


FORMAT = Format(
    "conll09",
    ".conll09",
    signature=lambda sample, options: score_rows(sample, _ROW, _COMMENT_PREFIXES),
    split_records=_split_records,
    parse_chunk=_parse_chunk,
    create_writer=lambda layer: FrameWriter("conll09", _format_propositions),
)
