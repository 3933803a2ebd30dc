"""A parsed search request."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Field(NamedTuple):
    """A property of a word, which has no value, one value or, for morphemes, several.

    Attributes:
        kind: `column` is a CoNLL-U column, `feature` a key of FEATS or MISC, and `morphology` is derived from FORM,
            LEMMA and XPOS. `label` is DEPREL: all of it if `name` is empty, or else its part `1` or `2`.
    """

    kind: Literal["column", "feature", "morphology", "label"]
    name: str


class NodeField(NamedTuple):
    node: str
    field: Field


@dataclass(frozen=True)
class Condition:
    """A test of one field against the alternatives `strings` and `regexes`.

    `=` requires a value that is among the alternatives, and `<>` requires values of which none is.
    """

    field: Field
    operator: Literal["=", "<>", "defined", "undefined"]
    strings: frozenset[str] = frozenset()
    regexes: tuple[re.Pattern[str], ...] = ()

    def accepts_values(self, values: tuple[str, ...]) -> bool:
        if not values or self.operator == "undefined":
            return not values and self.operator == "undefined"
        if self.operator == "defined":
            return True
        has_match = not self.strings.isdisjoint(values)
        if self.regexes and not has_match:
            has_match = any(regex.fullmatch(value) for regex in self.regexes for value in values)
        return has_match == (self.operator == "=")


class Edge(NamedTuple):
    """A dependency. None is the wildcard `*`, which binds no word. `conditions` test the dependent's label."""

    head: str | None
    dependent: str | None
    conditions: tuple[Condition, ...]


class Order(NamedTuple):
    left: str
    right: str
    is_adjacent: bool


class Comparison(NamedTuple):
    """Both fields have a value, and the values are equal or, unless `is_equal`, different."""

    left: NodeField
    right: NodeField
    is_equal: bool


@dataclass
class Pattern:
    """A conjunction of clauses. `nodes` has the conditions of each node that the clauses declare or constrain."""

    nodes: dict[str, list[Condition]] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)


class Filter(NamedTuple):
    """A `with` item, or a `without` item if `is_negative`. Its `pattern` extends a match of the request's."""

    pattern: Pattern
    is_negative: bool


class Request(NamedTuple):
    pattern: Pattern
    filters: list[Filter]
