"""Dependency trees as figures: words in a line with arcs above them, or one word a row if that is too wide."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

from gumun.corpus.search.marks import get_matched_nodes
from gumun.document.sentence import EMPTY, Sentence
from gumun.visualization.arcs import Arc, compute_arc_levels, get_arcs
from gumun.visualization.figure import (
    LINE_HEIGHT,
    MARGIN,
    MAX_HORIZONTAL_WIDTH,
    ROW_HEIGHT,
    Figure,
    Path,
    Text,
    measure_label,
    measure_word,
)

_LEVEL_HEIGHT = 24  # between nested arcs above a line of words
_LEVEL_WIDTH = 14  # between nested arcs beside a column of words
_COLUMN_GAP = 16
_CORNER_RADIUS = 6
_ARROW_LENGTH = 8


class _ArcFrame(NamedTuple):
    """The coordinate system of one tree's arcs.

    Attributes:
        positions: Each word's coordinate along the sentence: x, or y if `is_vertical`.
        base: The other coordinate, at which the arcs touch the words.
        direction: -1 if the arcs extend towards lower coordinates, and 1 otherwise.
    """

    positions: Sequence[int]
    base: int
    direction: int
    is_vertical: bool

    def format_point(self, position: int, distance: int) -> str:
        """Return the SVG coordinates of the point at `position` along the sentence and `distance` from `base`."""
        offset = self.base + self.direction * distance
        return f"{offset} {position}" if self.is_vertical else f"{position} {offset}"


def draw_sentence(sentence: Sentence) -> Figure:
    """Return the words of `sentence` with their XPOS and arcs. Search matches are highlighted and named."""
    forms = [word.form for word in sentence.words]
    tags = ["" if word.xpos == EMPTY else word.xpos for word in sentence.words]
    matched_nodes = {index: nodes for index, nodes in enumerate(map(get_matched_nodes, sentence.words)) if nodes}
    for index, nodes in matched_nodes.items():
        tags[index] = f"[{nodes}] {tags[index]}".rstrip()
    return draw_words(forms, tags, get_arcs(sentence), matched_indices=matched_nodes.keys())


def draw_words(
    forms: Sequence[str],
    tags: Sequence[str] = (),
    arcs: Sequence[Arc] = (),
    other_arcs: Sequence[Arc] = (),
    matched_indices: Collection[int] = (),
) -> Figure:
    """Return a figure of `forms`. Each other sequence is empty or has one item for each form.

    `arcs` are above the words or to their left, and `other_arcs` on the opposite side. The words at
    `matched_indices` are highlighted.
    """
    word_classes = ["word match" if index in matched_indices else "word" for index in range(len(forms))]
    column_widths = [max(measure_word(form), 24) + _COLUMN_GAP for form in forms]
    for labels in (tags, [arc.label for arc in arcs], [arc.label for arc in other_arcs]):
        for index, label in enumerate(labels):
            column_widths[index] = max(column_widths[index], measure_label(label) + _COLUMN_GAP)
    if sum(column_widths) <= MAX_HORIZONTAL_WIDTH:
        return _draw_horizontally(forms, word_classes, tags, arcs, other_arcs, column_widths)
    return _draw_vertically(forms, word_classes, tags, arcs, other_arcs)


def _get_root_level(levels: dict[int, int]) -> int:
    return max(levels.values(), default=0) + 1


def _get_css_class(name: str, arc: Arc) -> str:
    if arc.is_matched:
        return f"{name} match"
    return f"{name} wrong" if arc.is_wrong else name


def _draw_horizontally(
    forms: Sequence[str],
    word_classes: Sequence[str],
    tags: Sequence[str],
    arcs: Sequence[Arc],
    other_arcs: Sequence[Arc],
    column_widths: list[int],
) -> Figure:
    edges = list(accumulate(column_widths, initial=MARGIN))
    centers = [left + width // 2 for left, width in zip(edges, column_widths, strict=False)]
    levels = compute_arc_levels(arcs)
    other_levels = compute_arc_levels(other_arcs)
    top = _get_root_level(levels) * _LEVEL_HEIGHT + 16 if arcs else 0
    bottom = top + LINE_HEIGHT * (2 if tags else 1) + 10
    height = bottom + _get_root_level(other_levels) * _LEVEL_HEIGHT + 16 if other_arcs else bottom
    figure = Figure(edges[-1] + MARGIN, height)
    figure.texts += [
        Text(x, top + LINE_HEIGHT, form, css_class)
        for x, form, css_class in zip(centers, forms, word_classes, strict=True)
    ]
    figure.texts += [Text(x, top + 2 * LINE_HEIGHT, tag, "tag") for x, tag in zip(centers, tags, strict=False)]
    _draw_arcs(figure, arcs, levels, _ArcFrame(centers, top, -1, is_vertical=False))
    _draw_arcs(figure, other_arcs, other_levels, _ArcFrame(centers, bottom, 1, is_vertical=False))
    return figure


def _draw_vertically(
    forms: Sequence[str],
    word_classes: Sequence[str],
    tags: Sequence[str],
    arcs: Sequence[Arc],
    other_arcs: Sequence[Arc],
) -> Figure:
    centers = [MARGIN + ROW_HEIGHT * index + ROW_HEIGHT // 2 for index in range(len(forms))]
    figure = Figure(MARGIN, 2 * MARGIN + ROW_HEIGHT * len(forms))

    def add_column(cells: Sequence[str], css_classes: Sequence[str], width: int) -> None:
        for y, cell, css_class in zip(centers, cells, css_classes, strict=True):
            figure.texts.append(Text(figure.width + _COLUMN_GAP // 2, y + 4, cell, f"{css_class} start"))
        figure.width += width + _COLUMN_GAP

    def add_label_column(tree_arcs: Sequence[Arc]) -> None:
        labels = [arc.label for arc in tree_arcs]
        add_column(labels, [_get_css_class("label", arc) for arc in tree_arcs], max(map(measure_label, labels)))

    if arcs:
        levels = compute_arc_levels(arcs)
        figure.width += (_get_root_level(levels) + 1) * _LEVEL_WIDTH
        _draw_arcs(figure, arcs, levels, _ArcFrame(centers, figure.width, -1, is_vertical=True))
        add_label_column(arcs)
    add_column(forms, word_classes, max(map(measure_word, forms)))
    if tags:
        add_column(tags, ["tag"] * len(tags), max(map(measure_label, tags)))
    if other_arcs:
        levels = compute_arc_levels(other_arcs)
        add_label_column(other_arcs)
        _draw_arcs(figure, other_arcs, levels, _ArcFrame(centers, figure.width, 1, is_vertical=True))
        figure.width += (_get_root_level(levels) + 1) * _LEVEL_WIDTH
    figure.width += MARGIN
    return figure


def _draw_arcs(figure: Figure, arcs: Sequence[Arc], levels: dict[int, int], frame: _ArcFrame) -> None:
    """Add `arcs` to `figure`. A vertical figure has their labels in a column, so only a horizontal one gets them."""
    root_level = _get_root_level(levels)
    point = frame.format_point
    for index, arc in enumerate(arcs):
        end = frame.positions[index]
        if arc.head != 0 and index not in levels:
            if arc.head or arc.is_wrong:
                offset = frame.base + frame.direction * 10
                x, y = (offset, end) if frame.is_vertical else (end, offset)
                figure.texts.append(Text(x, y + 4, "?", "label wrong"))
            continue
        level = levels.get(index, root_level)
        distance = (level + 1) * _LEVEL_WIDTH if frame.is_vertical else level * _LEVEL_HEIGHT
        if arc.head:
            # An arc leaves its head off-center, so that it does not cover the head's own arrow.
            sign = 1 if arc.head > index else -1
            start = frame.positions[arc.head - 1] - sign * 8
            corner = distance - _CORNER_RADIUS
            data = (
                f"M{point(start, 0)}L{point(start, corner)}"
                f"Q{point(start, distance)} {point(start - sign * _CORNER_RADIUS, distance)}"
                f"L{point(end + sign * _CORNER_RADIUS, distance)}"
                f"Q{point(end, distance)} {point(end, corner)}L{point(end, 0)}"
            )
        else:
            start = end
            data = f"M{point(end, distance)}L{point(end, 0)}"
        arrowhead = f"M{point(end, -1)}L{point(end - 3, _ARROW_LENGTH)} {point(end + 3, _ARROW_LENGTH)}z"
        figure.paths.append(Path(data, _get_css_class("arc", arc)))
        figure.paths.append(Path(arrowhead, _get_css_class("tip", arc)))
        if not frame.is_vertical:
            baseline = frame.base - distance - 4 if frame.direction < 0 else frame.base + distance + 13
            figure.texts.append(Text((start + end) // 2, baseline, arc.label, _get_css_class("label", arc)))
