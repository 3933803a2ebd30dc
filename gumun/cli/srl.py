"""The `srl` commands."""

from typing import Any

import click

from gumun.cli.context import CommandContext
from gumun.cli.jobs import infer_output_format, job_options, model_option, resolve_option_path, run_job_command
from gumun.cli.options import (
    add_input_options,
    device_option,
    line_breaks_option,
    restore_spaces_option,
    table_options,
    user_dict_option,
    words_option,
)
from gumun.cli.scoring import report_span_scores, scoring_arguments
from gumun.cli.training import add_training_options, report_model, run_training
from gumun.document.layers import Layer
from gumun.formats.registry import list_input_formats, list_output_formats
from gumun.pipeline.config import PipelineConfig
from gumun.training.options import TrainingOptions

_add_input_options = add_input_options(list_input_formats(Layer.FRAMES, accepts_text=True))


def _build_read_fields(words: tuple[str, ...]) -> dict[str, Any]:
    """Return the fields of `ReadOptions` for a file with roles, and for the value of --words."""
    return {"layer": Layer.FRAMES, "word_paths": tuple(map(resolve_option_path, words))}


@click.group()
def srl() -> None:
    """Semantic roles: train a labeller, label and score."""


@srl.command()
@add_training_options("pipeline or baseline.  [default: pipeline]", supports_teacher=False)
@click.option(
    "--trees", multiple=True, type=click.Path(), help="A treebank for the parser.  [default: the files' own trees]"
)
@words_option
@_add_input_options
def train(
    context: CommandContext,
    options: TrainingOptions,
    inputs: tuple[str, ...],
    dev: tuple[str, ...],
    trees: tuple[str, ...],
    words: tuple[str, ...],
) -> None:
    """Train a labeller on files with semantic roles."""
    from gumun.formats.base import ReadOptions
    from gumun.formats.reader import read_batches
    from gumun.taggers.semantic_roles.recipe import RoleRecipe

    read_fields = _build_read_fields(words)
    train_batches = context.read_batches(context.find_sources(inputs), **read_fields)
    dev_batches = context.read_batches(context.find_sources(dev), **read_fields) if dev else None
    # --from applies only to the files with roles.
    tree_batches = read_batches(context.find_sources(trees), ReadOptions()) if trees else None
    config = run_training(context, RoleRecipe(train_batches, dev_batches, tree_batches, context.report_reject), options)
    report_model(options.output_directory, config.best_epoch, config.dev_scores)


@srl.command()
@model_option(None)
@click.option(
    "--to",
    type=click.Choice(list_output_formats(Layer.FRAMES), False),
    help="Output format.  [default: documents for a table; conll09 or jsonl for that input; otherwise conllup]",
)
@words_option
@table_options
@line_breaks_option
@restore_spaces_option
@user_dict_option
@device_option
@job_options
@_add_input_options
def label(
    context: CommandContext,
    model: str,
    to: str | None,
    words: tuple[str, ...],
    text_field: str | None,
    id_field: str | None,
    line_breaks: str,
    restore_spaces: bool,
    user_dictionary: str | None,
    device: str,
    **job_arguments: Any,
) -> None:
    """Find the arguments of each predicate. Where the file marks no predicates, they are found too."""
    from gumun.jobs.spec import JobSpec

    config = PipelineConfig(
        layers=frozenset({Layer.FRAMES}),
        role_model=model,
        restore_spaces=restore_spaces,
        device=device,
        user_dictionary=resolve_option_path(user_dictionary),
    )
    read_options = context.create_read_options(
        accepts_text=True,
        line_breaks=line_breaks,
        text_field=text_field,
        id_field=id_field,
        **_build_read_fields(words),
    )
    to = infer_output_format(to, job_arguments["output"], Layer.FRAMES)
    run_job_command(context, JobSpec(read_options, config, to, Layer.FRAMES), "Labelling", **job_arguments)


@srl.command()
@scoring_arguments
@words_option
@_add_input_options
def evaluate(
    context: CommandContext, gold: str, systems: tuple[str, ...], as_json: bool, words: tuple[str, ...]
) -> None:
    """Score arguments: one is correct if its predicate, its head and its role are.

    With no SYSTEM, or -, the labelled file is read from standard input.
    """
    from gumun.evaluation.roles import score_roles

    report_span_scores(context, gold, systems, as_json, score_roles, **_build_read_fields(words))
