"""Recognizing the JSON formats that hold one document a row, and telling them from corpora."""

import re
from contextlib import suppress

from gumun.document.layers import Layer
from gumun.errors import RecordError
from gumun.formats.base import ReadOptions
from gumun.formats.json_records import detect_layout
from gumun.formats.registry import DOCUMENTS, MODU_TEXT
from gumun.formats.table_rows import decode_row

_SENTENCES_FIELD = re.compile(r'"sentences"\s*:\s*\[\s*(?:\]|\{\s*"start")')
_OBJECT_START = re.compile(r'\s*\{\s*"')
_KEY = re.compile(r'"(\w+)"\s*:')
_MAX_SAMPLE_LINES = 100


def _list_first_keys(line: str) -> set[str]:
    """Return the keys of the object on `line`. If the sample ends inside it, nested keys are included."""
    with suppress(RecordError):
        return set(decode_row(line))
    return set(_KEY.findall(line))


def refine_json_format(format: str | None, sample: str, options: ReadOptions) -> str | None:
    """Return the format of documents that `sample` is in, or else `format`, which is that of a corpus or None."""
    annotates_text = options.accepts_text and not options.is_annotated
    if format == "modu":
        layout = detect_layout(sample)
        if annotates_text and layout and layout.is_raw_text:
            return MODU_TEXT
    if format not in ("jsonl", None) and options.text_field is None:
        return format
    *complete_lines, last_line = sample.split("\n", _MAX_SAMPLE_LINES)
    lines = [line.strip() for line in complete_lines if line.strip()] or [last_line.strip()]
    objects = [line for line in lines if _OBJECT_START.match(line) and (line.endswith("}") or not complete_lines)]
    if not objects or 2 * len(objects) < len(lines):
        return format
    keys = _list_first_keys(objects[0])
    if options.text_field is not None or ("sentences" in keys and _SENTENCES_FIELD.search(objects[0])):
        return DOCUMENTS
    if "words" in keys and format:
        return format
    if options.layer == Layer.ENTITIES and "entities" in keys:
        return format if format and "text" in keys else DOCUMENTS
    is_row = objects[0].endswith("}") or "text" in keys  # otherwise it is one long JSON value
    return DOCUMENTS if annotates_text and is_row else format
