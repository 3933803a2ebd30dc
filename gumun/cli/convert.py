"""`gumun convert`."""

from collections import Counter
from typing import Any

import click

from gumun.cli.context import CommandContext
from gumun.cli.jobs import job_options, resolve_option_path, run_job_command
from gumun.cli.options import add_corpus_options, to_option
from gumun.cli.output import format_count, print_message


@click.command()
@to_option
@click.option(
    "--heads",
    type=click.Choice(["rigid", "non-rigid", "rightmost"]),
    help="The head rules for brackets.  [default: rigid]",
)
@click.option("--tokens", type=click.Choice(["eojeol", "leaf"]), help="The tokens of brackets.  [default: eojeol]")
@click.option(
    "--labels", type=click.Choice(["sejong", "ud"]), default="sejong", show_default=True, help="The dependency labels."
)
@click.option(
    "--quotations",
    type=click.Choice(["separate", "inline"]),
    help="Whether quoted sentences stay separate records or replace their placeholders.  [default: separate]",
)
@click.option("--rules", type=click.Path(dir_okay=False), help="A table of predicate chains to use instead of gumun's.")
@job_options
@add_corpus_options
def convert(
    context: CommandContext,
    to: str,
    heads: str | None,
    tokens: str | None,
    labels: str,
    quotations: str | None,
    rules: str | None,
    **job_arguments: Any,
) -> None:
    """Convert brackets to dependencies, or one corpus format to another."""
    from gumun.converters.predicate_chains import ChainRules
    from gumun.converters.sejong import ConversionOptions
    from gumun.formats.base import ReadOptions
    from gumun.jobs.spec import JobSpec

    if labels == "ud" and (tokens or heads not in (None, "non-rigid")):
        raise click.UsageError("--labels ud has its own heads and tokens; leave out --heads and --tokens")
    conversion = ConversionOptions(
        heads or "rigid", tokens or "eojeol", labels, ChainRules(resolve_option_path(rules)), quotations or "separate"
    )
    spec = JobSpec(ReadOptions(context.format, conversion=conversion), output_format=to)
    sources, result = run_job_command(context, spec, "Converting", **job_arguments)

    file_counts = Counter(source.format for source in sources if source.format)
    if (heads or tokens or quotations) and file_counts.keys() - {"sejong"}:
        print_message("--heads, --tokens and --quotations apply to brackets; the dependency files kept their own.")
    reject_count = context.reject_counts.total()
    files = ", ".join(format_count(count, f"{name} file") for name, count in file_counts.items()) or "no corpus file"
    records = format_count(result.sentence_count + reject_count, "record")
    print_message(f"Read {records} from {files}; wrote {result.sentence_count:,}, rejected {reject_count:,}.")
    for code, count in context.reject_counts.most_common():
        print_message(f"{count:>9,}  {code}")
