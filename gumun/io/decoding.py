"""Decoding a stream of bytes to text."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from gumun.errors import GumunError, NotACorpusError

# CP932 is a candidate because most Shift JIS text is also valid CP949, and would be decoded as that.
CANDIDATE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp949", "cp932")
BYTE_ORDER_MARK = "\ufeff"
_CONTROL_BYTES = bytes(byte for byte in range(0x20) if byte not in b"\t\n\r")


def _detect_encoding(sample: bytes) -> str | None:
    """Return the encoding of the start of a file, or None if it is binary."""
    # For a small file, chardet takes longer than all other processing, so plain UTF-8 is recognized without it.
    with suppress(UnicodeDecodeError):
        text, decoded_size = codecs.utf_8_decode(sample)  # the last character may be incomplete
        has_control_bytes = len(sample.translate(None, _CONTROL_BYTES)) < len(sample)
        if not has_control_bytes and (decoded_size == len(sample) or not text.isascii()):
            return "utf-8"
    import chardet

    return chardet.detect(
        sample, include_encodings=CANDIDATE_ENCODINGS, no_match_encoding="utf-8", max_bytes=len(sample) + 1
    ).get("encoding")


def decode_chunks(
    name: str, chunks: Iterator[bytes], encoding: str | None, on_normalize: Callable[[str], None]
) -> Iterator[str]:
    """Yield the text of each chunk, without byte-order marks.

    This is the decoder of `io.TextIOWrapper`, without its `read`, which blocks while a pipe's writer is idle.

    Args:
        name: The name of the input, for errors.
        chunks: The bytes, cut at arbitrary offsets.
        encoding: If it is None, it is detected from the first chunk.
        on_normalize: Receives `BYTE_ORDER_MARK` if the input starts with one.

    Raises:
        NotACorpusError: The input is binary.
        GumunError: A byte is invalid in the encoding.
    """
    first_chunk = next(chunks, b"")
    encoding = encoding or _detect_encoding(first_chunk)
    if not encoding:
        raise NotACorpusError(f"{name}: this is not a text file; if it is one, pass its `encoding`")
    decoder = codecs.getincrementaldecoder(encoding)()
    if first_chunk.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        on_normalize(BYTE_ORDER_MARK)
    line_number = 1
    previous_character = "\n"
    for chunk in chain([first_chunk], chunks, [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line_number += error.object[: error.start].count(b"\n")
            raise GumunError(
                f"{name}:{line_number}: the bytes are not valid {encoding}; "
                "the file is damaged, or it needs another `encoding`"
            ) from None
        if BYTE_ORDER_MARK in text:  # concatenated files have one at the start of each
            text = (previous_character + text).replace(f"\n{BYTE_ORDER_MARK}", "\n")[1:]
        if text:
            line_number += text.count("\n")
            previous_character = text[-1]
            yield text


def translate_newlines(texts: Iterable[str], on_normalize: Callable[[str], None]) -> Iterator[str]:
    """Yield `texts` with LF line endings. `on_normalize` receives a carriage return if they have any."""
    decoder = None
    for text in texts:
        # Translating takes twice as long as decoding, so it starts at the first carriage return.
        if decoder is None and "\r" in text:
            decoder = io.IncrementalNewlineDecoder(None, translate=True)
            on_normalize("\r")
        if translated_text := decoder.decode(text) if decoder else text:
            yield translated_text
    if decoder and (last_text := decoder.decode("", final=True)):
        yield last_text
