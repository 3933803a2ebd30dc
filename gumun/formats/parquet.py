"""Parquet tables. Each row is a document. The output has the input's columns, and the analysis as nested columns."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from gumun.document.batch import DocumentBatch
from gumun.document.document import CONFIDENCE_KEYS
from gumun.errors import GumunError, NotACorpusError
from gumun.formats.base import MAX_TEXT_CHUNK_CHARACTERS, EncodedChunk, Format, RawChunk, ReadOptions, Writer
from gumun.formats.document_json import encode_documents, has_confidence, list_added_fields
from gumun.formats.documents import get_row, prepare_documents, read_analysis
from gumun.formats.registry import PARQUET, PARQUET_MAGIC
from gumun.formats.table_rows import MAX_SAMPLE_ROWS, TableFields, choose_fields, create_passage
from gumun.io.sources import Source

try:
    import pyarrow as pa
    from pyarrow import json as arrow_json
    from pyarrow import parquet
except ImportError:
    raise GumunError("Parquet needs pyarrow: pip install 'gumun[parquet]'") from None

_READ_BATCH_ROWS = 2000
_READ_BUFFER_BYTES = 1 << 20
_ROW_GROUP_BYTES = 1 << 25
_MAX_CHUNK_BYTES = 3 * MAX_TEXT_CHUNK_CHARACTERS  # a Hangul syllable has three bytes
_SIZE_BYTES = 8


class _Context(NamedTuple):
    fields: TableFields
    path: str  # chunks with different contexts are never concatenated, which would damage their data


def _serialize(table: Any, compression: str | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write(table)
    return sink.getvalue().to_pybytes()


def _open_seekable(source: Source, exit_stack: ExitStack) -> IO[bytes]:
    """Return the file itself, or a temporary copy if it is compressed or a pipe. Parquet's index is at its end."""
    chunks = source.iterate_bytes()
    if source.is_file:
        file = exit_stack.enter_context(Path(source.path).open("rb"))  # noqa: SIM115
        if file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC:
            return file
    copy = exit_stack.enter_context(TemporaryFile())  # noqa: SIM115
    copy.writelines(chunks)
    return copy


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    with ExitStack() as exit_stack:
        stream = _open_seekable(source, exit_stack)
        try:
            file = parquet.ParquetFile(stream, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False)
            yield from _split_rows(source, file, options)
        except (pa.ArrowException, OSError) as error:
            raise GumunError(f"{source.name}: not a valid Parquet file ({error})") from None


