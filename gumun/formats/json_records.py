"""What the JSON formats share: locating and streaming the sentences of a large file, and decoding one of them."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from gumun.document.sentence import EMPTY, Word
from gumun.errors import GumunError, NotACorpusError, RecordError
from gumun.formats.base import RawChunk, Record
from gumun.io.chunking import split_at_record_boundaries
from gumun.io.sources import Source
from gumun.korean.jamo import normalize_jamo
from gumun.korean.tagsets import derive_tag_columns

MAX_JSON_DEPTH = 100
RECORDS_PER_CHUNK = 1000
_SAMPLE_CHARACTERS = 1 << 16
_DEPTH_MESSAGE = f"the JSON is nested over {MAX_JSON_DEPTH} levels deep"
_JSON_START = re.compile(r"\s*[\[{]")
_RECORD_PATH = re.compile(r"(?:.*\.)?(sentence|paragraph|utterance)\.item")
_EMPTY_CORPUS_PATH = re.compile(r"document|(?:item\.)?(?:return_object\.)?sentence")
_SENTENCE_KEYS = frozenset({"word", "morp"})  # these identify a sentence in a top-level list
_SENTENCE_LIST = re.compile(r'"sentence"\s*:')
_ID_FIELD = re.compile(r'"id"\s*:\s*"([^"\\\s]+)"')
_CELL_SEPARATOR = re.compile(r"[\t\n\r]")
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))


class JsonLayout(NamedTuple):
    """Where a JSON corpus keeps its records.

    Attributes:
        path: The ijson prefix of the records, such as `document.item.sentence.item`.
        keys: The keys of the first record.
    """

    path: str
    keys: frozenset[str] = frozenset()

    @property
    def is_modu(self) -> bool:
        """Whether the schema is Modu's rather than ETRI's."""
        return "document" in self.path.split(".") or "form" in self.keys or self.is_raw_text

    @property
    def is_raw_text(self) -> bool:
        """Whether the records are paragraphs or utterances, which have no words."""
        return self.path.endswith(("paragraph.item", "utterance.item")) and "word" not in self.keys


DEFAULT_MODU_LAYOUT = JsonLayout("document.item.sentence.item")


@lru_cache(maxsize=1)  # both Modu's and ETRI's signature ask
def detect_layout(sample: str) -> JsonLayout | None:
    """Return the layout of the JSON corpus that starts with `sample`, or None if it is not one."""
    if not _JSON_START.match(sample):
        return None
    import ijson

    layout = None
    keys_by_path: dict[str, set[str]] = {}
    stream = io.BytesIO(sample.encode(errors="replace"))
    with suppress(ijson.JSONError, UnicodeError):  # a sample usually ends inside a value
        for path, event, value in ijson.parse(stream, buf_size=64):
            if path.count(".") > MAX_JSON_DEPTH:
                return DEFAULT_MODU_LAYOUT  # its reader reports the depth
            if event == "map_key":
                keys_by_path.setdefault(path, set()).add(value)
            elif event == "start_array" and layout is None and _EMPTY_CORPUS_PATH.fullmatch(path):
                layout = DEFAULT_MODU_LAYOUT if path == "document" else JsonLayout(f"{path}.item")
            elif event == "end_map" and (path == "item" or path.endswith("sentence.item")):
                break
    candidates = [
        JsonLayout(path, frozenset(keys))
        for path, keys in keys_by_path.items()
        if _RECORD_PATH.fullmatch(path) or (path == "item" and keys & _SENTENCE_KEYS)
    ]
    return min(candidates, key=lambda candidate: candidate.is_raw_text, default=layout)


class _DepthCounter:
    """The nesting depth of JSON text that arrives in segments."""

    def __init__(self) -> None:
        self._depth = 0
        self._quote_count = 0

    def exceeds_limit(self, text: str) -> bool:
        """Consume the next segment, and return whether the depth exceeds `MAX_JSON_DEPTH` within it."""
        unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
        characters = np.frombuffer(unescaped.translate(None, _NON_STRUCTURAL_BYTES).replace(b'""', b""), np.uint8)
        is_quote = characters == ord('"')
        is_in_string = (self._quote_count + np.cumsum(is_quote)) % 2 == 1
        brackets = characters[~is_quote & ~is_in_string]
        steps = np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1)
        max_depth = self._depth + int(np.cumsum(steps).max(initial=0))
        self._depth += int(steps.sum())
        self._quote_count += int(is_quote.sum())
        return max_depth > MAX_JSON_DEPTH


def check_depth(text: str) -> None:
    """Raise `RecordError` if the JSON value `text` is nested deeper than `MAX_JSON_DEPTH`."""
    if text.count("[") + text.count("{") > MAX_JSON_DEPTH and _DepthCounter().exceeds_limit(text):
        raise RecordError("json-depth", _DEPTH_MESSAGE)


class _LineTrackingReader:
    """A binary file for ijson, which reports no positions. Each read goes from one `anchor_key` to the next.

    Attributes:
        line: The line on which the last read started.
        document_id: The id, or "", of a document that has started and has yielded no record yet; otherwise None.
    """

    def __init__(self, name: str, texts: Iterable[str], anchor_key: str) -> None:
        anchor = rf'"{anchor_key}"\s*:'
        last_boundary = re.compile(rf".+(?={anchor})|.{{1000000,}}[,}}]", re.DOTALL)
        self._name = name
        self._anchor = re.compile(anchor)
        self._texts = split_at_record_boundaries(name, self._check_depth(texts), last_boundary)
        self._segment = ""
        self.pending_segments: deque[str] = deque()
        self.line = 1
        self.document_id: str | None = None

    def _check_depth(self, texts: Iterable[str]) -> Iterator[str]:
        # The memory that ijson needs is quadratic in the depth.
        depth_counter = _DepthCounter()
        escape = ""
        for text in texts:
            segment = escape + text
            unescaped = segment.rstrip("\\")  # a backslash applies to the start of the next text
            escape = segment[len(unescaped) :]
            if depth_counter.exceeds_limit(unescaped):
                raise GumunError(f"{self._name}:{self.line}: {_DEPTH_MESSAGE}")
            yield text

    def read(self, size: int) -> bytes:
        if not size:
            return b""
        if '"sentence"' in self._segment and (match := _SENTENCE_LIST.search(self._segment)):
            ids = _ID_FIELD.findall(self._segment, 0, match.start())
            self.document_id = ids[-1] if ids else ""
        if not self.pending_segments:
            _, text = next(self._texts, (0, ""))
            boundaries = [0, *(match.start() for match in self._anchor.finditer(text, 1)), len(text)]
            self.pending_segments.extend(text[start:end] for start, end in pairwise(boundaries))
        if self.pending_segments[0]:
            self.line += self._segment.count("\n")
        self._segment = self.pending_segments.popleft()
        return self._segment.encode()


def peek_layout(texts: Iterable[str], default: JsonLayout) -> tuple[JsonLayout, Iterator[str]]:
    """Return the layout of a JSON corpus, and all of its text."""
    texts = iter(texts)
    start = ""
    for text in texts:
        start += text
        layout = detect_layout(start[:_SAMPLE_CHARACTERS])
        if len(start) >= _SAMPLE_CHARACTERS or (layout and "word" in layout.keys):
            break
    return detect_layout(start[:_SAMPLE_CHARACTERS]) or default, chain([start], texts)


def split_json_records(source: Source, texts: Iterable[str], format: str, layout: JsonLayout) -> Iterator[RawChunk]:
    """Stream the objects at `layout.path`. The line of a sentence is that of its `"word"` key.

    Raises:
        GumunError: The JSON is invalid, is nested too deeply, or has no records.
    """
    import ijson

    reader = _LineTrackingReader(source.name, texts, "form" if layout.is_raw_text else "word")
    records = []
    record_count = 0
    try:
        for item in ijson.items(reader, layout.path, use_float=True, multiple_values=True):
            record_count += 1
            comments = () if reader.document_id is None else (_format_newdoc_comment(reader.document_id, item),)
            reader.document_id = None
            text = msgspec.json.encode(item).decode()
            records.append(Record(text, reader.line, f"{source.label}-{record_count}", comments))
            if not reader.pending_segments or len(records) == RECORDS_PER_CHUNK:
                yield RawChunk(format, source.name, source.label, records=records, context=layout.is_raw_text)
                records = []
    except (ijson.JSONError, UnicodeError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise GumunError(
            f"{source.name}:{reader.line}: not valid JSON after this line ({cause.splitlines()[0]})"
        ) from None
    if records:
        yield RawChunk(format, source.name, source.label, records=records, context=layout.is_raw_text)
    if not record_count:
        raise NotACorpusError(f"{source.name}: no sentences at {layout.path.replace('.item', '[]')}; check `format`")


def is_raw_text(chunk: RawChunk) -> bool:
    """Return whether the records of a chunk from `split_json_records` are paragraphs or utterances."""
    return bool(chunk.context)


def _format_newdoc_comment(document_id: str, sentence: Any) -> str:
    is_verified = document_id and isinstance(sentence, dict) and str(sentence.get("id")).startswith(document_id)
    return f"# newdoc id = {document_id}" if is_verified else "# newdoc"


def decode_record[T](text: str, schema: type[T]) -> T:
    """Decode `text` as `schema`, or raise `RecordError`."""
    try:
        return msgspec.json.decode(text, type=schema, strict=False)
    except msgspec.DecodeError as error:
        raise RecordError("json-schema", f"the JSON does not fit the format: {str(error).replace('$.', '')}") from None


def build_word(form: str, morphemes: Sequence[tuple[str, str]], head: int | None, label: str | None) -> Word:
    """Return a word whose LEMMA, UPOS and XPOS come from `morphemes`, which are pairs of a form and a tag."""
    deprel = (label or "").strip() or EMPTY
    if not morphemes:
        return Word(form, head=head, deprel=deprel)
    forms, tags = zip(*morphemes, strict=True)
    upos, xpos = derive_tag_columns("+".join(tags))
    return Word(form, normalize_jamo("+".join(forms)) or EMPTY, upos, xpos, EMPTY, head, deprel)


def check_words(words: Sequence[Word]) -> None:
    """Raise `RecordError` unless CoNLL-U can represent `words`."""
    if not words:
        raise RecordError("no-words", "a sentence with no words")
    cells = [
        f"{form}{lemma}{upos}{xpos}{feats}{deprel}{deps}{misc}"
        for form, lemma, upos, xpos, feats, _, deprel, deps, misc in words
    ]
    if _CELL_SEPARATOR.search("".join(cells)):
        raise RecordError("invalid-cell", "a tab or line break inside a word's form, tag or label")
    if not all(word.form for word in words):
        raise RecordError("empty-form", "a word with no form")


def format_sense(lemma: str, sense_number: int | str | None) -> str:
    """Return a predicate's sense as PropBank writes it, such as `읽.01`."""
    return lemma if sense_number is None else f"{lemma}.{sense_number:0>2}"
