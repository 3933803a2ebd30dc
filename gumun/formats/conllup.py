"""Universal Propositions: CoNLL-U Plus with the columns UP:PRED, UP:ARGHEADS and UP:ARGSPANS."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gumun.document.batch import DocumentBatch
from gumun.document.frames import Argument, Frame, Propositions, validate_frames
from gumun.document.sentence import EMPTY, NON_WORD_ID, Sentence, Word, get_comment_value, parse_word_index
from gumun.errors import GumunError, RecordError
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
from gumun.formats.reader import read_batches
from gumun.io.sources import Source, find_sources

_CONLLU_COLUMNS = ("ID", *map(str.upper, Word._fields))
_DEFAULT_COLUMNS = (*_CONLLU_COLUMNS, "UP:PRED", "UP:ARGHEADS", "UP:ARGSPANS")
_HEADER = re.compile(r"^# *global\.columns *=(.*UP:PRED.*)", re.MULTILINE | re.IGNORECASE)
_ROW = re.compile(r"\d[\d.-]*\t")
# The sentences of `word_paths` by id. They are read once for all inputs, because a pipe cannot be read again.
_sentence_cache: WeakKeyDictionary[ReadOptions, dict[str, Sentence]] = WeakKeyDictionary()


class _Context(NamedTuple):
    columns: tuple[str, ...]
    #: If there is no FORM column, the sentences that the chunk's ids refer to.
    sentences_by_id: Mapping[str, Sentence]


def _score_sample(sample: str, options: ReadOptions) -> float:
    if not _HEADER.search(sample):
        return 0.0
    has_only_comments = all(line.startswith("#") for line in sample.split("\n") if line.strip())
    return 1.0 if has_only_comments else score_rows(sample, _ROW, "#")


def _parse_header(path: str, records: Sequence[Record], has_word_files: bool) -> tuple[str, ...]:
    header = next(filter(None, (_HEADER.search(record.text) for record in records)), None)
    columns = tuple(header[1].upper().split()) if header else _DEFAULT_COLUMNS
    if columns[0] != "ID" or "UP:PRED" not in columns:
        raise GumunError(f"{path}: global.columns must start with ID and include UP:PRED")
    if "FORM" not in columns and not has_word_files:
        raise GumunError(f"{path}: the file has no word forms; pass `words`, the CoNLL-U file that has them")
    return columns


def _load_sentences(options: ReadOptions) -> dict[str, Sentence]:
    if options not in _sentence_cache:
        tables = (batch.get_words() for batch in read_batches(find_sources(options.word_paths), ReadOptions()))
        _sentence_cache[options] = {
            get_comment_value(table.get_comments(index), "sent_id") or "": sentence
            for table in tables
            for index, sentence in table.iterate_sentences()
        }
    return _sentence_cache[options]


def _get_sentence_id(record: Record) -> str:
    return get_comment_value((line for line in record.text.split("\n") if line.startswith("#")), "sent_id") or ""


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    columns: tuple[str, ...] = ()
    for records in split_column_records(source, texts):
        columns = columns or _parse_header(source.name, records, bool(options.word_paths))
        sentences_by_id = {}
        if "FORM" not in columns:
            sentences = _load_sentences(options)
            sentences_by_id = {key: sentences[key] for key in map(_get_sentence_id, records) if key in sentences}
        yield from create_chunks(source, [records], _Context(columns, sentences_by_id))


def _parse_word(cells: Mapping[str, str]) -> Word:
    form, lemma, upos, xpos, feats, head, deprel, deps, misc = (cells.get(name, EMPTY) for name in _CONLLU_COLUMNS[1:])
    return Word(form, lemma, upos, xpos, feats, parse_word_index(head), deprel, deps, misc)


def _parse_arguments(cell: str) -> tuple[Argument, ...]:
    """Parse UP:ARGHEADS, such as `A0:2|A1:14`. A head that is not a number becomes 0, which is out of range."""
    fields = [field.rpartition(":") for field in cell.split("|") if field != EMPTY]
    return tuple(Argument(parse_word_index(head) or 0, role) for role, _, head in fields)


def _parse_record(record: Record, context: _Context) -> Propositions:
    columns = context.columns
    comments, rows = split_rows(record, "#")
    comments = [comment for comment in comments if not _HEADER.match(comment)]
    word_rows = [row for row in rows if not NON_WORD_ID.fullmatch(row[0])]
    check_rows(word_rows, len(columns))
    if rows and not word_rows:
        raise RecordError("no-words", "a sentence with no words")
    word_cells = [dict(zip(columns, row, strict=True)) for row in word_rows]
    if "FORM" in columns or not rows:
        other_cells = [dict(zip(columns, row, strict=False)) for row in rows if NON_WORD_ID.fullmatch(row[0])]
        other_lines = ["\t".join(cells.get(name, EMPTY) for name in _CONLLU_COLUMNS) for cells in other_cells]
        sentence = Sentence(list(map(_parse_word, word_cells)), comments, other_lines)
    else:
        sentence = _find_sentence(context.sentences_by_id, _get_sentence_id(record), len(word_rows))
    frames = [
        Frame(word_id, cells["UP:PRED"], _parse_arguments(cells.get("UP:ARGHEADS", EMPTY)))
        for word_id, cells in enumerate(word_cells, 1)
        if cells["UP:PRED"] != EMPTY
    ]
    return validate_frames(sentence, frames)


def _find_sentence(sentences_by_id: Mapping[str, Sentence], sentence_id: str, word_count: int) -> Sentence:
    sentence = sentences_by_id.get(sentence_id)
    if sentence is None or len(sentence.words) != word_count:
        raise RecordError("unknown-sentence", f"`words` has no sentence with id {sentence_id!r} and {word_count} words")
    return sentence


def _parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    return parse_propositions(chunk, partial(_parse_record, context=chunk.context))


def format_propositions(propositions: Propositions) -> str:
    """Return one record. UP:ARGSPANS is empty, because only the heads of arguments are known."""
    cells_by_id = {}
    for predicate, sense, arguments in propositions.frames or ():
        argument_heads = "|".join(f"{role}:{word_id}" for word_id, role in arguments)
        cells_by_id[str(predicate)] = f"\t{sense}\t{argument_heads or EMPTY}\t_"
    return "\n".join(
        line + cells_by_id.get(line.partition("\t")[0], "\t_\t_\t_") if line[:1].isdigit() else line
        for line in propositions.sentence.to_conllu().split("\n")
    )


_OUTPUT_HEADER = f"# global.columns = {' '.join(_DEFAULT_COLUMNS)}\n"
FORMAT = Format(
    "conllup",
    ".conllup",
    signature=_score_sample,
    split_records=_split_records,
    parse_chunk=_parse_chunk,
    create_writer=lambda layer: FrameWriter("conllup", format_propositions, _OUTPUT_HEADER),
)
