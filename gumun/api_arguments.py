"""Conversion of the Python API's arguments to sources, batches and options. `api`, `ner` and `srl` share it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched, chain, groupby, islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from gumun.document.batch import DocumentBatch
from gumun.document.conllu_table import ConlluTable
from gumun.document.entities import Passage
from gumun.document.frames import Propositions
from gumun.document.sentence import Sentence
from gumun.document.word_table import WordTable
from gumun.errors import GumunError, OnReject, raise_on_reject
from gumun.formats.base import ReadOptions
from gumun.formats.reader import read_batches
from gumun.formats.text import read_string
from gumun.formats.writer import resolve_output_format, write_batches
from gumun.io.atomic import open_output
from gumun.io.overwrite import create_overwrite_error, guard_output, is_same_file
from gumun.io.sources import Source, find_sources
from gumun.korean.character_classes import BLANK_LINE
from gumun.korean.tokenizer import ONE_SENTENCE_PER_PASSAGE_FORMAT
from gumun.pipeline.pipeline import Pipeline
from gumun.training.options import TrainingOptions

type File = str | PathLike[str]
type Files = File | Iterable[File]
type LineBreaks = Literal["auto", "split", "join"]
type Device = Literal["auto", "cpu", "cuda"]

_FILE_TYPES = (str, PathLike)
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_BATCH_ITEMS = 2000
_MIN_TABLE_BATCH_ITEMS = 200


@runtime_checkable
class TokenList(Protocol):
    """A sentence of the `conllu` package."""

    def serialize(self) -> str: ...


def get_optional_path(file: File | None) -> str | None:
    return None if file is None else fspath(file)


def check_items(items: Any, item_types: tuple[type, ...], name: str, allow_surrogates: bool = False) -> Iterator[Any]:
    """Yield the elements of `items`, which is the value of the parameter `name`.

    Raises:
        GumunError: `items` is not iterable, is a mapping or a data frame, or has an element of another type, or
            a string that UTF-8 cannot encode, unless `allow_surrogates`.
    """
    expected = " or ".join(item_type.__name__ for item_type in item_types)
    is_table = isinstance(items, Mapping) or hasattr(items, "columns")  # iteration would yield the column names
    if is_table or not isinstance(items, Iterable):
        remedy = "; pass one of its columns" if is_table else ""
        raise GumunError(f"`{name}` must be an iterable of {expected}, got {type(items).__name__}{remedy}")
    for index, item in enumerate(items):
        if not isinstance(item, item_types):
            raise GumunError(f"`{name}` must contain {expected}, got {type(item).__name__} at index {index}")
        if isinstance(item, str) and not allow_surrogates:
            _check_text(item, f"the string at index {index} of `{name}`")
        yield item


def _check_text(text: str, description: str) -> None:
    if match := _SURROGATE.search(text):
        raise GumunError(f"{description} is not valid Unicode: it has a surrogate at offset {match.start()}")


def _get_source_table(item: object) -> WordTable | None:
    return item.table_view[0] if isinstance(item, Sentence) and item.table_view else None


def batch_items[T](items: Iterable[T]) -> Iterator[list[T]]:
    """Yield consecutive lists of `items`.

    The views of a large table stay in one list, from which `WordTable.from_sentences` recovers it without a copy.
    """
    batch: list[T] = []
    for table, table_items in groupby(items, _get_source_table):
        for group in batched(table_items, max(_MAX_BATCH_ITEMS, 0 if table is None else len(table))):
            is_large = len(group) >= _MIN_TABLE_BATCH_ITEMS
            if is_large and batch:
                yield batch
                batch = []
            batch += group
            if is_large or len(batch) >= _MAX_BATCH_ITEMS:
                yield batch
                batch = []
    if batch:
        yield batch


def convert_token_lists(items: Sequence[Any]) -> Sequence[Any]:
    """Return `items` with a `Sentence` in place of each `TokenList`."""
    indices = [index for index, item in enumerate(items) if type(item) is not Sentence and isinstance(item, TokenList)]
    if not indices:
        return items
    records = {index: items[index].serialize() for index in indices}
    table = ConlluTable("".join(records.values()).encode())
    views = (Sentence.create_view(table, index) for index in range(len(table)))
    converted_items = list(items)
    for index, record in records.items():
        converted_items[index] = next(views) if record.strip() else Sentence([])
    return converted_items


def create_sentence_batch(sentences: Sequence[Sentence | TokenList]) -> DocumentBatch:
    return DocumentBatch.from_sentences(convert_token_lists(sentences))


def _wrap_file(corpus: Any) -> Any:
    return [corpus] if isinstance(corpus, _FILE_TYPES) else corpus


def resolve_sources(
    files: Files | None, encoding: str | None = None, excluded_paths: Sequence[Path] = ()
) -> list[Source]:
    """Return a source for each file that `files` names. Directories' `excluded_paths` are omitted."""
    paths = check_items(() if files is None else _wrap_file(files), _FILE_TYPES, "files", allow_surrogates=True)
    return find_sources(map(fspath, paths), encoding, excluded_paths)


