"""Parsing of request text. Every error gives its line and column."""

import logging
import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any, Literal

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.exceptions import VisitError
from lark.visitors import Transformer_InPlace, v_args
from rich.cells import cell_len

from gumun.corpus.search.fields import MORPHEME_FIELDS, normalize_text, resolve_field
from gumun.corpus.search.request import Comparison, Condition, Edge, Field, Filter, NodeField, Order, Pattern, Request
from gumun.errors import UsageError

logger = logging.getLogger(__name__)

MAX_NODES = 32  # of a pattern together with one filter
_WHOLE_LABEL = Field("label", "")
_TERMINAL_DESCRIPTIONS = {"WORD": "a name", "STRING": "a quoted string", "REGEX": 're"..."'}
_STRING_ESCAPE = re.compile(r'\\(["\\])')
_SURROGATE = re.compile("[\ud800-\udfff]")


class _PositionedError(Exception):
    """`offset` is the index in the request text at which the error starts."""

    def __init__(self, offset: int | None, message: str) -> None:
        super().__init__(message)
        self.offset = offset or 0


@cache
def _load_parser() -> Lark:
    return Lark.open("request.lark", rel_to=__file__, parser="lalr")


def parse_request(text: str) -> Request:
    """Parse the request `text`.

    Raises:
        UsageError: `text` is invalid. The message shows the line, with a caret under the column.
    """
    if not isinstance(text, str):
        raise UsageError(f"`pattern` must be a str, got {type(text).__name__}")
    try:
        return _build_request(_parse_items(text))
    except _PositionedError as error:
        raise UsageError(_format_error(text, error)) from None


def _format_error(text: str, error: _PositionedError) -> str:
    preceding_lines = text[: error.offset].split("\n")
    location = f"column {len(preceding_lines[-1]) + 1}"
    if "\n" in text.strip():
        location = f"line {len(preceding_lines)}, {location}"
    line = text.split("\n")[len(preceding_lines) - 1].replace("\t", " ").rstrip()
    indent = " " * cell_len(preceding_lines[-1].replace("\t", " "))
    return f"invalid pattern at {location}: {error}\n  {line}\n  {indent}^"


def _parse_items(text: str) -> list[Tree[Any]]:
    if surrogate := _SURROGATE.search(text):
        raise _PositionedError(surrogate.start(), "the text is not valid Unicode")
    try:
        return _ConditionBuilder().transform(_load_parser().parse(text)).children
    except VisitError as error:
        raise error.orig_exc from None
    except UnexpectedCharacters as error:
        offset = error.pos_in_stream
        if error.char == '"':
            raise _PositionedError(offset, "the string has no closing quotation mark") from None
        actual = repr(error.char)
    except UnexpectedToken as error:
        is_at_end = error.token.type == "$END"
        offset = len(text.rstrip()) if is_at_end else error.token.start_pos or 0
        actual = "the end of the text" if is_at_end else repr(error.token.value)
    # The failed parser has already reduced rules for the invalid token, and so accepts fewer terminals.
    parser = _load_parser().parse_interactive(text[:offset])
    parser.exhaust_lexer()
    raise _PositionedError(offset, f"expected {_describe_terminals(parser.accepts())}, got {actual}")


def _describe_terminals(names: Iterable[str]) -> str:
    *descriptions, last_description = sorted(
        _TERMINAL_DESCRIPTIONS.get(name) or repr(_load_parser().get_terminal(name).pattern.value)
        for name in names
        if name != "$END"
    )
    return f"{', '.join(descriptions)} or {last_description}" if descriptions else last_description


def _create_condition(field: Field, operator: Literal["=", "<>"], alternatives: Iterable[Token]) -> Condition:
    strings = set()
    regexes = []
    for token in alternatives:
        value = normalize_text(token)
        if token.type == "REGEX":
            try:
                regexes.append(re.compile(value.removeprefix("re")[1:-1]))
            except (re.error, OverflowError) as error:
                raise _PositionedError(token.start_pos, f"invalid regular expression: {error}") from None
        else:
            strings.add(_STRING_ESCAPE.sub(r"\1", value[1:-1]) if token.type == "STRING" else value)
    return Condition(field, operator, frozenset(strings), tuple(regexes))


