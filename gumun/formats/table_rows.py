"""What the formats of tables share: choosing the text field, and turning a row into a passage."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Passage
from gumun.errors import NotACorpusError, RecordError, Reject
from gumun.formats.base import RawChunk, ReadOptions, Record, parse_records
from gumun.formats.json_records import MAX_JSON_DEPTH, check_depth

MAX_SAMPLE_ROWS = 200
_MAX_LISTED_FIELDS = 30
# Hangul, or two words. Ids, dates and numbers have neither.
_RUNNING_TEXT = re.compile(r"[가-힣\u1100-\u11ff]|[^\W\d_]{2}\S*\s+[^\W\d_]{2}")
_SURROGATE = re.compile("[\ud800-\udfff]")


class TableFields(NamedTuple):
    """The names of the field that is analyzed and of the field that identifies a row, if there is one."""

    text: str
    id: str | None


def find_field(names: Iterable[str], expected_name: str) -> str | None:
    """Return `expected_name` if it is among `names`, or else the name that differs only in case and padding."""
    matches = [name for name in names if name.strip().casefold() == expected_name.strip().casefold()]
    return expected_name if expected_name in matches else next(iter(matches), None)


def choose_fields(
    path: str, names: Collection[str], rows: Sequence[Mapping[str, Any]], options: ReadOptions
) -> TableFields:
    """Choose among a table's field `names`. The text is `options.text_field`, or `text`, or the only text in `rows`.

    Raises:
        NotACorpusError: A requested field does not exist, or the text field is ambiguous. The message lists the fields.
    """
    listing = ", ".join(map(repr, list(names)[:_MAX_LISTED_FIELDS]))
    for parameter, name in (("text_field", options.text_field), ("id_field", options.id_field)):
        if name is not None and find_field(names, name) is None:
            raise NotACorpusError(f"{path}: `{parameter}` is {name!r}, but the table's fields are {listing}")
    text_field = find_field(names, options.text_field or "text")
    if text_field is None:
        candidates = [name for name in names if name != options.id_field and _has_running_text(rows, name)]
        if len(candidates) != 1:
            problem = "several fields have text" if candidates else "no field has text"
            raise NotACorpusError(f"{path}: {problem}; pass `text_field` with one of {listing}")
        [text_field] = candidates
    return TableFields(text_field, find_field(names, options.id_field or "id"))


def _has_running_text(rows: Sequence[Mapping[str, Any]], name: str) -> bool:
    return any(isinstance(value := row.get(name), str) and _RUNNING_TEXT.search(value) for row in rows)


def create_passage(row: dict[str, Any], fields: TableFields, line: int, default_id: str) -> Passage:
    """Return the document of `row`. It is empty unless the text is a string."""
    text = row.get(fields.text)
    row_id = None if fields.id is None else row.get(fields.id)
    passage_id = default_id if row_id is None else " ".join(str(row_id).split()) or default_id
    return Passage(text if isinstance(text, str) else "", None, passage_id, line, extra_fields=row)


def replace_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each surrogate, such as half of a truncated emoji, so that offsets stay valid."""
    return _SURROGATE.sub("\ufffd", text)


def decode_row(text: str) -> dict[str, Any]:
    """Decode a JSON object, or raise `RecordError`. Only the slower `json` accepts NaN and unpaired surrogates."""
    if len(text) > MAX_JSON_DEPTH:
        check_depth(text)
    try:
        row = json.loads(text) if "NaN" in text or "Infinity" in text or "\\u" in text else msgspec.json.decode(text)
    except (ValueError, msgspec.DecodeError) as error:
        raise RecordError("json-schema", f"not valid JSON: {error}") from None
    if not isinstance(row, dict):
        raise RecordError("json-schema", f"expected a JSON object, got {text.strip()[:20]!r}")
    return row


def decode_valid_rows(records: Sequence[Record]) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects among the first `MAX_SAMPLE_ROWS` of `records`."""
    for record in records[:MAX_SAMPLE_ROWS]:
        with suppress(RecordError):
            yield decode_row(record.text)


def _parse_row(record: Record, fields: TableFields) -> Passage:
    passage = create_passage(decode_row(record.text), fields, record.line, record.id)
    passage.source_json = record.text.strip()
    if "\\u" in record.text:
        passage.text = replace_surrogates(passage.text)
        passage.id = replace_surrogates(passage.id)
    return passage


def parse_rows(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    """Parse a chunk whose records are JSON objects, and whose `context` is `TableFields`."""
    fields: TableFields = chunk.context
    passages, _, rejects = parse_records(chunk, partial(_parse_row, fields=fields))
    for passage in passages:
        value = None if passage.text or not passage.extra_fields else passage.extra_fields.get(fields.text)
        is_missing = value in (None, "") or value != value  # NaN is unequal to itself
        if not is_missing:
            reason = f"expected a string in the field {fields.text!r}, got {type(value).__name__}"
            rejects.append(Reject(chunk.path, passage.line, reason, passage.source_json, "text-type"))
    return DocumentBatch(chunk.path, chunk.format, passages, rejects=tuple(rejects), sentence_id_prefix=chunk.label)
