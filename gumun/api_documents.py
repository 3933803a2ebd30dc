"""The Python API for documents: text in, and every layer out."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, Literal

from gumun.api_arguments import Device, File, LineBreaks, get_optional_path
from gumun.document.batch import DocumentBatch
from gumun.document.document import Document, build_documents
from gumun.document.entities import Passage
from gumun.document.layers import Layer
from gumun.errors import GumunError, UsageError, check_choice
from gumun.formats.base import MAX_TEXT_CHUNK_CHARACTERS
from gumun.formats.registry import DOCUMENTS, LINE_BREAK_MODES
from gumun.formats.table_rows import replace_surrogates
from gumun.pipeline import pipeline
from gumun.pipeline.config import PipelineConfig

DEFAULT_BATCH_SIZE = 2000


def _convert_to_text(item: object, description: str) -> str:
    """Return `item`, or an empty string if it is a missing value."""
    if isinstance(item, str):
        return str(item)
    is_pandas_null = "pandas" in sys.modules and item is sys.modules["pandas"].NA
    if item is None or is_pandas_null or (isinstance(item, float) and item != item):
        return ""
    raise GumunError(f"{description} must be a string, None or NaN, got {type(item).__name__}")


class Pipeline:
    """A parser and any taggers, as `load_pipeline` returns them. It pickles as a reference to its models."""

    def __init__(self, components: pipeline.Pipeline, line_breaks: LineBreaks = "auto") -> None:
        check_choice("line_breaks", line_breaks, LINE_BREAK_MODES)
        self._pipeline = components
        self._line_breaks = line_breaks

    def __call__(self, text: str | None) -> Document:
        """Analyze one text. For many texts, `pipe` is several times faster.

        Raises:
            GumunError: `text` is not a string or a missing value.
        """
        [document] = self._analyze_texts([_convert_to_text(text, "`text`")])
        return document

    def pipe(self, texts: Iterable[Any], batch_size: int = DEFAULT_BATCH_SIZE) -> Iterator[Document]:
        """Yield a document for each of `texts`, lazily and in order. None and NaN give an empty document.

        Args:
            texts: Strings, such as a column of a data frame.
            batch_size: The maximum number of texts that are analyzed together.

        Raises:
            GumunError: `texts` is a string or a table, or, during iteration, has an element of another type.
        """
        is_table = isinstance(texts, Mapping) or hasattr(texts, "columns") or hasattr(texts, "column_names")
        if is_table or isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
            remedy = "pass one of its columns" if is_table else "call the pipeline itself for one text"
            raise GumunError(f"`texts` must be an iterable of strings, got {type(texts).__name__}; {remedy}")
        if batch_size < 1:
            raise UsageError(f"`batch_size` must be at least 1, got {batch_size}")
        return chain.from_iterable(self._pipeline.map_batches(self._analyze_texts, _batch_texts(texts, batch_size)))

    def _analyze_texts(self, texts: list[str]) -> list[Document]:
        passages = [Passage(replace_surrogates(text)) for text in texts]
        batch = DocumentBatch(format=DOCUMENTS, passages=passages, line_breaks=self._line_breaks)
        documents = build_documents(self._pipeline.annotate_batch(batch))
        for document, text in zip(documents, texts, strict=True):
            document.text = text
        return documents


def _batch_texts(items: Iterable[Any], batch_size: int) -> Iterator[list[str]]:
    texts = []
    character_count = 0
    for index, item in enumerate(items):
        texts.append(item if type(item) is str else _convert_to_text(item, f"the element at index {index} of `texts`"))
        character_count += len(texts[-1])
        if len(texts) == batch_size or character_count > MAX_TEXT_CHUNK_CHARACTERS:
            yield texts
            texts = []
            character_count = 0
    if texts:
        yield texts


def load_pipeline(
    model: File | None = None,
    *,
    entities: bool | File = False,
    roles: File | None = None,
    restore_spaces: bool = False,
    line_breaks: LineBreaks = "auto",
    device: Device = "auto",
    morphology: Literal["auto", "given", "model", "kiwi"] = "auto",
    user_dictionary: File | None = None,
    jobs: int | None = None,
    treebank: str | None = None,
    confidence: bool = False,
    beam: int = 1,
) -> Pipeline:
    """Load a parser and any taggers, which analyze documents in one pass. The other arguments are as for `load`.

    Args:
        model: The parser: a bundled model's name (`ko` by default), a directory or a Hugging Face repository id.
        entities: True for the bundled entity tagger, or another tagger's model.
        roles: The model of a semantic role labeler.
        restore_spaces: Whether to insert the spaces that a text omits. Offsets still refer to the original text.

    Raises:
        GumunError: A model cannot be loaded, or does not support an option.
    """
    if isinstance(roles, bool):
        raise UsageError(f"`roles` must be a model, because no role labeler is bundled, got {roles}")
    optional_layers = {Layer.ENTITIES: entities, Layer.FRAMES: roles}
    config = PipelineConfig(
        layers=frozenset({Layer.TREES, *(layer for layer, value in optional_layers.items() if value)}),
        model=get_optional_path(model),
        entity_model=None if isinstance(entities, bool) else get_optional_path(entities),
        role_model=get_optional_path(roles),
        device=device,
        morphology=morphology,
        user_dictionary=get_optional_path(user_dictionary),
        treebank=treebank,
        confidence=confidence,
        beam=beam,
        restore_spaces=restore_spaces,
    )
    return Pipeline(pipeline.Pipeline.load(config, jobs), line_breaks)
