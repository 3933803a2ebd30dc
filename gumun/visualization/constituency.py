"""Phrase-structure trees for the terminal and as figures. A tree that is too wide top-down has one node a row."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from rich.cells import cell_len

from gumun.converters.phrase_structure import Node, restore_leaf_text
from gumun.visualization.escaping import escape_control_characters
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

_LEVEL_HEIGHT = 40
_INDENT_WIDTH = 16


@dataclass(eq=False)
class _LayoutNode:
    """A phrase or a leaf. `center` is set by `_assign_centers`."""

    text: str
    depth: int
    parent: _LayoutNode | None
    children: list[_LayoutNode] = field(default_factory=list)
    center: int = 0

    @property
    def is_preterminal(self) -> bool:
        return len(self.children) == 1 and not self.children[0].children


def _flatten_tree(tree: Node) -> list[_LayoutNode]:
    """Return the nodes in preorder. The morphemes of a Sejong leaf are one node."""
    nodes = []
    stack: list[tuple[Node | str, _LayoutNode | None]] = [(tree, None)]
    while stack:
        source, parent = stack.pop()
        text = restore_leaf_text(source).replace(" + ", "+") if isinstance(source, str) else source.label
        node = _LayoutNode(escape_control_characters(text), parent.depth + 1 if parent else 0, parent)
        nodes.append(node)
        if parent:
            parent.children.append(node)
        if isinstance(source, Node):
            leaves = [child for child in source.children if isinstance(child, str)]
            children: list[Node | str] = [" ".join(leaves)] if len(leaves) == len(source.children) else source.children
            stack += [(child, node) for child in reversed(children)]
    return nodes


def _assign_centers(nodes: list[_LayoutNode], measure_node: Callable[[_LayoutNode], int]) -> int:
    """Set the `center` of each node of a top-down layout, and return its width."""
    widths: dict[_LayoutNode, int] = {}
    for node in reversed(nodes):
        widths[node] = max(measure_node(node), sum(widths[child] for child in node.children))
    left_edges = {nodes[0]: 0}
    for node in nodes:
        left_edge = left_edges[node] + (widths[node] - sum(widths[child] for child in node.children)) // 2
        for child in node.children:
            left_edges[child] = left_edge
            left_edge += widths[child]
    for node in reversed(nodes):
        if node.children:
            node.center = (node.children[0].center + node.children[-1].center) // 2
        else:
            node.center = left_edges[node] + widths[node] // 2
    return widths[nodes[0]]


def _get_outline_nodes(nodes: list[_LayoutNode]) -> list[_LayoutNode]:
    """Return the nodes that start a row of an outline. A preterminal shares its row with its leaf."""
    return [node for node in nodes if not (node.parent and node.parent.is_preterminal)]


def render_constituency_text(tree: Node, max_width: int) -> str:
    """Return `tree` top-down if that takes at most `max_width` terminal cells, and otherwise as an outline."""
    nodes = _flatten_tree(tree)
    if _assign_centers(nodes, lambda node: cell_len(node.text) + 2) > max_width:
        return _render_outline(nodes)

    lines: defaultdict[int, str] = defaultdict(str)

    def write_at(line_index: int, column: int, text: str) -> None:
        lines[line_index] += " " * (column - cell_len(lines[line_index])) + text

    for node in nodes:  # preorder visits the nodes of each depth from left to right
        write_at(2 * node.depth, node.center - cell_len(node.text) // 2, node.text)
        if node.children:
            write_at(2 * node.depth + 1, node.children[0].center, _render_branches(node))
    return "\n".join(lines[index] for index in range(len(lines)))


def _render_branches(node: _LayoutNode) -> str:
    """Return the line that connects `node` with its children, starting above the first child."""
    if len(node.children) == 1:
        return "│"
    first_center = node.children[0].center
    characters = ["─"] * (node.children[-1].center - first_center + 1)
    for child in node.children:
        characters[child.center - first_center] = "┬"
    characters[0] = "┌"
    characters[-1] = "┐"
    parent_column = node.center - first_center
    characters[parent_column] = "┼" if characters[parent_column] == "┬" else "┴"
    return "".join(characters)


def _render_outline(nodes: list[_LayoutNode]) -> str:
    lines = []
    indents = {nodes[0]: ""}  # the prefix of each node's descendants
    for node in _get_outline_nodes(nodes):
        prefix = ""
        if node.parent:
            is_last = node is node.parent.children[-1]
            prefix = indents[node.parent] + ("└ " if is_last else "├ ")
            indents[node] = indents[node.parent] + ("  " if is_last else "│ ")
        leaf = f"  {node.children[0].text}" if node.is_preterminal else ""
        lines.append(prefix + node.text + leaf)
    return "\n".join(lines)


def _wrap_leaf(text: str) -> list[str]:
    """Split a leaf before each morpheme but the first, to stack them in a narrow column."""
    return re.split(r"(?<=[A-Z])(?=\+.)", text)


def _measure_figure_node(node: _LayoutNode) -> int:
    width = measure_label(node.text) if node.children else max(map(measure_word, _wrap_leaf(node.text)))
    return width + 16


def draw_constituency(tree: Node) -> Figure:
    """Return `tree` top-down if that fits a page, and otherwise as an outline."""
    nodes = _flatten_tree(tree)
    width = _assign_centers(nodes, _measure_figure_node)
    if width > MAX_HORIZONTAL_WIDTH:
        return _draw_outline(nodes)
    figure = Figure(width + 2 * MARGIN)
    for node in nodes:
        x = MARGIN + node.center
        y = 20 + node.depth * _LEVEL_HEIGHT
        if node.children:
            figure.texts.append(Text(x, y, node.text, "label"))
        else:
            lines = enumerate(_wrap_leaf(node.text))
            figure.texts += [Text(x, y + index * LINE_HEIGHT, line, "word") for index, line in lines]
        for child in node.children:
            figure.paths.append(Path(f"M{x} {y + 5}L{MARGIN + child.center} {y + _LEVEL_HEIGHT - 15}", "arc"))
    figure.height = max(text.y for text in figure.texts) + 12
    return figure


def _draw_outline(nodes: list[_LayoutNode]) -> Figure:
    figure = Figure()
    baselines = {}
    for row, node in enumerate(_get_outline_nodes(nodes)):
        x = MARGIN + node.depth * _INDENT_WIDTH
        y = baselines[node] = 20 + row * ROW_HEIGHT
        if node.parent:
            data = f"M{x - _INDENT_WIDTH + 4} {baselines[node.parent] + 5}V{y - 4}H{x - 3}"
            figure.paths.append(Path(data, "arc"))
        if node.children:
            figure.texts.append(Text(x, y, node.text, "label start"))
            x += measure_label(node.text) + 12
        if node.is_preterminal or not node.children:
            leaf = node.children[0] if node.children else node
            figure.texts.append(Text(x, y, leaf.text, "word start"))
            x += measure_word(leaf.text)
        figure.width = max(figure.width, x + 3 * MARGIN)
        figure.height = y + 12
    return figure
