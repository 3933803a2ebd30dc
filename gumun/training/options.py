"""The options of a training run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainingOptions:
    """The options that the training commands and functions share.

    Attributes:
        output_directory: The model directory to write.
        preset: The name of a preset, or None for that of `init`, or else the task's default.
        config: A TOML file whose settings override the preset's.
        assignments: Further overrides, as `section.key=value` or as that key and a value.
        init: The model to fine-tune.
        teacher: The model that labels the recipe's unlabeled text.
        has_unlabeled_text: Whether the caller passed unlabeled text to the recipe.
        resume: Whether to continue from a checkpoint, if there is one.
        force: Whether to replace an existing model or checkpoint.
    """

    output_directory: Path
    preset: str | None = None
    config: str | None = None
    assignments: Sequence[str | tuple[str, object]] = ()
    init: str | Path | None = None
    teacher: str | Path | None = None
    has_unlabeled_text: bool = False
    device: str = "auto"
    resume: bool = False
    force: bool = False
