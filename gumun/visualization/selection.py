"""Reading the sentences to display, with their trees, entities or semantic roles, and selecting some of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

import numpy as np

from gumun.document.batch import DocumentBatch
from gumun.document.document import build_documents
from gumun.document.entities import Entity, Passage
from gumun.document.frames import Propositions
from gumun.document.layers import Layer
from gumun.document.misc_fields import has_entity_fields, read_entities_from_misc
from gumun.document.offsets import get_sentence_offsets
from gumun.errors import GumunError, NotACorpusError, OnReject, Reject
from gumun.formats.base import RawChunk, ReadOptions
from gumun.formats.detection import detect_format, read_sample
from gumun.formats.reader import parse_chunk, split_sources
from gumun.formats.registry import DOCUMENTS, FORMAT_ENTRIES, TABLE_FORMATS
from gumun.io.sources import Source
from gumun.visualization.spans import HighlightedSpans
from gumun.visualization.trees import SentenceTrees

type Renderable = SentenceTrees | HighlightedSpans

_WHITE_SPACE = re.compile(r"\s")
_FORMAT_LAYERS = {"conll09": Layer.FRAMES, "conllup": Layer.FRAMES}
# The key that shows each layer in the first line of a JSONL file.
_JSONL_KEYS = {
    Layer.FRAMES: re.compile(r'\s*\{[^\n]*"predicates"\s*:'),
    Layer.ENTITIES: re.compile(r'\s*\{[^\n]*"entities"\s*:'),
}


def _detect_any_format(source: Source) -> str:
    try:
        return detect_format(source, ReadOptions())
    except NotACorpusError:
        return detect_format(source, ReadOptions(layer=Layer.ENTITIES, is_annotated=True))


def detect_layer(sources: Sequence[Source], format: str | None) -> Layer:
    """Return the layer to display for the first readable source. It is not consumed."""
    for source in sources:
        try:
            source_format = format or _detect_any_format(source)
        except NotACorpusError:
            if source.is_in_directory:  # the reader reports it as a reject
                continue
            raise
        if source_format == "jsonl":
            sample = read_sample(source)
            return next((layer for layer, key in _JSONL_KEYS.items() if key.match(sample)), Layer.TREES)
        if source_format == DOCUMENTS:
            return Layer.TREES if '"sentences"' in read_sample(source) else Layer.ENTITIES
        if list(FORMAT_ENTRIES[source_format].layers) == [Layer.ENTITIES]:
            return Layer.ENTITIES
        return _FORMAT_LAYERS.get(source_format, Layer.TREES)
    return Layer.TREES


def _slice_passage(passage: Passage, start: int, end: int) -> Passage:
    """Return a range of `passage` on one line, with the parts of its entities that are inside the range."""
    entities = [
        Entity(max(entity.start, start) - start, min(entity.end, end) - start, entity.type)
        for entity in passage.entities or ()
        if entity.start < end and entity.end > start
    ]
    return Passage(_WHITE_SPACE.sub(" ", passage.text[start:end]), entities)


def _list_other_layers(batch: DocumentBatch) -> list[list[HighlightedSpans]]:
    """Return the entities and the roles of each sentence that has words."""
    layers = []
    for document in build_documents(batch):
        passage = Passage(document.text, document.entities)
        for index, sentence in enumerate(document.sentences):
            spans = []
            if passage.entities and (part := _slice_passage(passage, sentence.start, sentence.end)).entities:
                spans.append(HighlightedSpans.from_passage(part))
            if document.frames and document.frames[index]:
                spans.append(HighlightedSpans.from_propositions(Propositions(sentence, document.frames[index])))
            layers.append(spans)
    return layers


def _iterate_trees(
    chunk: RawChunk, batch: DocumentBatch, tree: str, shows_all_layers: bool
) -> Iterator[tuple[int, Renderable]]:
    is_brackets = chunk.format == "sejong"
    if tree == "phrase" and chunk.format and not is_brackets:
        raise GumunError(f"{chunk.path}: `tree='phrase'` requires a bracket file, got format {chunk.format}")
    shows_phrases = is_brackets and tree != "dependency"
    bracket_records = {record.line: record.text for record in chunk.records} if shows_phrases else {}
    words = batch.get_words()
    line_numbers = words.line_numbers.tolist()
    has_other_layers = batch.passages is not None or batch.frames is not None
    other_layers = _list_other_layers(batch) if shows_all_layers and has_other_layers else repeat([])
    sentence_ids = _list_sentence_ids(batch) if batch.format in TABLE_FORMATS else None
    for (index, sentence), spans in zip(words.iterate_sentences(), other_layers, strict=False):
        line = line_numbers[index]
        if sentence_ids:
            sentence.comments.insert(0, f"# sent_id = {sentence_ids[index]}")
        yield line, SentenceTrees(sentence, bracket_records.get(line), tree != "phrase", spans)


def _list_sentence_ids(batch: DocumentBatch) -> list[str]:
    """Return an id for each sentence of a table: its document's id, and its number in that document."""
    counts = np.diff(get_sentence_offsets(batch)).tolist()
    pairs = zip(batch.passages or (), counts, strict=True)
    return [f"{passage.id}-{number}" for passage, count in pairs for number in range(1, count + 1)]


