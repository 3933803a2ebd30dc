"""The `ner` commands."""

from functools import partial
from typing import Any

import click

from gumun.cli.context import CommandContext
from gumun.cli.jobs import infer_output_format, job_options, model_option, resolve_option_path, run_job_command
from gumun.cli.options import add_input_options, device_option, restore_spaces_option, table_options, user_dict_option
from gumun.cli.scoring import report_span_scores, scoring_arguments
from gumun.cli.training import add_training_options, report_model, run_training
from gumun.document.layers import Layer
from gumun.formats.registry import list_input_formats, list_output_formats
from gumun.pipeline.config import PipelineConfig
from gumun.training.options import TrainingOptions

_TEXT_FIELDS: dict[str, Any] = {"layer": Layer.ENTITIES, "accepts_text": True}
_ANNOTATED_FIELDS = _TEXT_FIELDS | {"is_annotated": True}
_add_input_options = add_input_options(list_input_formats(Layer.ENTITIES, accepts_text=True))


@click.group()
def ner() -> None:
    """Named entities: train a tagger, tag and score."""


@ner.command()
@add_training_options("fast, characters, word-context, char-attention or transformer.  [default: fast]")
@_add_input_options
def train(
    context: CommandContext,
    options: TrainingOptions,
    inputs: tuple[str, ...],
    dev: tuple[str, ...],
    unlabelled: tuple[str, ...],
) -> None:
    """Train a tagger on files with entities."""
    from gumun.formats.base import ReadOptions
    from gumun.formats.reader import read_batches
    from gumun.taggers.entities.recipe import EntityRecipe

    train_batches = context.read_batches(context.find_sources(inputs), **_ANNOTATED_FIELDS)
    dev_batches = context.read_batches(context.find_sources(dev), **_ANNOTATED_FIELDS) if dev else None
    # --from applies only to the annotated files.
    unlabeled_batches = read_batches(
        context.find_sources(unlabelled) if unlabelled else [], ReadOptions(**_TEXT_FIELDS)
    )
    recipe = EntityRecipe(train_batches, dev_batches, unlabeled_batches, context.report_reject)
    config = run_training(context, recipe, options)
    report_model(options.output_directory, config.best_epoch, config.dev_scores)


@ner.command()
@model_option("ko-ner")
@click.option(
    "--to",
    type=click.Choice(list_output_formats(Layer.ENTITIES), False),
    help="Output format.  [default: documents for a table, bio or conllu for a column file, otherwise jsonl]",
)
@table_options
@restore_spaces_option
@user_dict_option
@device_option
@job_options
@_add_input_options
def tag(
    context: CommandContext,
    model: str | None,
    to: str | None,
    text_field: str | None,
    id_field: str | None,
    restore_spaces: bool,
    user_dictionary: str | None,
    device: str,
    **job_arguments: Any,
) -> None:
    """Find the entities in plain text, a table or a corpus."""
    from gumun.jobs.spec import JobSpec

    to = infer_output_format(to, job_arguments["output"], Layer.ENTITIES)
    config = PipelineConfig(
        layers=frozenset({Layer.ENTITIES, Layer.TOKENS} if to == "conllu" else {Layer.ENTITIES}),
        restore_spaces=restore_spaces,
        entity_model=model,
        device=device,
        user_dictionary=resolve_option_path(user_dictionary),
    )
    read_options = context.create_read_options(text_field=text_field, id_field=id_field, **_TEXT_FIELDS)
    spec = JobSpec(read_options, config, to, Layer.ENTITIES)
    run_job_command(context, spec, "Tagging", **job_arguments)


@ner.command()
@scoring_arguments
@click.option("--klue", is_flag=True, help="Add KLUE's macro F1 over entity types and over characters.")
@_add_input_options
def evaluate(context: CommandContext, gold: str, systems: tuple[str, ...], as_json: bool, klue: bool) -> None:
    """Score entities, as seqeval's strict mode does.

    With no SYSTEM, or -, the tagged file is read from standard input.
    """
    from gumun.evaluation.entities import score_entities

    report_span_scores(context, gold, systems, as_json, partial(score_entities, klue=klue), **_ANNOTATED_FIELDS)
