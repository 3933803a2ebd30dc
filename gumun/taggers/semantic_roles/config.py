"""The settings and the `config.json` of a semantic role labeler."""

from msgspec import field

from gumun.model_store.config import (
    LayerCount,
    PositiveInt,
    Section,
    Settings,
    Size,
    TrainingSettings,
    TransformerSettings,
)
from gumun.taggers.config import TaggerConfig

TASK = "srl"


class RoleDecoderSettings(Section, frozen=True, kw_only=True):
    layers: LayerCount = 2
    attention_heads: Size = 8
    identify_arguments: bool = field(default=False, name="finds_arguments")


class RoleTrainingSettings(TrainingSettings, frozen=True, kw_only=True):
    arc_epochs: PositiveInt = 1
    position_epochs: PositiveInt = 1


class RoleSettings(Settings, frozen=True, kw_only=True):
    encoder: TransformerSettings
    decoder: RoleDecoderSettings = field(default_factory=RoleDecoderSettings)
    training: RoleTrainingSettings

    def __post_init__(self) -> None:
        if not self.encoder.model_name:
            raise ValueError("encoder.name must name a pretrained transformer")
        if self.encoder.embedding_size % self.decoder.attention_heads:
            raise ValueError(
                f"encoder.embedding_size ({self.encoder.embedding_size}) must be a multiple of "
                f"decoder.attention_heads ({self.decoder.attention_heads})"
            )


class RoleConfig(TaggerConfig, frozen=True):
    settings: RoleSettings
