"""Dependency trees for the terminal."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from rich.cells import cell_len

from gumun.corpus.search.marks import get_matched_nodes
from gumun.document.sentence import EMPTY, Sentence
from gumun.visualization.arcs import Arc, compute_arc_levels, get_arcs
from gumun.visualization.escaping import escape_control_characters

_UP = 1
_DOWN = 2
_LEFT = 4
_RIGHT = 8
_BOX_CHARACTERS = " ╵╷│╴┘┐┤╶└┌├─┴┬┼"  # indexed by the directions in which lines leave the cell


def render_dependency_text(sentence: Sentence, use_color: bool = False) -> str:
    """Return one line for each word, with the arcs on the left, so that a long sentence never wraps.

    The line of a word that a search matched ends with the names of its nodes.
    """
    words = sentence.words
    id_width = len(str(len(words)))
    rows = zip(
        _render_arcs(get_arcs(sentence)),
        (str(word_id).rjust(id_width) for word_id in range(1, len(words) + 1)),
        _pad_column(word.form for word in words),
        _pad_column(word.deprel for word in words),
        _pad_column(EMPTY if word.head is None else str(word.head) for word in words),
        ("" if word.xpos == EMPTY else escape_control_characters(word.xpos) for word in words),
        strict=True,
    )
    lines = []
    for word, (arcs, *cells) in zip(words, rows, strict=True):
        text = "  ".join(cells).rstrip()
        if nodes := get_matched_nodes(word):
            text = _highlight_match(text, nodes, use_color)
        lines.append(f"{arcs}  {text}")
    return "\n".join(lines)


def _highlight_match(text: str, nodes: str, use_color: bool) -> str:
    from rich.style import Style

    return Style.parse("bold green" if use_color else "none").render(f"{text}  ← {escape_control_characters(nodes)}")


def _render_arcs(arcs: Sequence[Arc]) -> list[str]:
    """Return the box-drawing characters of each row, then `●` for a root, `>` for an arc or `?` for an invalid head."""
    levels = compute_arc_levels(arcs, nest_by_depth=True)
    width = 2 * max(levels.values(), default=1)
    grid = [[0] * width for _ in arcs]
    tips = ["●" if arc.head == 0 else "?" for arc in arcs]
    for index, level in levels.items():
        tips[index] = ">"
        top_row, bottom_row = sorted((index, (arcs[index].head or 0) - 1))
        arc_column = width - 2 * level
        for row in range(top_row, bottom_row):
            grid[row][arc_column] |= _DOWN
            grid[row + 1][arc_column] |= _UP
        for row in (top_row, bottom_row):
            grid[row][arc_column] |= _RIGHT
            for column in range(arc_column + 1, width):
                grid[row][column] |= _LEFT | _RIGHT
    return ["".join([_BOX_CHARACTERS[cell] for cell in row]) + tip for row, tip in zip(grid, tips, strict=True)]


@lru_cache(maxsize=1 << 16)
def _escape_and_measure(cell: str) -> tuple[str, int]:
    escaped_cell = escape_control_characters(cell)
    return escaped_cell, cell_len(escaped_cell)


def _pad_column(column: Iterable[str]) -> list[str]:
    cells = list(map(_escape_and_measure, column))
    column_width = max(width for _, width in cells)
    return [cell + " " * (column_width - width) for cell, width in cells]
