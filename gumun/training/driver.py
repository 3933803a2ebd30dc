"""The one training driver: it plans a run, executes a recipe's stages, and replaces the checkpoints with the model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from gumun.errors import GumunError, UsageError
from gumun.inference import gpu_detection
from gumun.io.atomic import StaleTempFiles
from gumun.model_store.config import EncoderSettings, Settings
from gumun.model_store.directory import CARD, CONFIG, write_model_directory
from gumun.model_store.manifest import ModelHeader, ModelManifest, encode_config, read_config
from gumun.model_store.preset_loader import load_settings
from gumun.model_store.resolution import ModelReference
from gumun.training.distillation import TeacherCache
from gumun.training.distributed import get_rank, get_world_size
from gumun.training.options import TrainingOptions
from gumun.training.recipe import ExportedModel, TrainingPlan, TrainingRecipe, TrainingResult, TrainingStage
from gumun.training.reporter import TrainingReporter

MAX_STAGES = 3


def train_model[SettingsT: Settings, ConfigT: ModelHeader](
    recipe: TrainingRecipe[SettingsT, ConfigT], options: TrainingOptions, reporter: TrainingReporter
) -> ConfigT:
    """Train a model and write it to `options.output_directory`.

    The checkpoints are deleted only after the written model has been loaded back.

    Returns:
        The model's `config.json`.

    Raises:
        UsageError: If the options or settings are invalid.
        GumunError: If the destination is in use, the data are unusable, or the model does not load.
    """
    plan = _create_plan(recipe, options, reporter)
    _check_destination(options)
    checkpoint_paths = list_checkpoint_paths(options.output_directory)
    should_resume = options.resume and checkpoint_paths[0].exists()
    if options.resume and not should_resume:
        reporter.log_message(f"There is no checkpoint at {checkpoint_paths[0]}, so training starts from the beginning.")

    stages = recipe.build_stages(plan)
    if not should_resume and get_rank() == 0:
        _remove_checkpoints(checkpoint_paths)
    result = _run_stages(stages, checkpoint_paths, should_resume, plan)
    model = recipe.export_model(plan, result)
    if get_rank() == 0:
        _write_model(recipe, model, options.output_directory)
        _remove_checkpoints(checkpoint_paths)
    return model.config


def list_checkpoint_paths(output_directory: Path) -> list[Path]:
    """Return the checkpoint path of each possible stage. They are siblings of the model directory."""
    output_directory = output_directory.resolve()
    suffixes = ["", *(f"-{stage_number}" for stage_number in range(2, MAX_STAGES + 1))]
    return [output_directory.with_name(f"{output_directory.name}.checkpoint{suffix}") for suffix in suffixes]


def _create_plan[SettingsT: Settings, ConfigT: ModelHeader](
    recipe: TrainingRecipe[SettingsT, ConfigT], options: TrainingOptions, reporter: TrainingReporter
) -> TrainingPlan[SettingsT]:
    if bool(options.teacher) != options.has_unlabeled_text:
        raise UsageError("`teacher` and `unlabelled` must be passed together")
    init = ModelReference.resolve(options.init) if options.init else None
    preset = options.preset or recipe.default_preset
    assignments = list(options.assignments)
    initial_settings = None
    if init:
        init_task = read_config(init.directory, ModelHeader).task
        transfer_settings = None if init_task == recipe.task else recipe.get_transfer_settings(init, init_task)
        if transfer_settings is None:
            manifest = cast(ModelManifest, read_config(init.directory, recipe.config_type, recipe.task))
            if options.preset not in (None, manifest.preset):
                raise UsageError(f"`init` keeps the model's preset, {manifest.preset!r}, but got {options.preset!r}")
            preset = manifest.preset
            initial_settings = cast(SettingsT, manifest.settings)
        else:
            assignments += transfer_settings
    on_gpu = init is None and _should_use_gpu_settings(options)
    settings = load_settings(
        recipe.settings_type,
        preset,
        options.config,
        assignments,
        preset_directory=recipe.preset_directory,
        initial=initial_settings,
        has_teacher=options.has_unlabeled_text,
        on_gpu=on_gpu,
    )
    if init and isinstance(settings.encoder, EncoderSettings) and settings.encoder.vectors:
        raise UsageError("encoder.vectors cannot be set with `init`, whose embeddings are the initial ones")
    recipe.check_settings(settings)

    teacher = None
    if options.teacher:
        cache_directory = list_checkpoint_paths(options.output_directory)[0].with_suffix(".labels")
        teacher = TeacherCache(ModelReference.resolve(options.teacher), cache_directory, reporter)
    return TrainingPlan(recipe.task, preset, settings, init, teacher, options.device, reporter, on_gpu)


def _should_use_gpu_settings(options: TrainingOptions) -> bool:
    """Return whether one process trains on a GPU. A resumed run keeps its first answer, on any device."""
    checkpoint_path = list_checkpoint_paths(options.output_directory)[0]
    if options.resume and checkpoint_path.exists():
        from gumun.training.checkpoint import read_on_gpu

        return read_on_gpu(checkpoint_path)
    return options.device != "cpu" and get_world_size() == 1 and gpu_detection.count_gpus() > 0


def _check_destination(options: TrainingOptions) -> None:
    """Refuse a destination that would lose a model, a checkpoint or other files, or fail only after training."""
    directory = options.output_directory
    if os.path.ismount(directory) or directory.resolve() == Path.cwd():
        raise GumunError(f"{directory}: a model replaces its whole directory at once; name a new one inside this one")
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        try:
            read_config(directory, ModelHeader)
        except GumunError:
            raise GumunError(f"{directory}: exists and is not a gumun model; choose another directory") from None
        if not options.force:
            raise GumunError(f"{directory}: a model already exists; `force=True` replaces it")
    checkpoint_path = list_checkpoint_paths(directory)[0]
    if checkpoint_path.exists() and not (options.force or options.resume):
        raise GumunError(
            f"{checkpoint_path}: an unfinished run exists; `resume=True` continues it, and `force=True` starts again"
        )
    checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(checkpoint_path.parent, os.W_OK):
        raise GumunError(f"{checkpoint_path.parent}: no permission to write to this directory")


def _run_stages[SettingsT: Settings](
    stages: Sequence[TrainingStage], checkpoint_paths: list[Path], should_resume: bool, plan: TrainingPlan[SettingsT]
) -> TrainingResult:
    result = TrainingResult(0, {})
    for index, stage in enumerate(stages):
        # A recipe without stages, such as that of word vectors, never imports PyTorch.
        from gumun.training.checkpoint import Checkpoint
        from gumun.training.loop import train_task

        if stage.description:
            plan.reporter.log_message(stage.description)
        checkpoint = Checkpoint(checkpoint_paths[index], stage.fingerprint, plan.on_gpu)
        resume = should_resume and checkpoint.path.exists()
        state = train_task(stage.task, stage.settings, plan.reporter, checkpoint, resume=resume)
        result = TrainingResult(state.best_epoch, state.best_scores)
    return result


def _write_model[SettingsT: Settings, ConfigT: ModelHeader](
    recipe: TrainingRecipe[SettingsT, ConfigT], model: ExportedModel[ConfigT], output_directory: Path
) -> None:
    def verify_model(temp_directory: Path) -> None:
        try:
            recipe.load_model(temp_directory)
        except GumunError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise GumunError(
                f"{output_directory}: the trained model does not load ({cause}), so it was not written; "
                "any checkpoint is preserved"
            ) from error

    files = {CONFIG: encode_config(model.config), CARD: model.card.encode(), **model.files}
    write_model_directory(output_directory, files, model.stale_names, verify_model)


def _remove_checkpoints(checkpoint_paths: list[Path]) -> None:
    # The first stage's checkpoint marks an unfinished run, so it is removed last.
    for path in reversed(checkpoint_paths):
        path.unlink(missing_ok=True)
        StaleTempFiles().remove(path)
