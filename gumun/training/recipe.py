"""The interface between the training driver and a task."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Buffer, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from gumun import __version__
from gumun.model_store.config import Settings, TrainingSettings
from gumun.model_store.manifest import FORMAT_VERSION, ModelHeader
from gumun.model_store.migrations import get_fingerprint_settings
from gumun.model_store.resolution import ModelReference
from gumun.training.distributed import get_local_rank
from gumun.training.reporter import TrainingReporter

if TYPE_CHECKING:
    import torch

    from gumun.training.distillation import TeacherCache
    from gumun.training.loop import Task


@dataclass(frozen=True)
class TrainingPlan[SettingsT: Settings]:
    """The validated options of one run.

    Attributes:
        init: The model to fine-tune.
        teacher: The model that labels the unlabeled text, with the cache of its labels.
        device_name: The requested device, for a teacher's predictor.
        on_gpu: Whether `settings` were loaded with the preset's `on_gpu` tables.
    """

    task: str
    preset: str
    settings: SettingsT
    init: ModelReference | None
    teacher: TeacherCache | None
    device_name: str
    reporter: TrainingReporter
    on_gpu: bool = False

    @cached_property
    def device(self) -> torch.device:
        """The device of this process. The processes of one machine take its GPUs in turn."""
        import torch

        from gumun.inference.devices import find_device

        if find_device(self.device_name).type == "cuda":
            torch.cuda.set_device(get_local_rank() % torch.cuda.device_count())
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("cpu")

    @property
    def fingerprint_settings(self) -> dict[str, dict[str, Any]]:
        """The settings in the form that a stage's fingerprint must include, as JSON."""
        return get_fingerprint_settings(self.task, self.settings)

    @property
    def manifest_fields(self) -> dict[str, Any]:
        """The fields of `ModelManifest`, and the names of `init` and `teacher`, for the model's `config.json`."""
        return {
            "format_version": FORMAT_VERSION,
            "task": self.task,
            "gumun_version": __version__,
            "preset": self.preset,
            "settings": self.settings.strip_paths(),
            "init": self.init.name if self.init else None,
            "teacher": self.teacher.model.name if self.teacher else None,
        }


class TrainingStage(NamedTuple):
    """One run of the training loop, with its own checkpoint.

    Attributes:
        fingerprint: A digest of the data and settings. A checkpoint resumes only a stage with the same fingerprint.
        description: The message that is logged when the stage starts.
    """

    task: Task
    settings: TrainingSettings
    fingerprint: str
    description: str = ""


class TrainingResult(NamedTuple):
    """The best epoch of the last stage, counted from 1, and its dev scores."""

    best_epoch: int
    dev_scores: dict[str, float]


class ExportedModel[ConfigT: ModelHeader](NamedTuple):
    """The content of a model directory.

    Attributes:
        files: Every file except the config and the card, by name.
        stale_names: Files of a replaced model to remove, because they would be read as part of this one.
    """

    config: ConfigT
    card: str
    files: Mapping[str, bytes]
    stale_names: Collection[str] = ()


class TrainingRecipe[SettingsT: Settings, ConfigT: ModelHeader](ABC):
    """How one task is trained. An instance holds the corpora of one run, and must not read them in `__init__`.

    Attributes:
        task: The `task` in the model's `config.json`.
        preset_directory: The task's subdirectory of `model_store/presets`.
        config_type: The struct of the model's `config.json`.
    """

    task: ClassVar[str]
    preset_directory: ClassVar[str]
    default_preset: ClassVar[str]
    settings_type: type[SettingsT]
    config_type: type[ConfigT]

    def get_transfer_settings(self, init: ModelReference, init_task: str) -> Sequence[tuple[str, object]] | None:
        """Return the assignments with which `init`, a model of another task, can initialize this one, or else None."""
        return None

    def check_settings(self, settings: SettingsT) -> None:  # noqa: B027
        """Raise `UsageError` if `settings` contradict the recipe's inputs. It is called before any slow work."""

    @abstractmethod
    def build_stages(self, plan: TrainingPlan[SettingsT]) -> Sequence[TrainingStage]:
        """Read the corpora, build the network on `plan.device`, and return the stages to run, in order."""

    @abstractmethod
    def export_model(self, plan: TrainingPlan[SettingsT], result: TrainingResult) -> ExportedModel[ConfigT]:
        """Serialize the trained network, which has the weights of its best epoch."""

    @abstractmethod
    def load_model(self, model_directory: Path) -> object:
        """Load an exported model as inference does, and raise if that fails."""


def compute_fingerprint(parts: Iterable[Buffer]) -> str:
    """Return the SHA-256 digest of the concatenated `parts`, which are bytes or contiguous arrays."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
