"""Detecting a source's format from the bulk of a sample, and diagnosing input that is in none."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from gumun.errors import GumunError, NotACorpusError, UsageError, check_choice
from gumun.formats.base import ReadOptions
from gumun.formats.delimited import detect_table
from gumun.formats.registry import (
    FORMAT_ENTRIES,
    PARQUET,
    PARQUET_MAGIC,
    PLAIN_TEXT,
    TABLE_FORMATS,
    list_input_formats,
    load_format,
)
from gumun.formats.table_detection import refine_json_format
from gumun.io.sources import Source

SAMPLE_CHARACTERS = 1 << 16
# A format is detected if its signature's score is above this.
MIN_SCORE = 0.5
# At this score or below, the sample is first tested for damage, and for being a table.
MAX_DOUBTFUL_SCORE = 0.75
_MAX_TABLE_SAMPLE_ROWS = 200
_PARQUET_START = PARQUET_MAGIC + b"\x15"  # a Thrift structure follows

# A complete line that is neither a comment nor the start of brackets, markup or JSON.
_LINE_OF_TEXT = re.compile(r"(?:\s*#.*\n)*+\s*(?![#;<{]|\[\s*[{\n])\S.*\n")
_CONTENT_LINE = re.compile(r"^[^\S\n]*[^#\s]", re.MULTILINE)
_MARKUP_TAG = re.compile(r"</[A-Za-z][\w:.-]*>|<br ?/?>", re.IGNORECASE)
_DOCUMENT_SIGNATURES = {
    "RTF": re.compile(r"\s*\{\\rtf"),
    "PDF": re.compile(r"%PDF-\d"),
    "HTML": re.compile(
        r"\s*(?:(?:<\?xml[^>]*>|<!--[^>]*>)\s*)*<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE
    ),
    "XML": re.compile(r"\s*<(?:\?xml|!DOCTYPE)\s"),
}
_JSON_LINE = re.compile(r'\s*\{\s*".*\}\s*')
_JSON_START = re.compile(r'[\s\[]*\{\s*"')


def _convert_to_tabs(sample: str, delimiter: str) -> str:
    rows = csv.reader(sample.split("\n"), delimiter=delimiter)
    return "\n".join("\t".join(cells).rstrip("\t") for cells in rows)


# Each cause of damage, with a function that reverts it in a sample.
_REPAIRS: dict[str, Callable[[str], str]] = {
    "its lines are indented; remove the indentation": lambda sample: re.sub(r"(?m)^[^\S\n]+", "", sample),
    "its cells are in quotation marks; save it without them": lambda sample: _convert_to_tabs(sample, "\t"),
    "its columns are separated by commas; save it with tabs": lambda sample: _convert_to_tabs(sample, ","),
    "its columns are separated by semicolons; save it with tabs": lambda sample: _convert_to_tabs(sample, ";"),
}


def _iterate_samples(source: Source) -> Iterator[tuple[str, bool]]:
    """Yield ever longer samples, each with whether it is the last. The text is put back into `source`."""
    texts = source.iterate_text(translates_newlines=False)
    start = ""
    for text in texts:
        start += text
        source.unread_text = chain([start], texts)
        sample = _normalize_sample(start)
        is_full = len(sample) > SAMPLE_CHARACTERS
        sample = sample[:SAMPLE_CHARACTERS]
        if is_full:
            last_line_end = sample.rfind("\n") + 1
            yield sample[:last_line_end] if last_line_end > SAMPLE_CHARACTERS // 2 else sample, True
            return
        if source.size is None and sample:  # a pipe's writer may be waiting for the output
            yield sample, False
    source.unread_text = iter([start])
    yield _normalize_sample(start), True


def _normalize_sample(text: str) -> str:
    """Return `text` with LF line endings and without its leading blank lines."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    content = text.lstrip()
    return text[text.rfind("\n", 0, len(text) - len(content)) + 1 :] if content else ""


def read_sample(source: Source) -> str:
    """Return the start of `source` without consuming it. It is empty only if the source is blank."""
    return next(_iterate_samples(source))[0]


