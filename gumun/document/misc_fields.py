"""Offsets and entities in the MISC column, so that CoNLL-U holds them beside the trees.

`TokenRange=4:7` is a word's range in its text. `NE=B-PS` begins an entity, and `NE=I-PS` continues one. If the entity
covers only a part of the form, that part's range follows: 서울·부산은 has `NE=B-LC:0:2,B-LC:3:5`. A sentence without
entities has `NE=O` on its first word, which shows that it was tagged.
"""

import re
from collections import defaultdict
from dataclasses import replace
from urllib.parse import unquote

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.strings import StringArray
from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity, validate_entities
from gumun.document.offsets import compute_word_offsets
from gumun.document.sentence import EMPTY
from gumun.document.word_table import Column, WordTable
from gumun.errors import RecordError, Reject

_ENTITY_KEY = "NE="
_OUTSIDE = "O"
_RANGE_KEY = "TokenRange="
_ENTITY_PART = re.compile(r"([BI])-([^:]+)(?::(\d{1,9}):(\d{1,9}))?", re.ASCII)
_TYPE_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%|,:="}


def _append_field(cell: str, field: str) -> str:
    return field if cell in (EMPTY, "") else f"{cell}|{field}"


def add_token_ranges(batch: DocumentBatch) -> DocumentBatch:
    """Return `batch` with `TokenRange` for each word that has none. A passage's ranges start at its `offset`."""
    batch = batch.add_passages()
    words = batch.get_words()
    passage_indices, starts, ends = compute_word_offsets(batch)
    shifts = np.array([passage.offset for passage in batch.passages or ()], np.int64)[passage_indices]
    cells = zip(
        words.get_column(Column.MISC).tolist(), (starts + shifts).tolist(), (ends + shifts).tolist(), strict=True
    )
    misc = [
        cell if _RANGE_KEY in cell else _append_field(cell, f"{_RANGE_KEY}{start}:{end}") for cell, start, end in cells
    ]
    return replace(
        batch, words=words.replace_columns({Column.MISC: StringArray.from_strings(misc)}), has_token_ranges=True
    )


def _find_entity_fields(words: WordTable) -> dict[int, str]:
    """Return the value of `NE` by word index."""
    misc = words.get_column(Column.MISC)
    candidates = np.flatnonzero(misc.lengths > len(_ENTITY_KEY))
    if _ENTITY_KEY.encode() not in misc[candidates].join_lines():
        return {}
    values = (f"|{cell}".partition(f"|{_ENTITY_KEY}")[2].partition("|")[0] for cell in misc[candidates].tolist())
    return {index: value for index, value in zip(candidates.tolist(), values, strict=True) if value}


def has_entity_fields(words: WordTable) -> bool:
    return bool(_find_entity_fields(words))


def write_entities_to_misc(batch: DocumentBatch) -> DocumentBatch:
    """Return `batch`, which has passages and words, with its passages' entities in place of any `NE` fields."""
    words = batch.get_words()
    passages = batch.passages or ()
    passage_indices, starts, ends = compute_word_offsets(batch)
    text_starts = compute_offsets(compute_lengths([passage.text for passage in passages]))
    starts = starts + text_starts[passage_indices]
    ends = ends + text_starts[passage_indices]
    entities = [
        (shift + start, shift + end, entity_type.translate(_TYPE_ESCAPES))
        for passage, shift in zip(passages, text_starts.tolist(), strict=False)
        for start, end, entity_type in passage.entities or ()
    ]
    first_words = np.searchsorted(ends, [start for start, _, _ in entities], side="right").tolist()
    word_stops = np.searchsorted(starts, [end for _, end, _ in entities]).tolist()
    word_starts = starts.tolist()
    word_ends = ends.tolist()
    parts_by_word: dict[int, list[str]] = defaultdict(list, {index: [] for index in _find_entity_fields(words)})
    for (start, end, entity_type), first_word, word_stop in zip(entities, first_words, word_stops, strict=True):
        for index in range(first_word, word_stop):
            part = f"{'B' if index == first_word else 'I'}-{entity_type}"
            word_start = word_starts[index]
            if start > word_start or end < word_ends[index]:
                part += f":{max(start - word_start, 0)}:{min(end, word_ends[index]) - word_start}"
            parts_by_word[index].append(part)
    tagged_words = [index for index, parts in parts_by_word.items() if parts]
    is_outside = words.sentence_lengths > 0
    is_outside[np.searchsorted(words.word_offsets, tagged_words, side="right") - 1] = False
    for index in words.word_offsets[:-1][is_outside].tolist():
        parts_by_word[index].append(_OUTSIDE)

    misc = words.get_column(Column.MISC)
    indices = np.array(list(parts_by_word), np.int64)
    cells = []
    for cell, parts in zip(misc[indices].tolist(), parts_by_word.values(), strict=True):
        if _ENTITY_KEY in cell:
            cell = "|".join(field for field in cell.split("|") if not field.startswith(_ENTITY_KEY)) or EMPTY
        cells.append(_append_field(cell, _ENTITY_KEY + ",".join(parts)) if parts else cell)
    return replace(
        batch, words=words.replace_columns({Column.MISC: misc.replace_at(indices, StringArray.from_strings(cells))})
    )


def read_entities_from_misc(batch: DocumentBatch) -> DocumentBatch:
    """Return `batch` with passages, which have the entities of any `NE` fields. Invalid fields are rejects."""
    batch = batch.add_passages()
    words = batch.get_words()
    fields = _find_entity_fields(words)
    if not fields:
        return batch
    passages = [replace(passage, entities=[]) for passage in batch.passages or ()]
    passage_indices, starts, ends = (array.tolist() for array in compute_word_offsets(batch))
    parts_by_passage: dict[int, list[tuple[str, int, int]]] = defaultdict(list)
    for index, value in fields.items():
        parts_by_passage[passage_indices[index]] += [(part, starts[index], ends[index]) for part in value.split(",")]
    rejects = list(batch.rejects)
    for passage_index, parts in parts_by_passage.items():
        passage = passages[passage_index]
        try:
            passage.entities = validate_entities(passage.text, _join_entity_parts(passage.text, parts))
        except RecordError as error:
            rejects.append(Reject(batch.path, passage.line, error.message, passage.text, error.code))
    return replace(batch, passages=passages, rejects=tuple(rejects))


def _join_entity_parts(text: str, parts: list[tuple[str, int, int]]) -> list[Entity]:
    """Return the entities of `parts`, each of which comes with the range of its word in `text`."""
    entities: list[Entity] = []
    for part, start, end in parts:
        if part == _OUTSIDE:
            continue
        match = _ENTITY_PART.fullmatch(part)
        if not match or int(match[4] or 0) > end - start:
            raise RecordError("entity-field", f"expected B-TYPE or I-TYPE[:START:END] within the form, got NE={part}")
        entity = Entity(start, end, unquote(match[2]))
        if match[3]:
            entity = entity._replace(start=start + int(match[3]), end=start + int(match[4]))
        is_adjacent = entities and not text[entities[-1].end : entity.start].strip()
        if match[1] == "I" and is_adjacent and entities[-1].type == entity.type:
            entity = entity._replace(start=entities.pop().start)
        entities.append(entity)
    return entities
