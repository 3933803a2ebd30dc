"""`gumun show`."""

import os
import re
import shutil
import sys

import click

from gumun.cli.context import CommandContext
from gumun.cli.options import add_input_options, inputs_argument
from gumun.cli.output import print_line
from gumun.document.layers import Layer
from gumun.formats.registry import FORMAT_ENTRIES

_NUMBER_RANGE = re.compile(r"([1-9]\d{0,11})(?:-(\d{1,12}))?")
_LAYERS = {"trees": Layer.TREES, "entities": Layer.ENTITIES, "roles": Layer.FRAMES}


def _parse_number_ranges(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[range]:
    number_ranges = []
    for text in (text for value in values for text in value.split(",")):
        match = _NUMBER_RANGE.fullmatch(text.strip())
        if not match or not (numbers := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise click.BadParameter(f"expected a number from 1, or a range such as 3-5, got {text!r}")
        number_ranges.append(numbers)
    return number_ranges


@click.command()
@inputs_argument
@click.option("--id", "ids", multiple=True, help="Draw the sentence with this sent_id.")
@click.option(
    "-n",
    "--number",
    "number_ranges",
    multiple=True,
    callback=_parse_number_ranges,
    help="Draw the sentences with these numbers: 7, or 3-5,9.",
)
@click.option(
    "--tree",
    type=click.Choice(["dependency", "phrase", "both"]),
    default="both",
    show_default=True,
    help="Which trees of a bracket file to draw.",
)
@click.option("--layer", type=click.Choice(_LAYERS), help="The only annotation to draw.  [default: all]")
@click.option("--html", type=click.Path(dir_okay=False, allow_dash=True), help="Write an HTML page instead of text.")
@click.option("--svg", type=click.Path(dir_okay=False, allow_dash=True), help="Write an SVG image instead of text.")
@add_input_options(list(FORMAT_ENTRIES))
def show(
    context: CommandContext,
    inputs: tuple[str, ...],
    ids: tuple[str, ...],
    number_ranges: list[range],
    tree: str,
    layer: str | None,
    html: str | None,
    svg: str | None,
) -> None:
    """Draw trees, and highlight entities and semantic roles."""
    from gumun.visualization.selection import detect_layer, read_renderables, select_sentences

    sources = context.find_sources(inputs, [html, svg])
    displayed_layer = _LAYERS[layer] if layer else detect_layer(sources, context.format)
    renderables = read_renderables(sources, context.format, displayed_layer, tree, shows_all_layers=not layer)
    selection = select_sentences(renderables, ids, number_ranges, context.report_reject)
    if not html and not svg:
        use_color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        terminal_width = shutil.get_terminal_size().columns
        for title, renderable in selection:
            print_line(renderable.render_text(title, terminal_width, use_color))
        return

    from gumun.io.atomic import open_output
    from gumun.io.overwrite import guard_output
    from gumun.visualization.documents import render_sentences_html, render_sentences_svg

    sentences = list(selection) if html and svg else selection
    if html:
        with guard_output(html, inputs or ["-"], "html"), open_output(html) as stream:
            stream.writelines(map(str.encode, render_sentences_html(sentences)))
    if svg:
        with guard_output(svg, inputs or ["-"], "svg"), open_output(svg) as stream:
            stream.write(render_sentences_svg(sentences).encode())
