"""Writing batches in any output format. Encoding is stateless and can run in workers; writing is sequential."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.errors import OnReject, UsageError, check_choice
from gumun.formats.base import NUMBER_PLACEHOLDER, EncodedChunk, Writer, format_number_placeholder
from gumun.formats.document_comments import mark_documents, mark_paragraphs
from gumun.formats.registry import (
    DEFAULT_OUTPUT_FORMATS,
    FORMAT_ENTRIES,
    TABLE_FORMATS,
    list_output_formats,
    load_format,
)
from gumun.io.byte_ranges import contains_bytes

_PLACEHOLDER_START = format_number_placeholder(0).partition("0")[0].encode()


def resolve_output_format(requested: str | None, input_format: str, layer: Layer) -> str:
    """Return `requested`, or else the default format for writing `layer` from an input in `input_format`.

    Raises:
        UsageError: The requested format cannot hold `layer`.
    """
    output_formats = list_output_formats(layer)
    if requested:
        check_choice("format", requested, output_formats)
        return requested
    entry = FORMAT_ENTRIES.get(input_format)
    uses_input_default = layer != Layer.TREES or input_format in TABLE_FORMATS
    if uses_input_default and entry and entry.default_output and entry.default_output in output_formats:
        return entry.default_output
    return DEFAULT_OUTPUT_FORMATS[layer]


def get_output_suffix(requested: str | None, input_format: str, layer: Layer) -> str:
    """Return the file suffix of the format that `resolve_output_format` chooses."""
    return load_format(resolve_output_format(requested, input_format, layer)).suffix


def _create_writer(format: str, layer: Layer) -> Writer:
    create_writer = load_format(format).create_writer
    assert create_writer is not None, f"the registry lists output layers for {format}"
    return create_writer(layer)


def encode_batch(batch: DocumentBatch, format: str | None, layer: Layer) -> EncodedChunk:
    """Serialize `layer` of `batch` in `format`, or in the default format for the batch's input."""
    if batch.words is None and batch.passages is None:
        return EncodedChunk(b"", "", rejects=tuple(batch.all_rejects))
    format = resolve_output_format(format, batch.format, layer)
    writer = _create_writer(format, layer)
    prefix = batch.sentence_id_prefix
    writes_sentences = format not in TABLE_FORMATS and (layer != Layer.ENTITIES or format == "conllu")
    if not prefix or batch.words is None or not writes_sentences:
        return writer.encode_batch(batch)._replace(format=format)

    sentence_count = len(batch.words)
    comments = [f"# sent_id = {prefix}-{format_number_placeholder(index + 1)}" for index in range(sentence_count)]
    batch = replace(batch, words=batch.words.prepend_comments(comments))
    if batch.format in TABLE_FORMATS:
        batch = mark_documents(batch)
    elif batch.has_token_ranges:
        batch = mark_paragraphs(batch)
    chunk = writer.encode_batch(batch)
    return chunk._replace(format=format, sentence_id_prefix=prefix, numbered_count=sentence_count)


def _fill_number_placeholders(data: bytes, offset: int) -> bytes:
    if not contains_bytes(data, _PLACEHOLDER_START):
        return data
    segments = NUMBER_PLACEHOLDER.split(data)
    segments[1::2] = [b"%d" % (offset + int(number)) for number in segments[1::2]]
    return b"".join(segments)


def write_chunks(
    chunks: Iterable[EncodedChunk], stream: IO[bytes], format: str | None, layer: Layer, on_reject: OnReject
) -> int:
    """Write a header, `chunks` and a footer, flushing after each chunk, and return the number of sentences.

    Args:
        chunks: The results of `encode_batch`, in order.
        stream: The output.
        format: The format of the chunks. If it is None, it is taken from the first one.
        layer: The layer that the chunks were encoded for.
        on_reject: Receives each chunk's rejects before the chunk is written.

    Raises:
        UsageError: The chunks are in different formats.
    """
    sentence_count = 0
    counts_by_prefix: Counter[str] = Counter()

    def number_chunks() -> Iterator[EncodedChunk]:
        nonlocal sentence_count
        for chunk in chunks:
            offset = counts_by_prefix[chunk.sentence_id_prefix] if chunk.sentence_id_prefix else sentence_count
            counts_by_prefix[chunk.sentence_id_prefix] += chunk.numbered_count
            sentence_count += chunk.sentence_count
            for reject in chunk.rejects:
                text = _fill_number_placeholders(reject.text.encode(errors="replace"), offset).decode()
                on_reject(reject._replace(text=text))
            if chunk.format in TABLE_FORMATS:  # a row's own fields are never changed
                yield chunk
            elif chunk.format:
                yield chunk._replace(data=_fill_number_placeholders(chunk.data, offset))

    numbered_chunks = number_chunks()
    if not format and (first_chunk := next(numbered_chunks, None)):
        format = first_chunk.format
        numbered_chunks = chain([first_chunk], numbered_chunks)
    format = resolve_output_format(format, "", layer)
    writer = _create_writer(format, layer)
    stream.write(writer.header)
    for chunk in numbered_chunks:
        if chunk.format != format:
            raise UsageError(f"the inputs have different output formats, {format} and {chunk.format}; pass `to`")
        stream.write(writer.finalize_chunk(chunk))
        stream.flush()
    writer.write_footer(stream)
    stream.flush()
    return sentence_count


def write_batches(
    batches: Iterable[DocumentBatch], stream: IO[bytes], format: str | None, layer: Layer, on_reject: OnReject
) -> int:
    """Encode and write `batches`, as `write_chunks` does. The first batch determines the default format."""

    def encode_batches() -> Iterator[EncodedChunk]:
        output_format = format
        for batch in batches:
            chunk = encode_batch(batch, output_format, layer)
            output_format = output_format or chunk.format
            yield chunk

    return write_chunks(encode_batches(), stream, format, layer, on_reject)
