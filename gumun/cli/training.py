"""What the training commands share: their options, their progress display, and the call of the driver."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gumun.cli.context import CommandContext
from gumun.cli.options import Decorator, combine_options, device_option
from gumun.cli.output import print_message
from gumun.training.options import TrainingOptions
from gumun.training.reporter import EpochResult, TrainingReporter

if TYPE_CHECKING:
    from gumun.model_store.config import Settings
    from gumun.model_store.manifest import ModelHeader
    from gumun.training.recipe import TrainingRecipe


def collect_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Pass `command` one `options` argument in place of the parameters that are fields of `TrainingOptions`."""

    @wraps(command)
    def run_command(*arguments: Any, epochs: int | None, **parameters: Any) -> None:
        names = [field.name for field in fields(TrainingOptions) if field.name in parameters]
        values = {name: parameters.pop(name) for name in names}
        if epochs:
            values["assignments"] += (("training.epochs", epochs),)
        options = TrainingOptions(**values, has_unlabeled_text=bool(parameters.get("unlabelled")))
        command(*arguments, options=options, **parameters)

    return run_command


settings_options = combine_options(
    click.option(
        "-o",
        "--output",
        "output_directory",
        required=True,
        type=click.Path(path_type=Path),
        help="The model directory to write.",
    ),
    click.option("--config", type=click.Path(dir_okay=False), help="A TOML file that overrides the preset's settings."),
    click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="One setting: encoder.layers=3."),
    click.option("--epochs", type=click.IntRange(1), help="Short for --set training.epochs=N."),
    click.option("--force", is_flag=True, help="Replace an existing model or checkpoint."),
)
resume_option = click.option("--resume", is_flag=True, help="Continue an interrupted run from its checkpoint.")
_teacher_options = combine_options(
    click.option("--teacher", metavar="MODEL", help="Also learn from this model's labels for --unlabelled."),
    click.option("--unlabelled", multiple=True, type=click.Path(), help="Plain text, or a corpus, for the teacher."),
)


def add_training_options(preset_help: str, *, supports_teacher: bool = True) -> Decorator:
    """Return the options of a `train` command, which receives `options`, `inputs`, `dev` and any `unlabelled`."""
    dev_help = "Data that selects the best epoch.  [default: held out from TRAIN]"
    return combine_options(
        click.argument("inputs", nargs=-1, type=click.Path(allow_dash=True), metavar="TRAIN..."),
        click.option("--dev", multiple=True, type=click.Path(), help=dev_help),
        click.option("--preset", help=preset_help),
        settings_options,
        click.option("--init", metavar="MODEL", help="Fine-tune this model."),
        *([_teacher_options] if supports_teacher else []),
        resume_option,
        device_option,
        collect_training_options,
    )


def format_scores(scores: dict[str, float]) -> str:
    return "  ".join(f"{name} {score:.2f}" for name, score in scores.items())


class ConsoleReporter(TrainingReporter):
    def __init__(self, context: CommandContext) -> None:
        self._progress = context.create_progress()
        self._task_id = self._progress.add_task("Training", total=1) if self._progress else None

    def log_message(self, message: str) -> None:
        print_message(message)

    def report_progress(self, fraction: float) -> None:
        if self._progress and self._task_id is not None:
            self._progress.update(self._task_id, completed=fraction)

    def report_epoch(self, result: EpochResult) -> None:
        width = len(str(result.epoch_count))
        best_marker = "  best" if result.is_best else ""
        print_message(
            f"epoch {result.epoch:>{width}}/{result.epoch_count}  loss {result.loss:.3f}  "
            f"dev {format_scores(result.scores)}  {result.seconds:.0f} s{best_marker}"
        )


def run_training[SettingsT: Settings, ConfigT: ModelHeader](
    context: CommandContext, recipe: TrainingRecipe[SettingsT, ConfigT], options: TrainingOptions
) -> ConfigT:
    """Train with progress on the console. After an interrupt, say how to resume."""
    from gumun.training.driver import list_checkpoint_paths, train_model

    try:
        return train_model(recipe, options, ConsoleReporter(context))
    except KeyboardInterrupt:
        checkpoint_path = list_checkpoint_paths(options.output_directory)[0]
        if checkpoint_path.exists():
            print_message(f"Interrupted. Run the same command with --resume to continue from {checkpoint_path}.")
        else:
            print_message("Interrupted before any checkpoint was written. Run the same command to start again.")
        raise


def report_model(output_directory: Path, best_epoch: int, scores: dict[str, float]) -> None:
    print_message(f"Wrote {output_directory}, from epoch {best_epoch}: dev {format_scores(scores)}")
