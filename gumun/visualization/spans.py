"""Entities and semantic roles, highlighted in their text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

from gumun.document.entities import Entity, Passage
from gumun.document.frames import Propositions
from gumun.visualization.dependency_figure import draw_words
from gumun.visualization.escaping import escape_control_characters
from gumun.visualization.figure import Figure


@dataclass(frozen=True)
class HighlightedSpans:
    """A sentence's entities are one passage. Its semantic roles are one passage for each predicate."""

    id: str | None
    passages: list[Passage]
    html_macro: ClassVar[str] = "render_spans"

    @classmethod
    def from_passage(cls, passage: Passage) -> HighlightedSpans:
        return cls(passage.id, [passage])

    @classmethod
    def from_propositions(cls, propositions: Propositions) -> HighlightedSpans:
        text = propositions.text
        word_starts = list(accumulate((len(word.form) + 1 for word in propositions.sentence.words), initial=0))
        passages = []
        for frame in propositions.frames or ():
            labels = dict(frame.arguments) | {frame.predicate: frame.sense}
            spans = [
                Entity(word_starts[word_id - 1], word_starts[word_id] - 1, label)
                for word_id, label in sorted(labels.items())
            ]
            passages.append(Passage(text, spans))
        return cls(propositions.sentence.id, passages or [Passage(text)])

    def split_passages(self) -> Iterator[list[tuple[str, str]]]:
        """Yield the (text, label) segments of each passage. The label is empty between spans."""
        for passage in self.passages:
            segments = []
            previous_end = 0
            for start, end, label in passage.all_entities:
                segments += [(passage.text[previous_end:start], ""), (passage.text[start:end], label)]
                previous_end = end
            yield [*segments, (passage.text[previous_end:], "")]

    def render_text(self, title: str, max_width: int, use_color: bool) -> str:
        return "\n".join([escape_control_characters(title), *self.render_lines(use_color), ""])

    def render_lines(self, use_color: bool) -> list[str]:
        from rich.style import Style

        style = Style.parse("bold cyan" if use_color else "none")

        def render_span(surface: str, label: str) -> str:
            return style.render(escape_control_characters(f"<{surface}:{label}>"))

        return [passage.render_entities(render_span, escape_control_characters) for passage in self.passages]

    def draw_figures(self) -> Iterator[Figure]:
        for segments in self.split_passages():
            visible_segments = [(text.strip(), label) for text, label in segments if text.strip()]
            yield draw_words([text for text, _ in visible_segments], [label for _, label in visible_segments])
