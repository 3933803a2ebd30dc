"""HTML and SVG documents of selected sentences."""

from collections.abc import Iterable, Iterator

from gumun.visualization.figure import MARGIN, Figure, Text, measure_word
from gumun.visualization.selection import Renderable
from gumun.visualization.templating import render_svg, render_template


def render_sentences_html(sentences: Iterable[tuple[str, Renderable]]) -> Iterator[str]:
    """Yield the fragments of a self-contained page of (title, sentence) pairs, which are consumed lazily."""
    return render_template("sentences.html.jinja", {"title": "Sentences", "sentences": sentences})


def render_sentences_svg(sentences: Iterable[tuple[str, Renderable]]) -> str:
    """Return one image of (title, sentence) pairs."""
    figures = []
    for title, renderable in sentences:
        figures.append(Figure(measure_word(title) + 2 * MARGIN, 16, texts=[Text(MARGIN, 16, title, "tag start")]))
        figures += renderable.draw_figures()
    return render_svg(figures)
