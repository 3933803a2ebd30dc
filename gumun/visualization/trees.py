"""A sentence with its dependency tree and, if it was read from brackets, its phrase-structure tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from gumun.converters.phrase_structure import parse_record
from gumun.document.sentence import Sentence
from gumun.visualization.constituency import draw_constituency, render_constituency_text
from gumun.visualization.dependency_figure import draw_sentence
from gumun.visualization.dependency_text import render_dependency_text
from gumun.visualization.escaping import escape_control_characters
from gumun.visualization.figure import Figure
from gumun.visualization.spans import HighlightedSpans


@dataclass(frozen=True)
class SentenceTrees:
    """`bracket_record` is the text of the phrase-structure tree to show, if any. `spans` has the other layers."""

    sentence: Sentence
    bracket_record: str | None
    shows_dependencies: bool
    spans: Sequence[HighlightedSpans] = ()
    html_macro: ClassVar[str] = "render_trees"

    @property
    def id(self) -> str | None:
        return self.sentence.id

    def render_text(self, title: str, max_width: int, use_color: bool) -> str:
        blocks = [escape_control_characters(f"{title}  {self.sentence.text}")]
        if self.bracket_record:
            blocks.append(render_constituency_text(parse_record(self.bracket_record)[1], max_width))
        if self.shows_dependencies:
            blocks.append(render_dependency_text(self.sentence, use_color))
        blocks += ["\n".join(spans.render_lines(use_color)) for spans in self.spans]
        return "\n\n".join(blocks) + "\n"

    def draw_figures(self) -> Iterator[Figure]:
        yield from self.draw_trees()
        for spans in self.spans:
            yield from spans.draw_figures()

    def draw_trees(self) -> Iterator[Figure]:
        if self.bracket_record:
            yield draw_constituency(parse_record(self.bracket_record)[1])
        if self.shows_dependencies:
            yield draw_sentence(self.sentence)