def read_corpus(
    corpus: File | Iterable[Any],
    read_options: ReadOptions,
    create_batch: Callable[[list[Any]], DocumentBatch],
    item_types: tuple[type, ...],
    encoding: str | None = None,
    excluded_paths: Sequence[Path] = (),
) -> Iterator[DocumentBatch]:
    """Yield the batches of `corpus`: paths, which are read, or objects of `item_types`, which go to `create_batch`."""
    items = check_items(_wrap_file(corpus), (*item_types, *_FILE_TYPES), "corpus", allow_surrogates=True)
    for are_files, group in groupby(items, lambda item: isinstance(item, _FILE_TYPES)):
        if are_files:
            yield from read_batches(resolve_sources(group, encoding, excluded_paths), read_options)
        else:
            yield from map(create_batch, batch_items(group))


def _check_origins(items: Iterable[Any], file: File) -> Iterator[Any]:
    """Yield `items`, and raise `UsageError` at the first sentence or passage that was read from `file`."""
    checked_paths = None
    for item in items:
        paths = getattr(item.sentence if isinstance(item, Propositions) else item, "source_paths", ())
        if paths is not checked_paths and paths != checked_paths:
            if any(is_same_file(fspath(file), path) for path in paths):
                raise create_overwrite_error(
                    fspath(file), "is also the file that `corpus` was read from", "file", False
                )
            checked_paths = paths
        yield item


def write_corpus(
    corpus: File | Iterable[Any],
    file: File,
    format: str,
    read_options: ReadOptions,
    create_batch: Callable[[list[Any]], DocumentBatch],
    item_types: tuple[type, ...],
    on_reject: OnReject,
    force: bool = False,
) -> int:
    """Write the layer `read_options.layer` of what `read_corpus` reads, and return the number of records.

    Raises:
        UsageError: `file` is or is inside a path in `corpus`, or was read into `corpus`, and `force` is false.
    """
    format = resolve_output_format(format, "", read_options.layer)
    items = check_items(_wrap_file(corpus), (*item_types, *_FILE_TYPES), "corpus", allow_surrogates=True)
    # The input paths must be known before writing, but an iterator of sentences must not be held in memory.
    known_items = list(islice(items, 1))
    if isinstance(corpus, Collection) or all(isinstance(item, _FILE_TYPES) for item in known_items):
        known_items += items
    input_paths = [fspath(item) for item in known_items if isinstance(item, _FILE_TYPES)]
    checked_items = chain(known_items, items) if force else _check_origins(chain(known_items, items), file)
    batches = read_corpus(checked_items, read_options, create_batch, item_types, None, [Path(file)])
    with guard_output(fspath(file), input_paths, "file", force), open_output(fspath(file)) as stream:
        return write_batches(batches, stream, format, read_options.layer, on_reject)


def annotate_sentences(
    pipeline: Pipeline,
    sentences: str | Iterable[Any],
    create_batch: Callable[[Sequence[Any]], DocumentBatch] = DocumentBatch.from_sentences,
    item_types: tuple[type, ...] = (),
    line_breaks: LineBreaks = "auto",
) -> Iterator[DocumentBatch]:
    """Apply `pipeline` to running text, or to an iterable, in which each item becomes exactly one sentence.

    An item is a string, a `Sentence`, a `TokenList` or one of `item_types`. `create_batch` receives a list in which
    the first three are all `Sentence`.

    Raises:
        GumunError: An item has another type, or cannot be represented in CoNLL-U.
    """

    def prepare_batch(items: Sequence[Any]) -> DocumentBatch:
        passages = [Passage(item) for item in items if isinstance(item, str)]
        if not passages:
            return create_batch(convert_token_lists(items))
        text_batch = DocumentBatch(format=ONE_SENTENCE_PER_PASSAGE_FORMAT, passages=passages)
        text_batch = pipeline.tokenize_batch(text_batch)
        views = (view for _, view in text_batch.get_words().iterate_sentences())
        converted_items = list(items)
        for index, item in enumerate(items):
            if isinstance(item, str):
                converted_items[index] = Sentence([]) if BLANK_LINE.fullmatch(item) else next(views)
        batch = create_batch(convert_token_lists(converted_items))
        if len(passages) == len(items):
            batch = replace(batch, morphology_source=text_batch.morphology_source)
        return replace(batch, cache=text_batch.cache)

    batches: Iterable[DocumentBatch]
    if isinstance(sentences, str):
        _check_text(sentences, "`sentences`")
        batches = read_string(sentences, line_breaks)
    else:
        items = check_items(sentences, (Sentence, str, *item_types, TokenList), "sentences")
        batches = map(prepare_batch, batch_items(items))
    for batch in pipeline.annotate_batches(batches):
        for reject in batch.get_words().parse_errors.values():
            raise_on_reject(reject)
        yield batch


def build_training_options(
    output_directory: File,
    preset: str | None,
    settings: Mapping[str, object] | None,
    init: File | None,
    teacher: File | None = None,
    unlabelled: Files | None = None,
    **other_options: Any,
) -> TrainingOptions:
    return TrainingOptions(
        Path(output_directory),
        preset,
        assignments=list((settings or {}).items()),
        init=get_optional_path(init),
        teacher=get_optional_path(teacher),
        has_unlabeled_text=bool(unlabelled),
        **other_options,
    )
