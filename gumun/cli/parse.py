"""The `parse` command."""

from typing import Any

import click

from gumun.cli.context import CommandContext
from gumun.cli.jobs import (
    infer_output_format,
    job_options,
    model_option,
    resolve_model_name,
    resolve_option_path,
    run_job_command,
)
from gumun.cli.options import (
    add_corpus_options,
    device_option,
    line_breaks_option,
    restore_spaces_option,
    table_options,
    user_dict_option,
)
from gumun.document.layers import Layer
from gumun.formats.registry import DOCUMENTS, PARQUET, list_output_formats
from gumun.pipeline.config import MORPHOLOGY_SOURCES, PipelineConfig

_OUTPUT_FORMATS = list(dict.fromkeys(list_output_formats(Layer.TREES) + list_output_formats(Layer.FRAMES)))
# These have a MISC column, or fields of their own for what is written into it.
_FORMATS_WITH_MISC = ("conllu", "conllup", "jsonl", DOCUMENTS, PARQUET)


def _check_output_format(to: str | None, layer: Layer, misc_flags: dict[str, bool]) -> None:
    """Raise `click.UsageError` if the format `to` cannot hold `layer`, or what one of the set flags adds."""
    if to is None:
        return
    formats = list_output_formats(layer)
    if to not in formats and layer == Layer.FRAMES:
        raise click.UsageError(f"--to {to} cannot hold the roles of --role-model; use one of {', '.join(formats)}")
    if to not in formats:
        raise click.UsageError(f"--to {to} is a format of semantic roles, and needs --role-model")
    for flag, is_set in misc_flags.items():
        if is_set and to not in _FORMATS_WITH_MISC:
            raise click.UsageError(f"{flag} writes into MISC, which --to {to} does not have")


@click.command()
@model_option("ko")
@click.option("--treebank", help="The treebank whose conventions to follow.  [default: the model's first]")
@click.option(
    "--to",
    type=click.Choice(_OUTPUT_FORMATS, False),
    help="Output format.  [default: documents for a table; otherwise conllu, or conllup with --role-model]",
)
@table_options
@click.option("--entities", is_flag=True, help="Also find named entities.")
@click.option(
    "--entity-model", metavar="MODEL", callback=resolve_model_name, help="Implies --entities.  [default: ko-ner]"
)
@click.option("--role-model", metavar="MODEL", callback=resolve_model_name, help="Also label semantic roles.")
@click.option("--offsets", is_flag=True, help="Write each word's range in its text into MISC.")
@click.option(
    "--morphology",
    type=click.Choice(MORPHOLOGY_SOURCES),
    default="auto",
    show_default=True,
    help="What fills empty LEMMA and XPOS: nothing, a joint model, or Kiwi. auto prefers the model.",
)
@line_breaks_option
@restore_spaces_option
@user_dict_option
@click.option("--confidence", is_flag=True, help="Write the probability that each arc is correct into MISC.")
@click.option("--beam", type=click.IntRange(1, 100), default=1, help="Beam size of a stack-pointer model.")
@device_option
@job_options
@add_corpus_options
def parse(
    context: CommandContext,
    model: str | None,
    treebank: str | None,
    to: str | None,
    text_field: str | None,
    id_field: str | None,
    entities: bool,
    entity_model: str | None,
    role_model: str | None,
    offsets: bool,
    morphology: str,
    line_breaks: str,
    restore_spaces: bool,
    user_dictionary: str | None,
    confidence: bool,
    beam: int,
    device: str,
    **job_arguments: Any,
) -> None:
    """Add morphology and dependency trees to plain text, a table or a corpus."""
    from gumun.jobs.spec import JobSpec

    entities = entities or entity_model is not None
    output_layer = Layer.FRAMES if role_model else Layer.TREES
    to = infer_output_format(to, job_arguments["output"], output_layer)
    _check_output_format(to, output_layer, {"--confidence": confidence, "--entities": entities, "--offsets": offsets})
    layers = {Layer.TREES, output_layer}
    if entities:
        layers.add(Layer.ENTITIES)
    config = PipelineConfig(
        layers=frozenset(layers),
        model=model,
        entity_model=entity_model,
        role_model=role_model,
        device=device,
        morphology=morphology,
        user_dictionary=resolve_option_path(user_dictionary),
        treebank=treebank,
        confidence=confidence,
        beam=beam,
        offsets=offsets,
        restore_spaces=restore_spaces,
    )
    read_options = context.create_read_options(
        accepts_text=True, line_breaks=line_breaks, text_field=text_field, id_field=id_field
    )
    run_job_command(context, JobSpec(read_options, config, to, output_layer), "Parsing", **job_arguments)
