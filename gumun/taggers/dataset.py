"""The annotated sentences that a tagger is trained or scored on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import compress

from gumun.corpus.partitioning import select_dev_set
from gumun.document.batch import DocumentBatch
from gumun.document.entities import Passage, normalize_for_comparison
from gumun.document.frames import Propositions
from gumun.errors import GumunError, OnReject
from gumun.model_store.config import TrainingSettings
from gumun.model_store.model_card import DatasetSummary, get_display_name
from gumun.taggers.config import MAX_LABELS
from gumun.training.reporter import TrainingReporter


@dataclass(frozen=True)
class LabeledDataset[T: Passage | Propositions]:
    """Sentences that are not blank, and for each the name of its file.

    Attributes:
        is_held_out: Whether the sentences were split from the training set.
    """

    items: list[T]
    item_file_names: list[str]
    is_held_out: bool = False

    @property
    def file_names(self) -> list[str]:
        return list(dict.fromkeys(self.item_file_names))

    def summarize(self) -> DatasetSummary:
        word_count = sum(len(item.text.split()) for item in self.items)
        return DatasetSummary([] if self.is_held_out else self.file_names, len(self.items), word_count)

    def check_labels(self, labels: set[str]) -> None:
        """Raise `GumunError` unless a model can have `labels`, which are this dataset's."""
        if not 0 < len(labels) <= MAX_LABELS:
            file_names = ", ".join(self.file_names) or "the input"
            raise GumunError(f"{file_names}: expected 1 to {MAX_LABELS} distinct labels, got {len(labels):,}")


def read_dataset[T: Passage | Propositions](
    batches: Iterable[DocumentBatch], get_items: Callable[[DocumentBatch], Sequence[T]], on_reject: OnReject
) -> LabeledDataset[T]:
    """Return the items of `batches`.

    Raises:
        GumunError: An item is not annotated.
    """
    dataset = LabeledDataset[T]([], [])
    for batch in batches:
        for reject in batch.all_rejects:
            on_reject(reject)
        items = [item for item in get_items(batch) if item.text.strip()]
        for item in items:
            if (item.entities if isinstance(item, Passage) else item.frames) is None:
                annotation = "entity tags" if isinstance(item, Passage) else "semantic roles"
                raise GumunError(f"{batch.path}:{item.line}: there are no {annotation}; check `format`")
        dataset.items.extend(items)
        dataset.item_file_names.extend([get_display_name(batch.path)] * len(items))
    return dataset


def split_dev_set[T: Passage | Propositions](
    train: LabeledDataset[T], dev: LabeledDataset[T] | None, settings: TrainingSettings, reporter: TrainingReporter
) -> tuple[LabeledDataset[T], LabeledDataset[T]]:
    """Return the training set and the dev set. If `dev` is None, it is held out from `train`.

    Raises:
        GumunError: Either set would be empty.
    """
    if dev is not None:
        if not dev.items:
            raise GumunError("`dev` has no labelled sentence")
        return train, dev
    texts = (normalize_for_comparison(item.text).encode(errors="replace") for item in train.items)
    keys = [blake2b(text, digest_size=12).digest() for text in texts]
    is_dev = select_dev_set(keys, settings.dev_fraction, settings.seed)
    reporter.log_message(f"There is no dev set, so {is_dev.sum():,} of the sentences are held out as one.")

    def select_items(mask: list[bool], is_held_out: bool) -> LabeledDataset[T]:
        items = list(compress(train.items, mask))
        return LabeledDataset(items, list(compress(train.item_file_names, mask)), is_held_out)

    return select_items((~is_dev).tolist(), is_held_out=False), select_items(is_dev.tolist(), is_held_out=True)
