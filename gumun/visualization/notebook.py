"""The display of a sentence or a document in a notebook."""

from gumun.document.document import Document
from gumun.document.entities import Passage
from gumun.document.frames import Propositions
from gumun.document.sentence import Sentence
from gumun.visualization.dependency_figure import draw_sentence
from gumun.visualization.spans import HighlightedSpans
from gumun.visualization.templating import render_svg, render_template

MAX_DRAWN_SENTENCES = 20


def render_sentence(sentence: Sentence) -> str:
    """Return the dependency tree of `sentence` as an SVG document."""
    return render_svg([draw_sentence(sentence)])


def render_document(document: Document) -> str:
    """Return HTML with the text and its entities, and the trees and roles of the first sentences."""
    figures = []
    for index, sentence in enumerate(document.sentences[:MAX_DRAWN_SENTENCES]):
        figures.append(draw_sentence(sentence))
        if document.frames and document.frames[index]:
            figures += HighlightedSpans.from_propositions(Propositions(sentence, document.frames[index])).draw_figures()
    [segments] = HighlightedSpans.from_passage(Passage(document.text, document.entities)).split_passages()
    variables = {
        "segments": [(text.replace("\r\n", "\n").replace("\t", " "), label) for text, label in segments],
        "image": figures and render_svg(figures),
        "omitted_count": len(document.sentences[MAX_DRAWN_SENTENCES:]),
    }
    return "".join(render_template("document.html.jinja", variables))
