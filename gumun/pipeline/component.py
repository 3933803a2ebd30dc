"""The interface of one step of a pipeline. A class implements it without importing this module."""

from typing import Protocol, runtime_checkable

from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.inference.backend import Backend


class Component(Protocol):
    """Adds layers to batches."""

    @property
    def requires(self) -> frozenset[Layer]:
        """The layers that a batch must have."""

    @property
    def provides(self) -> frozenset[Layer]:
        """The layers that `annotate_batch` adds or replaces."""

    @property
    def uses_all_cores(self) -> bool:
        """Whether one call keeps every core busy, so that concurrent calls gain nothing."""

    @property
    def can_replicate_per_process(self) -> bool:
        """Whether a copy in each worker process would take little memory."""

    def annotate_batch(self, batch: DocumentBatch) -> DocumentBatch:
        """Return a copy of `batch` with the provided layers. Several threads may call this at once."""


class NetworkComponent(Component, Protocol):
    """A component whose network is behind a backend."""

    backend: Backend


@runtime_checkable
class TokenConsumer(Protocol):
    """A component that requires TOKENS, and so determines how plain text is tokenized."""

    @property
    def splits_punctuation(self) -> bool:
        """Whether punctuation marks are separate tokens in the model's training data."""

    @property
    def needs_kiwi_for_text(self) -> bool:
        """Whether the tokens of plain text must have Kiwi's morphology."""