def _split_rows(source: Source, file: Any, options: ReadOptions) -> Iterator[RawChunk]:
    """Yield rows in Arrow's stream format. A row's line number is its position, counted from 1."""
    context = None
    row_count = 0
    for rows in file.iter_batches(_READ_BATCH_ROWS, use_threads=False):
        context = context or _Context(_choose_fields(source.name, rows, options), source.name)
        chunk_length = max(1, len(rows) * _MAX_CHUNK_BYTES // (rows[context.fields.text].nbytes + 1))
        for start in range(0, len(rows), chunk_length):
            data = _serialize(rows.slice(start, chunk_length))
            yield RawChunk(PARQUET, source.name, source.label, data, row_count + start + 1, context=context)
        row_count += len(rows)
        source.position = (source.size or 0) * row_count // file.metadata.num_rows
    if not row_count:
        raise NotACorpusError(f"{source.name}: the table has no rows")


def _choose_fields(path: str, rows: Any, options: ReadOptions) -> TableFields:
    fields = choose_fields(path, rows.schema.names, rows.slice(0, MAX_SAMPLE_ROWS).to_pylist(), options)
    text_type = rows[fields.text].type
    value_type = text_type.value_type if pa.types.is_dictionary(text_type) else text_type
    if value_type not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        raise NotACorpusError(f"{path}: expected strings in the field {fields.text!r}, got {text_type}")
    return fields


def _parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    rows = pa.ipc.open_stream(chunk.data).read_next_batch()
    passages = [
        create_passage(row, chunk.context.fields, number, f"{chunk.label}-{number}")
        for number, row in enumerate(rows.to_pylist(), chunk.first_line)
    ]
    batch = DocumentBatch(chunk.path, chunk.format, passages, sentence_id_prefix=chunk.label, arrow_rows=rows)
    return read_analysis(batch, options)


def _create_list_type(*fields: tuple[str, Any]) -> Any:
    return pa.list_(pa.struct(fields))


def _create_analysis_schema(batch: DocumentBatch) -> Any:
    """Return the schema of the fields that `encode_documents` adds."""
    integer = pa.int32()
    string = pa.string()
    span = [("start", integer), ("end", integer)]
    word_fields = [("form", string), *span, *((name, string) for name in ("lemma", "dictionary_form", "upos", "xpos"))]
    word_fields += [("head", integer), ("deprel", string)]
    if has_confidence(batch.get_words()):
        word_fields += [(name, pa.float64()) for name in CONFIDENCE_KEYS.values()]
    word_fields.append(("morphemes", _create_list_type(("form", string), ("tag", string), *span)))
    sentence_fields = [*span, ("words", _create_list_type(*word_fields))]
    if batch.frames is not None:
        arguments = _create_list_type(("word", integer), ("role", string), ("form", string))
        frames = _create_list_type(("word", integer), ("form", string), ("sense", string), ("arguments", arguments))
        sentence_fields.append(("predicates", frames))
    types = {
        "sentences": _create_list_type(*sentence_fields),
        "entities": _create_list_type(*span, ("type", string), ("text", string)),
    }
    return pa.schema([(name, types[name]) for name in list_added_fields(batch)])


def _build_row_table(batch: DocumentBatch) -> Any:
    if batch.arrow_rows is not None:
        return pa.Table.from_batches([batch.arrow_rows])
    rows = list(map(get_row, batch.passages or ()))
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        try:
            columns[name] = pa.array([row.get(name) for row in rows])
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise GumunError(
                f"{batch.path}: Parquet cannot hold the field {name!r} ({error}); write JSON Lines instead"
            ) from None
    return pa.table(columns)


class _ParquetWriter(Writer):
    """Holds the chunks in a temporary file until the last, because any of them can add a field or widen a type."""

    def __init__(self) -> None:
        self._spool: IO[bytes] | None = None
        self._schema = pa.schema([])

    def encode_batch(self, batch: DocumentBatch) -> EncodedChunk:
        batch = prepare_documents(batch)
        rejects = tuple(batch.all_rejects)
        if not batch.passages:
            return EncodedChunk(b"", PARQUET, rejects=rejects)
        table = _build_row_table(batch)
        lines = encode_documents(batch)
        analysis = arrow_json.read_json(
            pa.BufferReader(lines),
            arrow_json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            arrow_json.ParseOptions(explicit_schema=_create_analysis_schema(batch)),
        )
        fields = [*table.schema, *analysis.schema]
        # Hugging Face's metadata lists the columns, and would hide the new ones.
        metadata = {key: value for key, value in (table.schema.metadata or {}).items() if key != b"huggingface"}
        table = pa.table([*table.columns, *analysis.columns], schema=pa.schema(fields, metadata))
        return EncodedChunk(_serialize(table, "lz4"), PARQUET, len(table), rejects)

    def finalize_chunk(self, chunk: EncodedChunk) -> bytes:
        if chunk.data:
            schema = pa.ipc.open_stream(chunk.data).schema
            try:
                schemas = [self._schema, schema] if self._spool else [schema]
                self._schema = pa.unify_schemas(schemas, promote_options="permissive")
            except pa.ArrowException as error:
                raise GumunError(f"a Parquet column has one type ({error}); write JSON Lines instead") from None
            self._spool = self._spool or TemporaryFile()  # noqa: SIM115
            self._spool.writelines([len(chunk.data).to_bytes(_SIZE_BYTES), chunk.data])
        return b""

    def _iterate_row_groups(self) -> Iterator[Any]:
        if self._spool is None:
            return
        with self._spool as spool:
            spool_size = spool.tell()
            spool.seek(0)
            tables = []
            while size := int.from_bytes(spool.read(_SIZE_BYTES)):
                tables.append(pa.ipc.open_stream(spool.read(size)).read_all())
                if sum(table.nbytes for table in tables) > _ROW_GROUP_BYTES or spool.tell() == spool_size:
                    yield pa.concat_tables([self._schema.empty_table(), *tables], promote_options="permissive")
                    tables = []

    def write_footer(self, stream: IO[bytes]) -> None:
        try:
            with parquet.ParquetWriter(stream, self._schema) as writer:
                for table in self._iterate_row_groups():
                    writer.write_table(table.cast(self._schema))
        except pa.ArrowException as error:
            raise GumunError(f"Parquet cannot hold the table ({error}); write JSON Lines instead") from None


FORMAT = Format(
    PARQUET,
    ".parquet",
    split_records=_split_records,
    parse_chunk=_parse_chunk,
    create_writer=lambda layer: _ParquetWriter(),
    is_binary=True,
)