@v_args(inline=True)
class _ConditionBuilder(Transformer_InPlace[Token, Tree[Any]]):
    """Replaces the subtrees below clauses. Lark calls each method for the grammar rule of the same name."""

    def field(self, name: Token) -> Field:
        try:
            return resolve_field(str(name))
        except UsageError as error:
            raise _PositionedError(name.start_pos, str(error)) from None

    def label_part(self, name: Token) -> Field:
        if name not in ("1", "2"):
            raise _PositionedError(name.start_pos, f"expected 1 (the relation) or 2 (its subtype), got {name.value!r}")
        return Field("label", str(name))

    def values(self, *children: Any) -> tuple[Any, ...]:
        return children

    conditions = label_conditions = any_label = values

    def value_condition(self, field: Field, operator: Token, alternatives: Iterable[Token]) -> Condition:
        return _create_condition(field, operator.value, alternatives)

    def defined_condition(self, field: Field) -> Condition:
        return Condition(field, "defined")

    def undefined_condition(self, field: Field) -> Condition:
        return Condition(field, "undefined")

    def included_label(self, alternatives: Iterable[Token]) -> tuple[Condition]:
        return (_create_condition(_WHOLE_LABEL, "=", alternatives),)

    def excluded_label(self, alternatives: Iterable[Token]) -> tuple[Condition]:
        return (_create_condition(_WHOLE_LABEL, "<>", alternatives),)


def _build_request(items: list[Tree[Any]]) -> Request:
    clause_lists = [(item.children[0], item.children[1:]) for item in items]
    pattern_clauses = [clause for keyword, clauses in clause_lists if keyword == "pattern" for clause in clauses]
    pattern = _build_pattern(pattern_clauses, ())
    filters = [
        Filter(_build_pattern(clauses, pattern.nodes), keyword == "without")
        for keyword, clauses in clause_lists
        if keyword != "pattern"
    ]
    return Request(pattern, filters)


def _build_pattern(clauses: list[Any], outer_nodes: Collection[str]) -> Pattern:
    """Return the pattern of `clauses`, in which `outer_nodes` are already declared."""
    pattern = Pattern()

    def declare_node(token: Token) -> str:
        name = normalize_text(token.value)
        pattern.nodes.setdefault(name, [])
        if len({*outer_nodes, *pattern.nodes}) > MAX_NODES:
            raise _PositionedError(token.start_pos, f"a pattern may have at most {MAX_NODES} nodes")
        return name

    def resolve_node(token: Token) -> str:
        name = normalize_text(token.value)
        if name not in pattern.nodes and name not in outer_nodes:
            raise _PositionedError(token.start_pos, f"the node {name} is not declared; add '{name} []'")
        return declare_node(token)

    # Node and edge clauses declare nodes, wherever they occur among the other clauses.
    for clause in sorted(clauses, key=lambda clause: clause.data not in ("node", "edge")):
        match clause.data, *clause.children:
            case "node", node, conditions:
                pattern.nodes[declare_node(node)] += conditions
            case "edge", head, conditions, dependent:
                _check_edge(head, dependent, conditions)
                head_name, dependent_name = (None if node == "*" else declare_node(node) for node in (head, dependent))
                pattern.edges.append(Edge(head_name, dependent_name, conditions))
            case "order", left, operator, right:
                names = [resolve_node(left), resolve_node(right)]
                left_name, right_name = names if operator.startswith("<") else reversed(names)
                pattern.orders.append(Order(left_name, right_name, is_adjacent=len(operator) == 1))
            case "constraint", node, field, operator, alternatives:
                pattern.nodes[resolve_node(node)].append(_create_condition(field, operator.value, alternatives))
            case "comparison", left, left_field, operator, right, right_field:
                for field in (left_field, right_field):
                    if field.kind == "morphology" and field.name in MORPHEME_FIELDS:
                        raise _PositionedError(
                            operator.start_pos, f"cannot compare {field.name}: it has several values"
                        )
                operands = NodeField(resolve_node(left), left_field), NodeField(resolve_node(right), right_field)
                pattern.comparisons.append(Comparison(*operands, is_equal=operator == "="))
    return pattern


def _check_edge(head: Token, dependent: Token, conditions: Iterable[Condition]) -> None:
    if head == dependent == "*":
        raise _PositionedError(dependent.start_pos, "an edge needs at least one node, got * at both ends")
    if head != "*" and any(condition.operator == "=" and "root" in condition.strings for condition in conditions):
        logger.warning("a root has no head word to bind to %s; write '* -[root]-> %s' to find roots", head, dependent)


def parse_node_field(text: str, request: Request) -> NodeField:
    """Parse the `NODE.FIELD` that is to be counted.

    Raises:
        UsageError: The field is unknown, or the node is not in the `pattern` items of `request`.
    """
    node, separator, name = normalize_text(text).partition(".")
    if not separator:
        raise UsageError(f"`count` must be NODE.FIELD, such as V.lemma, got {text!r}")
    if node not in request.pattern.nodes:
        node_names = ", ".join(request.pattern.nodes) or "it has none"
        raise UsageError(f"`count` must name a node of the pattern ({node_names}), got {node!r}")
    return NodeField(node, resolve_field(name))
