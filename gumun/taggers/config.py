"""What the model directories of the entity tagger and the role labeler have in common."""

from typing import Annotated

from msgspec import Meta

from gumun.decoding.viterbi import extract_labels
from gumun.model_store.config import TransformerSettings
from gumun.model_store.manifest import ModelManifest
from gumun.model_store.model_card import (
    DatasetSummary,
    format_header,
    format_inline_code,
    format_provenance,
    format_score_table,
)

MAX_LABELS = 500  # the CRF's time grows with the square of the label count
CRF_TRANSITIONS = "crf.transitions"  # the name of a weight

_TagName = Annotated[str, Meta(pattern=r"\A(O|[BI]-\S+)\Z")]


class TaggerConfig(ModelManifest, frozen=True):
    """A tagger's `config.json`. A subclass narrows `settings`.

    Attributes:
        unlabelled: The text that `teacher` labeled.
        trees: The treebank of a role labeler's parsing stage.
        splits_punctuation: Whether punctuation is a token of its own in a role labeler's training data.
    """

    tags: Annotated[list[_TagName], Meta(min_length=1, max_length=2 * MAX_LABELS + 1)]
    train: DatasetSummary
    dev: DatasetSummary
    best_epoch: int
    dev_scores: dict[str, float]
    init: str | None = None
    teacher: str | None = None
    unlabelled: DatasetSummary | None = None
    trees: DatasetSummary | None = None
    splits_punctuation: bool = False

    @property
    def labels(self) -> list[str]:
        return extract_labels(self.tags)


def format_tagger_card(title: str, command: str, config: TaggerConfig, encoder: TransformerSettings) -> str:
    """Return the model card of a tagger that `gumun COMMAND` runs."""
    items = [
        f"Labels: {', '.join(map(format_inline_code, config.labels))}",
        f"Training data: {config.train}",
        f"Dev data: {config.dev}",
    ]
    if config.trees:
        items.append(f"Trees: {config.trees}")
    items += format_provenance(encoder, config.init, config.teacher, config.unlabelled)
    item_list = "\n".join(f"- {item}" for item in items)
    return f"""{format_header(title, command, config)}
{item_list}

## Scores

These scores selected epoch {config.best_epoch}.

{format_score_table(config.dev_scores)}"""
