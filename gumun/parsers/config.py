"""A parser's settings and its `config.json`."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from gumun.document.trees import TreeConstraint
from gumun.errors import UsageError
from gumun.model_store.config import (
    DistillationSettings,
    LayerCount,
    NonNegativeInt,
    PositiveInt,
    Rate,
    Section,
    Settings,
    Size,
    WordEncoderSettings,
)
from gumun.model_store.manifest import ModelManifest, read_config
from gumun.model_store.model_card import DatasetSummary
from gumun.taggers.morphology.config import MorphologyConfig

TASK = "parser"
DEFAULT_MODEL = "ko"
DEFAULT_TREEBANK = "default"  # the name of the treebank whose files are passed without a name


class DecoderSettings(Section, frozen=True, kw_only=True):
    arc_size: Size
    label_size: Size
    constraint: Literal["auto", "head-final", "projective", "non-projective"]
    kind: Literal["biaffine", "stack-pointer"] = "biaffine"
    order: Literal["inside-out", "left-to-right", "right-to-left"] = "inside-out"
    input_size: Size = 256
    hidden_size: Size = 512
    layers: LayerCount = 2
    attention_layers: Annotated[int, Meta(ge=0, le=8)] = 0
    attention_heads: Size = 8

    def __post_init__(self) -> None:
        if self.attention_layers and self.input_size % self.attention_heads:
            raise ValueError(
                f"input_size ({self.input_size}) must be a multiple of attention_heads ({self.attention_heads})"
            )


class ParserTrainingSettings(DistillationSettings, frozen=True, kw_only=True):
    kiwi_probability: Annotated[float, Meta(ge=0, le=1)] = field(name="kiwi_share")
    language_model_epochs: PositiveInt = 2
    repeats: dict[str, Annotated[float, Meta(gt=0, le=1000)]] = field(default_factory=dict)
    max_features: NonNegativeInt = 0
    max_character_features: NonNegativeInt = 0
    auxiliary_morphology: tuple[str, ...] = ()
    morphology_weight: Rate = 1.0


class ParserSettings(Settings, frozen=True, kw_only=True):
    encoder: WordEncoderSettings
    decoder: DecoderSettings
    training: ParserTrainingSettings

    def __post_init__(self) -> None:
        if self.encoder.is_joint and self.decoder.kind != "biaffine":
            raise ValueError(f"encoder.joint requires decoder.kind='biaffine', got {self.decoder.kind!r}")

    @property
    def has_graph(self) -> bool:
        """Whether the network has the architecture of the `fast` preset, which is exported to ONNX."""
        return self.encoder.has_only_features and self.decoder.kind == "biaffine"


class Calibration(Struct, frozen=True):
    """The slope and intercept that map the network's log-odds to the log-odds of being correct on the dev set."""

    head: tuple[float, float]
    arc: tuple[float, float]


class TreebankConfig(Struct, frozen=True, omit_defaults=True):
    """The conventions that one decoder follows. With `tokenization="split"`, punctuation is a separate token."""

    name: str
    labels: list[str]
    constraint: TreeConstraint
    tokenization: Literal["eojeol", "split"] = field(name="tokenisation")
    train: DatasetSummary
    dev: DatasetSummary
    calibration: Calibration | None = None
    morphology: MorphologyConfig | None = None  # in a joint model


class ParserConfig(ModelManifest, frozen=True):
    settings: ParserSettings
    tag_sets: list[str]  # sejong, kaist or other
    treebanks: Annotated[list[TreebankConfig], Meta(min_length=1)]
    best_epoch: int
    dev_scores: dict[str, float]
    init: str | None = None  # the model from which this one was fine-tuned
    teacher: str | None = None
    unlabelled: DatasetSummary | None = None

    def find_treebank(self, name: str | None) -> int:
        """Return the index of the treebank `name`, or 0 for None."""
        names = [treebank.name for treebank in self.treebanks]
        if name is None:
            return 0
        if name not in names:
            raise UsageError(f"the model has no treebank {name!r}; it has {', '.join(names)}")
        return names.index(name)


def read_parser_config(model_directory: Path) -> ParserConfig:
    return read_config(model_directory, ParserConfig, TASK)


def get_graph_names(treebank_index: int) -> tuple[str, str]:
    """Return the names of the ONNX files that score one treebank's arcs and labels."""
    suffix = f"-{treebank_index + 1}" if treebank_index else ""
    return f"arcs{suffix}.onnx", f"labels{suffix}.onnx"