def _iterate_spans(batch: DocumentBatch, layer: Layer) -> Iterator[tuple[int, Renderable]]:
    if layer == Layer.ENTITIES:
        for passage in batch.passages or ():
            if passage.text.strip():
                yield passage.line, HighlightedSpans.from_passage(passage)
    else:
        for propositions in batch.get_propositions():
            yield propositions.line, HighlightedSpans.from_propositions(propositions)


def read_renderables(
    sources: Sequence[Source], format: str | None, layer: Layer, tree: str, shows_all_layers: bool = False
) -> Iterator[Renderable | Reject]:
    """Yield each sentence or rejected record of `sources`, in order.

    Args:
        layer: TREES, ENTITIES or FRAMES.
        tree: Which trees of a bracket file to display: `dependency`, `phrase` or `both`.
        shows_all_layers: Whether a sentence that has a tree is displayed with it, its entities and its roles.
    """
    options = ReadOptions(format, layer, is_annotated=layer == Layer.ENTITIES)
    for chunk in split_sources(sources, options):
        batch = parse_chunk(chunk, options)
        entries: list[tuple[int, Renderable | Reject]] = []
        has_trees = shows_all_layers and (batch.get_words().heads >= 0).any()
        if shows_all_layers and batch.passages is None and has_entity_fields(batch.get_words()):
            batch = read_entities_from_misc(batch)
        if layer == Layer.TREES or has_trees:
            entries += _iterate_trees(chunk, batch, tree, shows_all_layers)
        else:
            entries += _iterate_spans(batch, layer)
        entries += [(reject.line, reject) for reject in batch.all_rejects]
        yield from (item for _, item in sorted(entries, key=lambda entry: entry[0]))


def select_sentences(
    items: Iterable[Renderable | Reject], ids: Sequence[str], number_ranges: Sequence[range], on_reject: OnReject
) -> Iterator[tuple[str, Renderable]]:
    """Yield the title and the sentence for each of `ids` and `number_ranges`, or for all if both are empty.

    Sentences are numbered from 1, including rejected records. Reading stops after the last selected sentence.

    Raises:
        GumunError: An id or the start of a range is not in the input.
    """
    selects_all = not ids and not number_ranges
    missing_ids = set(ids)
    last_number = max((numbers[-1] for numbers in number_ranges), default=0)
    number = 0
    for number, item in enumerate(items, 1):
        is_selected = selects_all or any(number in numbers for numbers in number_ranges)
        if isinstance(item, Reject):
            if is_selected:
                on_reject(item)
        elif is_selected or (ids and item.id in ids):
            missing_ids.discard(item.id or "")
            yield f"{number}. {item.id or ''}".rstrip(), item
        if not selects_all and not missing_ids and number >= last_number:
            return
    if missing_ids:
        raise GumunError(f"no sentence has the id {min(missing_ids)!r}")
    if (last_start := max((numbers.start for numbers in number_ranges), default=0)) > number:
        raise GumunError(f"there is no sentence {last_start:,}; the input has {number:,}")
