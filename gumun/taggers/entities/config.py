"""The settings and the `config.json` of an entity tagger."""

from typing import Annotated

from msgspec import Meta, field

from gumun.model_store.config import CharacterEncoderSettings, DistillationSettings, NonNegativeInt, Settings
from gumun.taggers.config import TaggerConfig

TASK = "ner"
GRAPH_FILE = "tags.onnx"

_Weight = Annotated[float, Meta(gt=0, le=1000)]


class EntityEncoderSettings(CharacterEncoderSettings, frozen=True, kw_only=True):
    word_context: bool = False
    normalize_text: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.word_context and self.kind != "recurrent":
            raise ValueError(f"word_context requires kind='recurrent', got {self.kind!r}")


class EntityTrainingSettings(DistillationSettings, frozen=True, kw_only=True):
    repeats: dict[str, _Weight] = field(default_factory=dict)
    max_features: NonNegativeInt = 0
    entity_weight: _Weight = 1.0
    max_length: NonNegativeInt = 0


class EntitySettings(Settings, frozen=True, kw_only=True):
    encoder: EntityEncoderSettings
    training: EntityTrainingSettings

    @property
    def has_graph(self) -> bool:
        """Whether the network is exported for ONNX Runtime."""
        return self.encoder.kind == "recurrent" and self.encoder.has_only_features


class EntityConfig(TaggerConfig, frozen=True):
    settings: EntitySettings
