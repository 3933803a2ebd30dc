"""The `train` command."""

from os.path import expanduser
from pathlib import Path

import click

from gumun.cli.context import CommandContext
from gumun.cli.options import add_corpus_options, line_breaks_option
from gumun.cli.training import add_training_options, report_model, run_training
from gumun.training.options import TrainingOptions


def _group_by_treebank(arguments: tuple[str, ...], default_name: str) -> dict[str, list[str]]:
    """Return the paths of each treebank. An argument is `NAME=FILE`, or a file of the treebank `default_name`."""
    from gumun.parsers.plan import TREEBANK_NAME

    paths_by_name: dict[str, list[str]] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if path and TREEBANK_NAME.fullmatch(name) and not Path(argument).exists():
            # A shell does not expand the ~ in NAME=~/FILE.
            paths_by_name.setdefault(name, []).append(expanduser(path))  # noqa: PTH111
        else:
            paths_by_name.setdefault(default_name, []).append(argument)
    return paths_by_name


@click.command()
@add_training_options(
    "fast, joint, transformer, biaffine, koelmo, stack-pointer or stack-pointer-gat.  [default: fast]"
)
@line_breaks_option
@add_corpus_options
def train(
    context: CommandContext,
    options: TrainingOptions,
    inputs: tuple[str, ...],
    dev: tuple[str, ...],
    unlabelled: tuple[str, ...],
    line_breaks: str,
) -> None:
    """Train a parser on a treebank.

    NAME=FILE, in TRAIN and --dev, assigns a file to a named treebank. Each treebank gets its own decoder.
    """
    from gumun.formats.base import ReadOptions
    from gumun.formats.reader import read_batches
    from gumun.parsers.config import DEFAULT_TREEBANK
    from gumun.parsers.plan import get_default_dev_name

    train_paths = _group_by_treebank(inputs, DEFAULT_TREEBANK) or {DEFAULT_TREEBANK: []}
    dev_paths = _group_by_treebank(dev, get_default_dev_name(train_paths))
    treebanks = {name: context.read_batches(context.find_sources(paths)) for name, paths in train_paths.items()}
    dev_sets = {name: context.read_batches(context.find_sources(paths)) for name, paths in dev_paths.items()}
    text_sources = context.find_sources(unlabelled) if unlabelled else []
    # --from applies only to the treebanks.
    unlabeled_text = read_batches(text_sources, ReadOptions(accepts_text=True, line_breaks=line_breaks))

    from gumun.parsers.recipe import ParserRecipe  # after the inputs are found, because it imports PyTorch

    config = run_training(context, ParserRecipe(treebanks, dev_sets, unlabeled_text, context.report_reject), options)
    report_model(options.output_directory, config.best_epoch, config.dev_scores)
