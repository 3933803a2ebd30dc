"""The `pretrain` commands."""

import click

from gumun.cli.context import CommandContext
from gumun.cli.options import add_corpus_options, device_option, line_breaks_option
from gumun.cli.output import print_message
from gumun.cli.training import collect_training_options, format_scores, resume_option, run_training, settings_options
from gumun.document.layers import Layer
from gumun.training.options import TrainingOptions

_text_argument = click.argument("inputs", nargs=-1, type=click.Path(allow_dash=True), metavar="TEXT...")


@click.group()
def pretrain() -> None:
    """Learn vectors or a language model from plain text or a corpus."""


@pretrain.command("vectors")
@_text_argument
@settings_options
@click.option("--characters", is_flag=True, help="Train vectors of characters, in any language, for `gumun ner`.")
@click.option(
    "--jobs", "thread_count", type=click.IntRange(1, 1024), default=1, help="Threads to use. Only 1 is reproducible."
)
@line_breaks_option
@collect_training_options
@add_corpus_options
def pretrain_vectors(
    context: CommandContext,
    options: TrainingOptions,
    inputs: tuple[str, ...],
    characters: bool,
    thread_count: int,
    line_breaks: str,
) -> None:
    """Train morpheme, syllable and tag vectors, for --set encoder.vectors=DIR."""
    from gumun.pretraining.vectors import VectorRecipe

    layer = Layer.ENTITIES if characters else Layer.TREES  # entity formats are read as passages
    batches = context.read_batches(
        context.find_sources(inputs), layer=layer, accepts_text=True, line_breaks=line_breaks
    )
    run_training(context, VectorRecipe(batches, characters, thread_count, context.report_reject), options)
    print_message(f"Wrote {options.output_directory}")


@pretrain.command("lm")
@_text_argument
@settings_options
@click.option("--split-punctuation", is_flag=True, help="Make punctuation in plain text separate tokens.")
@line_breaks_option
@resume_option
@device_option
@collect_training_options
@add_corpus_options
def pretrain_language_model(
    context: CommandContext,
    options: TrainingOptions,
    inputs: tuple[str, ...],
    split_punctuation: bool,
    line_breaks: str,
) -> None:
    """Train the language model of the koelmo preset, for --set encoder.language_model=DIR."""
    batches = context.read_batches(context.find_sources(inputs), accepts_text=True, line_breaks=line_breaks)

    from gumun.pretraining.language_model import LanguageModelRecipe

    config = run_training(context, LanguageModelRecipe(batches, split_punctuation, context.report_reject), options)
    print_message(f"Wrote {options.output_directory}: dev {format_scores(config.dev_scores)}")