def detect_format(source: Source, options: ReadOptions) -> str:
    """Return `options.format`, or else the format of `source`, without consuming the source.

    Raises:
        UsageError: `options.format` cannot be read for `options.layer`.
        NotACorpusError: The source is in no format that `options` allows. The message names the cause.
    """
    input_formats = list_input_formats(options.layer, options.accepts_text)
    if options.format:
        if options.format in list_input_formats(options.layer, True) and options.format not in input_formats:
            raise UsageError(f"`format={options.format!r}`: expected a corpus, not plain text")
        check_choice("format", options.format, input_formats)
        if options.format in ("jsonl", "modu"):
            return refine_json_format(options.format, read_sample(source), options) or options.format
        return options.format

    if source.unread_text is None and source.peek_bytes().startswith(_PARQUET_START):
        return PARQUET
    for sample, is_last in _iterate_samples(source):
        format, score = _find_best_format(sample, options)
        if is_last or score > MIN_SCORE or (options.accepts_text and _LINE_OF_TEXT.match(sample)):
            break
    json_format = refine_json_format(format if score > MIN_SCORE else None, sample, options)
    if json_format in TABLE_FORMATS:
        return json_format
    if options.text_field is not None and sample and not _describe_document(sample):
        return detect_table(source, sample, options) or "csv"
    if score <= MAX_DOUBTFUL_SCORE and (cause := _diagnose_damage(sample, options, score)):
        raise NotACorpusError(f"{source.name}: {cause}")
    if score > MIN_SCORE and format in input_formats:
        return format
    text_remedy = "; to read it as plain text, pass `format='text'`" if options.accepts_text else ""
    if score > MIN_SCORE:
        raise NotACorpusError(f"{source.name}: this is {format}, which has no {options.layer}{text_remedy}")
    description = _describe_document(sample)
    if not description and sample and (table_format := detect_table(source, sample, options)):
        if options.accepts_text:
            return table_format
        description = f"a {table_format.upper()} table"
    if description:
        raise NotACorpusError(f"{source.name}: not a known corpus format: this is {description}{text_remedy}")
    if not sample:
        return "conllu"
    if options.accepts_text:
        return PLAIN_TEXT
    if not _CONTENT_LINE.search(sample):
        raise NotACorpusError(f"{source.name}: found no sentences, only comments")
    raise NotACorpusError(
        f"{source.name}: not a known corpus format: expected brackets, JSON, or columns separated by tabs"
    )


def preview_format(source: Source, options: ReadOptions) -> str | None:
    """Return the format of a regular file, or None if it is unreadable, with no effect on `source`."""
    try:
        return detect_format(replace(source, unread_text=None), options)
    except GumunError:
        return None


def _find_best_format(sample: str, options: ReadOptions) -> tuple[str, float]:
    best_format = PLAIN_TEXT
    best_score = 0.0
    for name in FORMAT_ENTRIES:
        if name in TABLE_FORMATS:  # they have no signature, and Parquet needs an optional package
            continue
        signature = load_format(name).signature
        if signature and (score := signature(sample, options)) > best_score:
            best_format = name
            best_score = score
        if best_score == 1:
            break
    return best_format, best_score


def _diagnose_damage(sample: str, options: ReadOptions, score: float) -> str | None:
    """Return a message if reverting a common kind of damage turns `sample` into a corpus."""
    sample = "\n".join(sample.split("\n", _MAX_TABLE_SAMPLE_ROWS)[:_MAX_TABLE_SAMPLE_ROWS])
    if sample.count("\n") < 2:
        return None
    for cause, repair in _REPAIRS.items():
        repaired_sample = repair(sample)
        if repaired_sample != sample and "\t" in repaired_sample:
            format, repaired_score = _find_best_format(repaired_sample, options)
            if repaired_score > MAX_DOUBTFUL_SCORE and repaired_score > score:
                return f"this looks like {format}, but {cause}"
    return None


def _describe_document(sample: str) -> str | None:
    for name, pattern in _DOCUMENT_SIGNATURES.items():
        if pattern.match(sample):
            return f"{name} markup"
    lines = [line for line in sample.split("\n") if line.strip()]
    if _JSON_START.match(sample):
        is_json_lines = sum(bool(_JSON_LINE.fullmatch(line)) for line in lines) > MIN_SCORE * len(lines)
        return (
            "JSONL with unknown fields"
            if is_json_lines
            else "JSON with an unknown schema (a table has one object a line)"
        )
    if sample.lstrip().startswith("<") and sum(bool(_MARKUP_TAG.search(line)) for line in lines) > len(lines) / 3:
        return "HTML or XML markup"
    return None
