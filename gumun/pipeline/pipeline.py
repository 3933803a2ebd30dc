"""Components that run in sequence on each batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.document.misc_fields import add_token_ranges, write_entities_to_misc
from gumun.inference.backend import Backend
from gumun.io.concurrency import count_available_cores, map_in_order
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.korean.spacing import RestoredSpaces
from gumun.korean.token_morphology import add_kiwi_morphology
from gumun.korean.tokenizer import Tokenizer
from gumun.pipeline.component import Component, TokenConsumer
from gumun.pipeline.config import PipelineConfig
from gumun.pipeline.reference import PipelineReference, create_reference, load_reference, resolve_paths
from gumun.pipeline.registry import select_components


class Pipeline:
    """Applies `components` in order, and first derives any layer that one requires from the layers that a batch has.

    Attributes:
        tokenizer: It tokenizes plain text as the first component that requires tokens expects.
        jobs: The number of batches that `annotate_batches` processes at once.
        config: The options that it was loaded with.
    """

    def __init__(
        self, components: Sequence[Component], analyzer: KiwiAnalyzer, jobs: int, config: PipelineConfig | None = None
    ) -> None:
        self.components = components
        self.config = config or PipelineConfig(layers=frozenset())
        self.jobs = jobs
        consumers = [component for component in components if isinstance(component, TokenConsumer)]
        self.tokenizer = Tokenizer(consumers[0].splits_punctuation if consumers else False)
        self._needs_kiwi_for_text = consumers[0].needs_kiwi_for_text if consumers else False
        self._analyzer = analyzer
        self._has_annotated = False

    @classmethod
    def load(
        cls, config: PipelineConfig, jobs: int | None = None, backends: Mapping[Layer, Backend] | None = None
    ) -> Pipeline:
        """Load the components that produce `config.layers`. `jobs` defaults to the number of available cores.

        A layer that is in `backends` uses that backend, and its network is not loaded.

        Raises:
            GumunError: A model cannot be loaded, or does not support an option.
        """
        jobs = jobs or count_available_cores()
        analyzer = KiwiAnalyzer(jobs, config.user_dictionary)
        components = [
            entry.load_component(config, analyzer, jobs, (backends or {}).get(entry.layer))
            for entry in select_components(config)
        ]
        return cls(components, analyzer, jobs, resolve_paths(config))

    @cached_property
    def _reference(self) -> PipelineReference:
        return create_reference(self.config, None if self.jobs == count_available_cores() else self.jobs)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_reference, self._reference

    @property
    def uses_all_cores(self) -> bool:
        """Whether one call of `annotate_batch` keeps every core busy."""
        return any(component.uses_all_cores for component in self.components)

    @property
    def can_replicate_per_process(self) -> bool:
        """Whether a copy in each worker process would take little memory.

        Only the input shows whether Kiwi is needed, so this is false until a batch has been annotated without it.
        """
        are_replicable = all(component.can_replicate_per_process for component in self.components)
        return are_replicable and self._has_annotated and not self._analyzer.is_loaded

    def tokenize_batch(self, batch: DocumentBatch) -> DocumentBatch:
        """Return `batch` with tokens, and with Kiwi's morphology if the component that reads them needs it."""
        batch = self.tokenizer.annotate_batch(batch)
        return add_kiwi_morphology(batch, self._analyzer) if self._needs_kiwi_for_text else batch

    def annotate_batch(self, batch: DocumentBatch) -> DocumentBatch:
        """Return `batch` with every component's layers. Several threads may call this at once."""
        if batch.words is None and batch.passages is None:
            return batch
        if self.config.restore_spaces and batch.words is None:
            spaces = RestoredSpaces(batch, self._analyzer)
            batch = spaces.remove_spaces(self._apply_components(spaces.spaced_batch))
        else:
            batch = self._apply_components(batch)
        if batch.words is not None and self.config.offsets:
            batch = add_token_ranges(batch)
        if batch.words is not None and Layer.ENTITIES in self.config.layers:
            batch = write_entities_to_misc(batch)
        return batch

    def _apply_components(self, batch: DocumentBatch) -> DocumentBatch:
        if batch.words is None and Layer.TOKENS in self.config.layers:
            batch = self.tokenize_batch(batch)
        for component in self.components:
            if batch.words is None and component.requires & self.tokenizer.provides:
                batch = self.tokenize_batch(batch)
            if Layer.TEXT in component.requires:
                batch = batch.add_passages()
            batch = component.annotate_batch(batch)
        if batch.passages or (batch.words and batch.words.word_count):
            self._has_annotated = True
        return batch

    def annotate_batches(self, batches: Iterable[DocumentBatch]) -> Iterator[DocumentBatch]:
        """Annotate `batches` in order, on `jobs` threads. Kiwi, NumPy and the backends release the GIL."""
        return self.map_batches(self.annotate_batch, batches)

    def map_batches[T, R](self, function: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
        """Apply `function`, which calls `annotate_batch`, as `annotate_batches` would apply that method."""
        if self.uses_all_cores or self.jobs == 1:
            return map(function, batches)
        return map_in_order(function, batches, ThreadPoolExecutor(self.jobs), self.jobs + 1)
