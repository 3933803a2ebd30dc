"""Reading any format: sources are split into chunks sequentially, and each chunk is parsed independently."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from gumun.converters.predicate_chains import ChainRules
from gumun.converters.sejong import convert_to_ud
from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.document.misc_fields import read_entities_from_misc
from gumun.document.word_table import WordTable
from gumun.errors import NotACorpusError, OnReject, RecordError, Reject
from gumun.formats.base import RawChunk, ReadOptions, SourceJoiner
from gumun.formats.detection import detect_format, preview_format, read_sample
from gumun.formats.registry import PLAIN_TEXT, PLAIN_TEXT_FORMATS, TABLE_FORMATS, load_format
from gumun.io.concurrency import create_process_pool, map_in_order
from gumun.io.sources import InputDirectory, Source

# For less pure-Python work than this many input bytes need, starting processes takes longer than it saves.
MIN_BYTES_FOR_PROCESS_POOL = 5_000_000


def split_sources(sources: Sequence[Source], options: ReadOptions) -> Iterator[RawChunk]:
    """Yield the chunks of `sources` in order, and set each source's `format`.

    An unreadable file that was found in a directory gives one chunk, with no format and one reject.

    Raises:
        NotACorpusError: A file that the user named is in no format that `options` allows, or has no sentences.
    """
    joiners: dict[str, SourceJoiner | None] = {}
    for index, source in enumerate(sources):
        try:
            format = detect_format(source, options)
            if (
                _is_unannotated(format, options)
                and not options.format
                and _is_corpus_directory(source.directory, options)
            ):
                kind = "plain text" if format == PLAIN_TEXT else "a table"
                raise NotACorpusError(
                    f"{source.name}: {kind} in a directory of corpus files; to read it, name it separately"
                )
            source.format = format
            is_binary = load_format(format).is_binary
            is_empty = not is_binary and not read_sample(source)
            texts = () if is_binary else source.iterate_text(load_format(format).translates_newlines)
            if format not in joiners:
                joiners[format] = _create_joiner(format, sources[index:], options)
            joiner = joiners[format]
            if is_empty or (joiner and source in joiner.consumed_sources):
                continue
            has_chunks = False
            for chunk in load_format(format).split_records(source, texts, options):
                has_chunks = True
                yield joiner.join_chunk(chunk) if joiner else chunk
            if not has_chunks:
                raise NotACorpusError(f"{source.name}: found no sentences in format {format}; check `format`")
        except NotACorpusError as error:
            if not source.is_in_directory:
                raise
            source.unread_text = None
            reason = str(error).removeprefix(f"{source.name}: ")
            yield RawChunk("", source.name, rejects=(Reject(source.name, 1, reason, "", "unreadable-file"),))
    for joiner in filter(None, joiners.values()):
        yield from joiner.finish()


def _is_unannotated(format: str | None, options: ReadOptions) -> bool:
    return format == PLAIN_TEXT or (format in TABLE_FORMATS and options.accepts_text and not options.is_annotated)


def _is_corpus_directory(directory: InputDirectory | None, options: ReadOptions) -> bool:
    if directory is None:
        return False
    if directory.is_corpus is None:
        directory.is_corpus = False
        text_count = 0
        corpus_count = 0
        for source in directory.sources:
            format = preview_format(source, options) if source.size else None
            if _is_unannotated(format, options):
                text_count += 1
            elif format:
                corpus_count += 1
            if 2 * max(text_count, corpus_count) > len(directory.sources):
                break
        directory.is_corpus = corpus_count >= text_count
    return directory.is_corpus


def _create_joiner(format: str, sources: Sequence[Source], options: ReadOptions) -> SourceJoiner | None:
    create_joiner = load_format(format).create_joiner
    if create_joiner is None or len(sources) == 1:
        return None
    files = [source for source in sources if source.is_file and preview_format(source, options) == format]
    for source in files:
        source.format = format
    return create_joiner(files, options) if len(files) > 1 else None


def parse_chunk(chunk: RawChunk, options: ReadOptions) -> DocumentBatch:
    """Parse `chunk`, and apply `options.conversion`. A batch that is read for entities always has passages."""
    if not chunk.format:
        return DocumentBatch(chunk.path, rejects=chunk.rejects)
    format = load_format(chunk.format)
    batch = replace(format.parse_chunk(chunk, options), line_breaks=options.line_breaks)
    if options.conversion and options.conversion.labels == "ud" and not format.applies_conversion:
        batch = _convert_batch_to_ud(batch, options.conversion.rules)
    return read_entities_from_misc(batch) if options.layer == Layer.ENTITIES and batch.passages is None else batch


def _convert_batch_to_ud(batch: DocumentBatch, rules: ChainRules) -> DocumentBatch:
    words = batch.get_words()
    sentences = []
    indices = []
    rejects = batch.all_rejects
    for index, sentence in words.iterate_sentences():
        try:
            sentences.append(convert_to_ud(sentence, rules))
            indices.append(index)
        except RecordError as error:
            rejects.append(words.create_reject(index, error.code, error.message))
    converted_words = WordTable.from_sentences(sentences, batch.path, words.line_numbers[np.array(indices, np.int64)])
    return DocumentBatch(batch.path, batch.format, words=converted_words, rejects=tuple(rejects))


def estimate_gil_fraction(chunk: RawChunk, options: ReadOptions) -> float:
    """Return the fraction of `parse_chunk`'s time that holds the global interpreter lock, roughly."""
    converts_to_ud = options.conversion is not None and options.conversion.labels == "ud"
    return 1.0 if chunk.records or converts_to_ud else 0.0


class ProcessPoolPolicy:
    """Decides when there is enough pure-Python work, which threads cannot share, to start processes."""

    def __init__(self, sources: Sequence[Source], jobs: int) -> None:
        self._jobs = jobs
        self._bytes_on_disk = sum(source.size or 0 for source in sources)
        self._bytes_seen = 0

    def needs_processes(self, chunk: RawChunk, gil_fraction: float) -> bool:
        """Return whether `chunk` and all later chunks should go to a process pool."""
        if not gil_fraction or self._jobs == 1:
            return False
        self._bytes_seen += chunk.size
        return gil_fraction * max(self._bytes_on_disk, self._bytes_seen) > MIN_BYTES_FOR_PROCESS_POOL


def read_batches(sources: Sequence[Source], options: ReadOptions, jobs: int = 1) -> Iterator[DocumentBatch]:
    """Yield the batches of `sources` in order. A large input that needs converting is parsed by `jobs` processes."""
    parse = partial(parse_chunk, options=options)
    policy = ProcessPoolPolicy(sources, jobs)
    chunks = split_sources(sources, options)
    for chunk in chunks:
        is_plain_text = chunk.format in PLAIN_TEXT_FORMATS  # cheaper to parse than to send to a process
        if not is_plain_text and policy.needs_processes(chunk, estimate_gil_fraction(chunk, options)):
            yield from map_in_order(parse, chain([chunk], chunks), create_process_pool(jobs), 2 * jobs)
            return
        yield parse(chunk)


def report_rejects(batches: Iterable[DocumentBatch], on_reject: OnReject) -> Iterator[DocumentBatch]:
    """Pass each batch's rejects to `on_reject`, and yield the batch. Its malformed records remain, with no words."""
    for batch in batches:
        for reject in batch.all_rejects:
            on_reject(reject)
        yield replace(batch, rejects=())
