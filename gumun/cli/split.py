"""`gumun split`."""

from pathlib import Path
from typing import Any

import click

from gumun.cli.context import CommandContext
from gumun.cli.jobs import force_option
from gumun.cli.options import add_corpus_options, inputs_argument
from gumun.cli.output import print_message


def _parse_ratio(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        return tuple(map(float, text.split(":")))
    except ValueError:
        raise click.BadParameter(f"expected train:dev:test, such as 8:1:1, got {text!r}") from None


@click.command()
@inputs_argument
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="Output directory."
)
@click.option("--ratio", callback=_parse_ratio, metavar="A:B:C", help="Ratio of train, dev and test.  [default: 8:1:1]")
@click.option("--dev", type=click.IntRange(0), metavar="N", help="Sentences in dev.")
@click.option("--test", type=click.IntRange(0), metavar="N", help="Sentences in test.")
@click.option(
    "--ids", type=click.Path(exists=True, file_okay=False), help="Directory of id lists: train.txt, dev.txt, test.txt."
)
@click.option("--folds", type=click.IntRange(3, 100), metavar="K", help="Write K splits for cross-validation.")
@click.option("--seed", type=int, default=1, show_default=True, help="The random seed.")
@click.option("--min-words", type=click.IntRange(1), metavar="N", help="Omit shorter sentences.")
@click.option("--max-words", type=click.IntRange(1), metavar="N", help="Omit longer sentences.")
@click.option(
    "--by", type=click.Choice(["sentence", "document"]), default="sentence", help="What stays in one partition."
)
@click.option("--drop-invalid", is_flag=True, help="Omit sentences that are not trees.")
@force_option
@add_corpus_options
def split(context: CommandContext, inputs: tuple[str, ...], output: Path, force: bool, **split_options: Any) -> None:
    """Split a corpus into train, dev and test, with no text in two partitions."""
    from gumun.corpus.split import SplitOptions, split_corpus
    from gumun.corpus.split_directory import MANIFEST, list_split_files

    options = SplitOptions(**split_options)
    previous_outputs = list_split_files(output) if (output / MANIFEST).exists() else []
    sources = context.find_sources(inputs, previous_outputs)
    batches = context.track_progress(context.read_batches(sources), sources, "Reading")
    manifest = split_corpus(sources, batches, output, options, context.report_reject, force)
    for name, sentence_count in manifest["sentences"].items():
        print_message(f"{sentence_count:>9,}  {output / name}")
    for reason, sentence_count in manifest["left_out"].items():
        print_message(f"{sentence_count:>9,}  left out: {reason}")
    for note, count in manifest["notes"].items():
        print_message(f"{count:>9,}  {note}")
