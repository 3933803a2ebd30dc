"""A text and its named entities."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gumun.errors import RecordError

ENTITY_TYPE = re.compile(r"[^\s<>]+")


class Entity(NamedTuple):
    """`start` and `end` count code points, as a slice of the text does."""

    start: int
    end: int
    type: str


class SourceRows(NamedTuple):
    """A record of a BIO column file, retained so that it can be written again with other tags."""

    lines: list[str]
    #: For each token: the index of its line, and the text before and after its tag on that line.
    tag_slots: list[tuple[int, str, str]]
    token_spans: list[tuple[int, int]]  # offsets in the passage's text
    is_bioes: bool


@dataclass(slots=True)
class Passage:
    """The text of one document or record. `entities` is None if it has not been tagged."""

    text: str
    entities: list[Entity] | None = None
    id: str = ""
    line: int = 0
    source_rows: SourceRows | None = field(default=None, repr=False)
    #: Entities whose tags violate their scheme, such as one that starts with I.
    malformed_entities: tuple[Entity, ...] = field(default=(), repr=False)
    #: The other fields of the JSON line or table row.
    extra_fields: dict[str, Any] | None = field(default=None, repr=False)
    #: In plain text, the blank lines before the passage, and the line break after it.
    space_before: str = field(default="", repr=False, compare=False)
    space_after: str = field(default="", repr=False, compare=False)
    #: In plain text, the number of code points in the file before `text`.
    offset: int = field(default=0, repr=False, compare=False)
    #: The whole row of a table, as the JSON object that is written back.
    source_json: str = field(default="", repr=False, compare=False)
    #: The file that `gumun.ner.read` read it from, which `gumun.ner.write` does not replace.
    source_paths: frozenset[str] = field(default=frozenset(), repr=False, compare=False)

    @property
    def all_entities(self) -> list[Entity]:
        """The well-formed and the malformed entities, in order."""
        return sorted([*(self.entities or ()), *self.malformed_entities])

    def __str__(self) -> str:
        return self.render_entities(lambda surface, entity_type: f"<{surface}:{entity_type}>")

    def render_entities(self, render_entity: Callable[[str, str], str], render_text: Callable[[str], str] = str) -> str:
        """Return the text with `render_entity(surface, type)` for each entity and `render_text` between them."""
        segments = []
        previous_end = 0
        for start, end, entity_type in self.all_entities:
            segments.append(render_text(self.text[previous_end:start]))
            segments.append(render_entity(self.text[start:end], entity_type))
            previous_end = end
        return "".join(segments) + render_text(self.text[previous_end:])


def normalize_for_comparison(text: str) -> str:
    """Return `text` in NFC and without white space."""
    return "".join(unicodedata.normalize("NFC", text).split())


def validate_entities(text: str, entities: Iterable[Entity]) -> list[Entity]:
    """Return the distinct `entities` in order, with white space trimmed from their edges.

    Raises:
        RecordError: An entity is outside `text`, overlaps another, or has an invalid type.
    """
    valid_entities = []
    previous_end = 0
    for start, end, entity_type in sorted(set(entities)):
        surface = text[start:end]
        if not 0 <= start < end <= len(text) or surface.isspace():
            raise RecordError("entity-range", f"the entity at offsets {start} to {end} covers no part of the text")
        if not ENTITY_TYPE.fullmatch(entity_type):
            raise RecordError("entity-type", f"expected a type without white space, '<' or '>', got {entity_type!r}")
        trimmed = Entity(end - len(surface.lstrip()), start + len(surface.rstrip()), entity_type)
        if trimmed.start < previous_end:
            raise RecordError("entity-overlap", f"the entity {surface!r} overlaps the previous one")
        valid_entities.append(trimmed)
        previous_end = trimmed.end
    return valid_entities
