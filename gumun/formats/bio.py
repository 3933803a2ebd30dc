"""Entities as one tag per row, for characters or words, in IOB1, IOB2 or BIOES. KLUE-NER is one such format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity, Passage, SourceRows, validate_entities
from gumun.document.sentence import find_token_offsets, get_comment_value
from gumun.errors import RecordError
from gumun.formats.base import (
    MAX_TEXT_CHUNK_CHARACTERS,
    EncodedChunk,
    Format,
    RawChunk,
    ReadOptions,
    Record,
    Writer,
    create_chunks,
    parse_passages,
)
from gumun.formats.column_records import can_have_title, join_records, list_text_passages, split_column_records
from gumun.io.sources import Source

_BIO = "bio"
_KLUE_NER = "klue-ner"
_MAX_CHUNK_CHARACTERS = 5 * MAX_TEXT_CHUNK_CHARACTERS  # tags and separators are most of a row
_LAYOUT_SAMPLE_ROWS = 2000
_SIGNATURE_SAMPLE_ROWS = 300
_TAG = re.compile(r"O|[BIES]-[^\s<>]+", re.IGNORECASE)
_TAB_SEPARATED_ROW = re.compile(r"(?: *+\S*+ *+\t)+?(?i:O|[BIES]-[^\s<>]+)(?:\t.*| *)")
_SPACE_SEPARATED_ROW = re.compile(r"(?:(?:\S++ ++){1,5}| +)(O|[BIES]-[A-Za-z][^\s<>]*) *")
_COMMENT_START = re.compile("# |##")
_KLUE_HEADING = re.compile(r"##([^\t]*)\t(?!NE_TAG\s*$).")
_UNSPACED_SCRIPT = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")  # Chinese and Japanese
_DECOMPOSED_SYLLABLE = re.compile("[\u1100-\u11ff]{2,3}")
_WHITE_SPACE = re.compile(r"\s")


def _score_sample(sample: str, options: ReadOptions) -> float:
    """Return the fraction of lines, other than comments and a title, that are rows with a tag."""
    lines = sample.split("\n", _SIGNATURE_SAMPLE_ROWS)[:_SIGNATURE_SAMPLE_ROWS]
    lines = [line for line in lines if line.strip() and not _COMMENT_START.match(line)]
    if len(lines) > 1 and not (_TAB_SEPARATED_ROW.fullmatch(lines[0]) or _SPACE_SEPARATED_ROW.fullmatch(lines[0])):
        del lines[0]
    if not lines:
        return 0.0
    if tab_separated_count := sum("\t" in line and bool(_TAB_SEPARATED_ROW.fullmatch(line)) for line in lines):
        return tab_separated_count / len(lines)
    # A line of prose can end like a space-separated row (정답은 O), so the rows must also have equal widths.
    rows = list(filter(None, map(_SPACE_SEPARATED_ROW.fullmatch, lines)))
    if len(rows) < 2:
        return 0.0
    ((width, row_count),) = Counter(max(2, len(row[0].split())) for row in rows).most_common(1)
    has_entity = any(row[1] != "O" for row in rows)
    return row_count / len(lines) if has_entity or (width == 2 and row_count == len(lines)) else 0.0


class _Layout(NamedTuple):
    separator: str | None  # None for any white space
    form_column: int
    tag_column: int | None  # None in a file that has only tokens
    is_character_level: bool
    is_bioes: bool

    @classmethod
    def detect(cls, records: Sequence[Record]) -> _Layout:
        text = "\n".join(record.text for record in records[:_LAYOUT_SAMPLE_ROWS])
        lines = [line for line in text.split("\n", _LAYOUT_SAMPLE_ROWS)[:_LAYOUT_SAMPLE_ROWS] if line[0] != "#"]
        separator = "\t" if 2 * sum("\t" in line for line in lines) > len(lines) else None
        rows = [line.split(separator) for line in lines]
        tag_counts = Counter(
            column for row in rows for column, cell in enumerate(row) if column and _TAG.fullmatch(cell.strip())
        )
        tag_column = max((column for column, count in tag_counts.items() if 2 * count > len(rows)), default=None)
        numbered_count = sum(len(row) > 1 and row[0][:1].isdigit() for row in rows)
        form_column = 1 if tag_column != 1 and 2 * numbered_count > len(rows) else 0
        rows = [row for row in rows if len(row) > (tag_column or form_column)]
        is_bioes = tag_column is not None and any(row[tag_column][:2].upper() in ("E-", "S-") for row in rows)
        character_count = sum(_is_single_character(row[form_column]) for row in rows)
        is_character_level = character_count >= len(rows) - 1 and character_count > len(rows) / 2
        return cls(separator, form_column, tag_column, is_character_level, is_bioes)


def _is_single_character(form: str) -> bool:
    return len(form) <= 1 or bool(_DECOMPOSED_SYLLABLE.fullmatch(form))


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    layout = None
    for records in split_column_records(source, texts):
        if layout is None or layout.tag_column is None:
            layout = _Layout.detect(records)
        yield from create_chunks(source, [records], layout, _MAX_CHUNK_CHARACTERS)


def _parse_passage(record: Record, layout: _Layout) -> Passage:
    """Parse one record. One that has only comments gives an empty text."""
    separator, form_column, tag_column, is_character_level, is_bioes = layout
    lines = record.text.split("\n")
    forms: list[str] = []
    tags = []
    tag_slots = []
    comments = []
    for line_index, line in enumerate(lines):
        if line.startswith("-DOCSTART-"):
            continue
        cells = line.split(separator)
        if separator is None and is_character_level and line[0].isspace():
            cells.insert(0, " ")
        tag = cells[tag_column].strip() if tag_column and len(cells) > tag_column else ""
        if _TAG.fullmatch(tag):
            tag_start = line.rindex(tag) if separator is None else len("\t".join(cells[:tag_column])) + 1
            tag_slots.append((line_index, line[:tag_start], line[tag_start:].partition(tag)[2]))
        elif _COMMENT_START.match(line) or (tag_column and (line[0] == "#" or (can_have_title(record) and not forms))):
            comments.append(line)  # or the title of the file
            continue
        elif tag_column or len(cells) <= form_column:
            raise RecordError("missing-tag", f"a row with no BIO tag: {line[:40]!r}")
        else:
            tag_slots.append((line_index, line + "\t", ""))
        if form_column and cells[0] not in (str(len(forms)), str(len(forms) + 1)):
            raise RecordError("id-order", f"IDs out of order: expected {len(forms) + 1}, got {cells[0][:20]}")
        forms.append(cells[form_column].strip() or " ")
        tags.append(tag[:1].upper() + tag[1:])

    text = get_comment_value(comments, "text") or ""
    token_spans = find_token_offsets(forms, text)
    if token_spans is None:
        text, token_spans = _join_forms(forms, is_character_level)
    entities, malformed_entities = (
        validate_entities(text, (entity for entity in decoded if text[entity.start : entity.end].strip()))
        for decoded in _decode_tags(tags, token_spans, is_bioes)
    )
    heading = next(filter(None, map(_KLUE_HEADING.match, reversed(comments))), None)
    passage_id = heading[1].strip() if heading else get_comment_value(comments, "sent_id")
    return Passage(
        text,
        entities if tag_column else None,
        passage_id or record.id,
        source_rows=SourceRows(lines, tag_slots, token_spans, is_bioes),
        malformed_entities=tuple(malformed_entities),
    )


def _join_forms(forms: list[str], is_character_level: bool) -> tuple[str, list[tuple[int, int]]]:
    """Return the text that `forms` spell, and the span of each form in it."""
    segments: list[str] = []
    token_spans = []
    offset = 0
    for form in forms:
        if segments and not is_character_level and not _UNSPACED_SCRIPT.search(segments[-1][-1] + form[0]):
            segments.append(" ")
            offset += 1
        segments.append(form)
        token_spans.append((offset, offset + len(form)))
        offset += len(form)
    return "".join(segments), token_spans


def _decode_tags(
    tags: list[str], token_spans: list[tuple[int, int]], is_bioes: bool
) -> tuple[list[Entity], list[Entity]]:
    """Return the well-formed entities, and those that start with I or E or, in BIOES, have no end."""
    entities: list[Entity] = []
    malformed_entities: list[Entity] = []
    first = 0
    for last, (tag, next_tag) in enumerate(zip(tags, [*tags[1:], "O"], strict=False)):
        if tag[:1] in ("B", "I") and next_tag[0] in "IE" and next_tag[1:] == tag[1:]:
            continue
        if len(tag) > 1:
            entity = Entity(token_spans[first][0], token_spans[last][1], tag[2:])
            if tags[first][0] in "BS" and (tag[0] in "ES" or not is_bioes):
                entities.append(entity)
            else:
                malformed_entities.append(entity)
        first = last + 1
    return entities, malformed_entities


def _parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    return parse_passages(chunk, partial(_parse_passage, layout=chunk.context))


def _build_character_rows(passage: Passage) -> SourceRows:
    text = _WHITE_SPACE.sub(" ", passage.text)
    heading = f"## {' '.join(passage.id.split())}\t_"
    tag_slots = [(line_index, f"{character}\t", "") for line_index, character in enumerate(text, 1)]
    return SourceRows([heading, *text], tag_slots, [(start, start + 1) for start in range(len(text))], is_bioes=False)


def _get_tag_prefix(is_first: bool, is_last: bool) -> str:
    if is_first:
        return "S" if is_last else "B"
    return "E" if is_last else "I"


def _format_passage(passage: Passage, source_rows: SourceRows | None) -> str:
    """Return `passage` in `source_rows` with new tags or, if that is None, with one character per row."""
    source_lines, tag_slots, token_spans, is_bioes = source_rows or _build_character_rows(passage)
    lines = list(source_lines)
    entity_stack = passage.all_entities[::-1]
    for (line_index, prefix, suffix), (start, end) in zip(tag_slots, token_spans, strict=True):
        while entity_stack and entity_stack[-1].end <= start:
            entity_stack.pop()
        tag = "O"
        if entity_stack and (entity := entity_stack[-1]).start < end:
            tag = f"{_get_tag_prefix(entity.start >= start, is_bioes and entity.end <= end)}-{entity.type}"
        lines[line_index] = prefix + tag + suffix
    for line_index in reversed(range(tag_slots[0][0] if tag_slots else 0)):
        if heading := _KLUE_HEADING.match(lines[line_index]):
            lines[line_index] = f"##{heading[1]}\t{_WHITE_SPACE.sub(' ', str(passage))}"
            break
    return "\n".join(lines) + "\n\n"


class _BioWriter(Writer):
    """A writer that retains the rows and the malformed records of a column file."""

    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        passages = batch.add_passages().passages or ()
        records = [(passage.line, _format_passage(passage, passage.source_rows)) for passage in passages]
        rejects = batch.all_rejects
        text = join_records(records, rejects if batch.format in (_BIO, _KLUE_NER) else ())
        return EncodedChunk(text.encode(), _BIO, len(list_text_passages(batch)), tuple(rejects))


class _KlueNerWriter(Writer):
    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        records = [_format_passage(passage, None) for passage in list_text_passages(batch)]
        return EncodedChunk("".join(records).encode(), _KLUE_NER, len(records), tuple(batch.all_rejects))


_create_format = partial(Format, suffix=".tsv", split_records=_split_records, parse_chunk=_parse_chunk)
FORMATS = (
    _create_format(_BIO, signature=_score_sample, create_writer=lambda layer: _BioWriter()),
    _create_format(_KLUE_NER, create_writer=lambda layer: _KlueNerWriter()),  # it is detected as `bio`
)
