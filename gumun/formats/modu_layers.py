"""Joining the layers of the Modu corpus, which are distributed as separate files that share sentence ids."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, groupby
from typing import Any

import msgspec

from gumun.document.layers import Layer
from gumun.errors import GumunError, NotACorpusError, Reject
from gumun.formats.base import RawChunk, ReadOptions, Record
from gumun.formats.json_records import RECORDS_PER_CHUNK, is_raw_text
from gumun.io.sources import Source

#: The keys of each annotation layer. Releases differ in how they spell some of them.
_MORPHEME_KEYS = ("morpheme", "MP")
_JOINED_KEYS = (("form",), ("word",), _MORPHEME_KEYS, ("DP",), ("NE", "ne"), ("SRL",))
#: For each layer that is read, the keys that make a file primary, in order of precedence.
_PRIMARY_KEYS = {Layer.TREES: (("DP",), _MORPHEME_KEYS), Layer.FRAMES: (("SRL",), ("DP",), _MORPHEME_KEYS)}
_SCHEMA = """
    CREATE TABLE sentences (id BLOB, source INT, text TEXT, line INT, default_id TEXT, comments TEXT);
    CREATE INDEX sentences_by_id ON sentences (id);
    CREATE TABLE consumed (row INTEGER PRIMARY KEY);
"""

type _SplitRecords = Callable[[Source, Iterable[str], ReadOptions], Iterator[RawChunk]]


class _SentenceId(msgspec.Struct):
    id: msgspec.Raw = msgspec.Raw(b"")


class LayerJoiner:
    """A join of Modu files. The primary files are streamed, and the secondary ones wait in a temporary database.

    Attributes:
        consumed_sources: The secondary files, which lack the highest layer that any of `sources` has.
    """

    def __init__(self, sources: Sequence[Source], options: ReadOptions, split_records: _SplitRecords) -> None:
        """Load the secondary files among `sources`, which are Modu files that can be read more than once."""
        ranks = {source: _rank_source(source, options, split_records) for source in sources}
        ranked_sources = sorted((source for source in ranks if ranks[source] >= 0), key=lambda source: -ranks[source])
        self.consumed_sources = [source for source in ranked_sources if ranks[source] < max(ranks.values())]
        self._contributing_indices: set[int] = set()
        self._database = sqlite3.connect("", check_same_thread=False)  # "" is a temporary file
        self._database.executescript(_SCHEMA)
        for source_index, source in enumerate(self.consumed_sources):
            for chunk in split_records(source, source.iterate_text(), options):
                rows = [
                    (_get_id(record), source_index, record.text, record.line, record.id, "\n".join(record.comments))
                    for record in chunk.records
                ]
                self._database.executemany("INSERT INTO sentences VALUES (?, ?, ?, ?, ?, ?)", rows)

    def join_chunk(self, chunk: RawChunk) -> RawChunk:
        """Return a chunk of a primary file with the layers that its sentences lack."""
        if not self.consumed_sources or is_raw_text(chunk):
            return chunk
        return chunk._replace(records=list(map(self._join_record, chunk.records)))

    def _join_record(self, record: Record) -> Record:
        query = "SELECT rowid, source, text FROM sentences WHERE id = ?"
        rows = self._database.execute(query, [_get_id(record)]).fetchall()
        if not rows or not (fields := _decode_fields(record.text)):
            return record
        for row_id, source_index, text in rows:
            other_fields = _decode_fields(text)
            if _has_different_text(fields, other_fields):
                continue
            self._database.execute("INSERT OR IGNORE INTO consumed VALUES (?)", [row_id])
            for keys in _JOINED_KEYS:
                if _has_layer(other_fields, keys) and not _has_layer(fields, keys):
                    fields.update((key, other_fields[key]) for key in keys if key in other_fields)
                    self._contributing_indices.add(source_index)
        return record._replace(text=msgspec.json.encode(fields).decode())

    def _iterate_unjoined_records(self) -> Iterator[tuple[int, Record]]:
        rows = self._database.execute("SELECT rowid, source, text, line, default_id, comments FROM sentences")
        for row_id, source_index, text, line, default_id, comments in rows:
            if self._database.execute("INSERT OR IGNORE INTO consumed VALUES (?)", [row_id]).rowcount:
                self._contributing_indices.add(source_index)
                yield source_index, self._join_record(Record(text, line, default_id, tuple(comments.splitlines())))

    def finish(self) -> Iterator[RawChunk]:
        """Yield the sentences that no primary file has. Call this after the last `join_chunk`.

        Raises:
            GumunError: A secondary file adds nothing. For a file that was found in a directory, this is a reject.
        """
        for source_index, pairs in groupby(self._iterate_unjoined_records(), lambda pair: pair[0]):
            source = self.consumed_sources[source_index]
            for records in batched((record for _, record in pairs), RECORDS_PER_CHUNK):
                yield RawChunk("modu", source.name, source.label, records=records)
        self._database.close()
        for source_index, source in enumerate(self.consumed_sources):
            if source_index not in self._contributing_indices:
                reason = "this layer file adds nothing to the others; expected the key morpheme, MP, DP, NE or SRL"
                if not source.is_in_directory:
                    raise GumunError(f"{source.name}: {reason}")
                reject = Reject(source.name, 1, reason, "", "unused-layer")
                yield RawChunk("", source.name, rejects=(reject,))


def _rank_source(source: Source, options: ReadOptions, split_records: _SplitRecords) -> int:
    """Return the precedence of the highest layer in the first chunk of `source`, or -1 if it cannot be joined."""
    if options.layer not in _PRIMARY_KEYS:
        return -1
    preview = replace(source, unread_text=None)
    try:
        chunk = next(split_records(preview, preview.iterate_text(), options))
    except NotACorpusError:  # the reader reports it
        return -1
    if is_raw_text(chunk):
        return -1
    sentences = [_decode_fields(record.text) for record in chunk.records]
    primary_keys = _PRIMARY_KEYS[options.layer]
    for index, keys in enumerate(primary_keys):
        if any(_has_layer(fields, keys) for fields in sentences):
            return len(primary_keys) - index
    return 0


def _decode_fields(text: str) -> dict[str, Any]:
    fields = msgspec.json.decode(text)
    return fields if isinstance(fields, dict) else {}


def _get_id(record: Record) -> bytes:
    raw_id = bytes(msgspec.json.decode(record.text, type=_SentenceId).id) if record.text.startswith("{") else b""
    return raw_id or record.id.encode()


def _has_layer(fields: dict[str, Any], keys: Sequence[str]) -> bool:
    return any(map(fields.get, keys))


def _has_different_text(fields: dict[str, Any], other_fields: dict[str, Any]) -> bool:
    text = fields.get("form")
    other_text = other_fields.get("form")
    return bool(text and other_text) and str(text).split() != str(other_text).split()
