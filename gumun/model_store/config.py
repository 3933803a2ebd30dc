"""The sections of training settings that several tasks share. Each task combines them in a `Settings` subclass.

An attribute that is declared with `field(name=...)` has that other key in presets, `--set` and `config.json`.
"""

from pathlib import Path
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct, field
from msgspec.structs import replace

Size = Annotated[int, Meta(ge=1, le=4096)]
LayerCount = Annotated[int, Meta(ge=1, le=16)]
PositiveInt = Annotated[int, Meta(ge=1)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]
Rate = Annotated[float, Meta(ge=0, le=100)]

_PATH_ATTRIBUTES = ("model_name", "vectors", "language_model")


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of settings. The preset that first sets a key documents it.

    Give a new key a default that keeps the previous behavior. Saved models then still load, and checkpoints still
    resume, because a run's fingerprint omits defaults.
    """


class TransformerSettings(Section, frozen=True, kw_only=True):
    """A pretrained transformer, if `model_name` is set, and the word vectors that are computed from it."""

    embedding_size: Size
    input_dropout: Fraction
    dropout: Fraction
    model_name: str = field(default="", name="name")
    layer_limit: NonNegativeInt = field(default=0, name="kept_layers")
    frozen_layers: NonNegativeInt = 0
    frozen: bool = False
    mix_layers: bool = False
    pooling: Literal["ends", "sum", "covering"] = "ends"
    subword_input: Literal["words", "morphemes", "tagged-morphemes"] = field(default="words", name="pieces_of")


class EncoderSettings(TransformerSettings, frozen=True, kw_only=True):
    """A recurrent encoder over feature embeddings and the optional transformer."""

    min_count: PositiveInt
    hidden_size: Size
    layers: LayerCount
    feature_dropout: Fraction
    features: bool = True
    vectors: str = ""
    max_vectors: PositiveInt = 50_000

    # These are settings only in `WordEncoderSettings`. Any other encoder has them disabled.
    @property
    def morphemes(self) -> Literal["none", "cnn", "lstm"]:
        return "none"

    @property
    def language_model(self) -> str:
        return ""

    @property
    def is_joint(self) -> bool:
        return False

    @property
    def has_only_features(self) -> bool:
        """Whether feature embeddings are the encoder's only input."""
        return not (self.model_name or self.language_model) and self.morphemes == "none"

    def __post_init__(self) -> None:
        has_embeddings = self.features or self.morphemes != "none"
        if not (has_embeddings or self.model_name or self.language_model):
            raise ValueError("the encoder has no input; set features, morphemes, name or language_model")
        if self.vectors and not has_embeddings:
            raise ValueError("vectors initialize the embeddings of features or morphemes, but both are disabled")


class WordEncoderSettings(EncoderSettings, frozen=True, kw_only=True):
    """An encoder of words, which can also read their morphemes and the states of a language model."""

    morphemes: Literal["none", "cnn", "lstm"] = "none"
    morpheme_size: Size = 300
    syllable_size: Size = 100
    tag_size: Size = 50
    syllable_cnn_size: Size = field(default=128, name="spelling_size")
    language_model: str = ""
    language_model_tuning: Literal["none", "before", "joint"] = "none"
    is_joint: bool = field(default=False, name="joint")
    character_size: Size = 64
    character_hidden_size: Size = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language_model_tuning != "none" and not self.language_model:
            raise ValueError("encoder.language_model must name a directory that `gumun pretrain lm` wrote")
        reads_morphemes = self.morphemes != "none" or self.language_model or self.subword_input != "words"
        if self.is_joint and (reads_morphemes or self.vectors or not self.features):
            raise ValueError(
                "a joint encoder predicts morphemes and cannot read them: it requires features=true, "
                "morphemes='none', pieces_of='words', and no language_model or vectors"
            )


class CharacterEncoderSettings(EncoderSettings, frozen=True, kw_only=True):
    """An encoder of characters."""

    kiwi: bool = False
    kind: Literal["recurrent", "char-attention"] = "recurrent"
    attention_heads: Annotated[int, Meta(ge=0, le=64)] = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pooling != "covering":
            raise ValueError(f"an encoder of characters requires pooling='covering', got {self.pooling!r}")
        if self.kind == "char-attention" and self.attention_heads and 2 * self.hidden_size % self.attention_heads:
            raise ValueError(
                f"twice hidden_size ({2 * self.hidden_size}) must be a multiple of "
                f"attention_heads ({self.attention_heads})"
            )


class TrainingSettings(Section, frozen=True, kw_only=True):
    """The settings of the training loop."""

    epochs: NonNegativeInt
    max_epochs: PositiveInt
    max_training_words: PositiveInt = field(name="word_budget")
    batch_words: PositiveInt
    learning_rate: Rate
    weight_decay: Rate
    embedding_learning_rate: Rate
    embedding_weight_decay: Rate
    warmup: Fraction
    precision: Literal["auto", "float32"]
    dev_fraction: Annotated[float, Meta(gt=0, lt=1)] = field(name="held_out")
    seed: NonNegativeInt
    pretrained_learning_rate: Rate = 0.00005
    max_grad_norm: Rate = field(default=0.0, name="max_gradient")


class DistillationSettings(TrainingSettings, frozen=True, kw_only=True):
    """The training settings of a task that can learn from a teacher."""

    gold_fraction: Fraction = field(default=0.0, name="gold_share")


class Settings(Section, frozen=True, kw_only=True):
    """The base class of each task's settings. Every field is a `Section`."""

    encoder: Section

    def strip_paths(self) -> Self:
        """Return a copy with file names in place of local paths, which a shared model must not disclose."""
        paths = {attribute: getattr(self.encoder, attribute, "") for attribute in _PATH_ATTRIBUTES}
        names = {key: Path(path).resolve().name for key, path in paths.items() if path and Path(path).exists()}
        return replace(self, encoder=replace(self.encoder, **names))


class LanguageModelSettings(Settings, frozen=True, kw_only=True):
    encoder: WordEncoderSettings
    training: TrainingSettings
