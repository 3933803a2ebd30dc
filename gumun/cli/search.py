"""`gumun search`."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

import click

from gumun.cli.context import CommandContext
from gumun.cli.jobs import force_option, infer_output_format
from gumun.cli.options import OUTPUT_FORMATS, add_input_options, inputs_argument, jobs_option
from gumun.cli.output import format_count, print_message
from gumun.document.layers import Layer
from gumun.formats.registry import list_input_formats
from gumun.visualization.escaping import escape_control_characters

# A spreadsheet evaluates a cell that starts with one of these characters, unless it is alone or the sign of a number.
_FORMULA = re.compile(r"(?![+-][0-9]+(?:\.[0-9]+)?%?$)\s*[=+\-@＝＋－＠].")


def _escape_cell(cell: str) -> str:
    cell = escape_control_characters(cell)
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _format_frequency_table(field_names: Sequence[str], counts: Mapping[tuple[str, ...], int]) -> str:
    table = io.StringIO()
    writer = csv.writer(table, csv.excel_tab, lineterminator="\n")
    writer.writerow([*map(_escape_cell, field_names), "count"])
    writer.writerows([*map(_escape_cell, values), count] for values, count in counts.items())
    return table.getvalue()


@click.command()
@click.argument("pattern")
@inputs_argument
@click.option("--count", multiple=True, metavar="NODE.FIELD", help="Write a frequency table of this field, as TSV.")
@click.option("--to", type=click.Choice(OUTPUT_FORMATS, False), help="Output format.  [default: conllu]")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Write at most N sentences, or N rows of the table.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True), help="Output file.")
@force_option
@jobs_option
@add_input_options(list_input_formats(Layer.TREES))
def search(
    context: CommandContext,
    pattern: str,
    inputs: tuple[str, ...],
    count: tuple[str, ...],
    to: str | None,
    limit: int | None,
    output: str | None,
    force: bool,
) -> None:
    """Find the sentences that match a Grew pattern, or count the matches.

    \b
    gumun search 'pattern { V [dictionary_form="먹다"]; V -[NP_OBJ]-> O }' corpus/ --count O.dictionary_form
    gumun search 'pattern { V -[obj]-> O } without { V -[nsubj]-> S }' a.conllu | gumun show
    """
    from gumun.corpus.search.results import count_matches, select_matching_sentences
    from gumun.corpus.search.syntax import parse_node_field, parse_request
    from gumun.formats.writer import write_batches
    from gumun.io.atomic import open_output
    from gumun.io.overwrite import guard_output

    if count and to:
        raise click.UsageError("--count writes a TSV table, so it cannot be combined with --to")
    output_format = None if count else infer_output_format(to, output, Layer.TREES)
    request = parse_request(pattern)
    node_fields = [parse_node_field(text, request) for text in count]
    sources = context.find_sources(inputs, [output])
    to_stdout = output in (None, "-")
    batches = context.track_progress(context.read_batches(sources), sources, "Searching", to_stdout and not count)
    with guard_output(output, inputs or ["-"], "output", force), open_output(output) as stream:
        if count:
            counts = count_matches(request, batches, node_fields, context.report_reject, limit)
            stream.write(_format_frequency_table(count, counts).encode())
            return
        matching_batches = select_matching_sentences(request, batches, limit)
        sentence_count = write_batches(
            matching_batches, stream, output_format or "conllu", Layer.TREES, context.report_reject
        )
    if not to_stdout or not sentence_count:
        print_message(f"Wrote {format_count(sentence_count, 'matching sentence')}.")
