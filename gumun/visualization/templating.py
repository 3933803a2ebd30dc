"""Jinja templates. All values are escaped, and a page loads no resource and runs no script."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import accumulate

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template

from gumun.visualization.escaping import escape_control_characters
from gumun.visualization.figure import Figure

_FIGURE_GAP = 12


@cache
def _load_template(name: str, package: str) -> Template:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(name)


def render_template(name: str, variables: Mapping[str, object], package: str = __package__) -> Iterator[str]:
    """Yield the fragments of the template `name`, with no control characters but line feeds.

    It is in the `templates` directory of `package`, and can extend and import this package's templates.
    """
    for fragment in _load_template(name, package).generate(variables):
        yield "\n".join(map(escape_control_characters, str.split(fragment, "\n")))


def render_svg(figures: Iterable[Figure]) -> str:
    """Return an SVG document with `figures` stacked vertically."""
    figures = list(figures)
    y_offsets = list(accumulate((figure.height + _FIGURE_GAP for figure in figures), initial=0))
    variables = {
        "width": max((figure.width for figure in figures), default=0),
        "height": y_offsets[-1],
        "positioned_figures": zip(y_offsets, figures, strict=False),
    }
    return "".join(render_template("image.svg.jinja", variables))
