"""Semantic roles: the predicates of a sentence and their arguments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gumun.document.sentence import EMPTY, Sentence
from gumun.errors import RecordError

_ROLE = re.compile(r"[^\s|]+")

#: A CoNLL-2009 record's comments, and the first twelve cells of each of its rows, as they were read.
type SourceColumns = tuple[list[str], list[str]]


class Argument(NamedTuple):
    word: int  # the one-based index of its head word
    role: str


class Frame(NamedTuple):
    predicate: int  # a one-based word index
    sense: str
    arguments: tuple[Argument, ...] = ()


@dataclass(slots=True)
class Propositions:
    """A sentence and its frames. `frames` is None if the input does not mark predicates."""

    sentence: Sentence
    frames: list[Frame] | None = None
    line: int = 0
    source_columns: SourceColumns | None = field(default=None, repr=False)

    @property
    def text(self) -> str:
        return " ".join(word.form for word in self.sentence.words)

    def __str__(self) -> str:
        from gumun.formats.conllup import format_propositions

        return format_propositions(self)


def validate_frames(sentence: Sentence, frames: Iterable[Frame]) -> Propositions:
    """Return `sentence` with its frames in word order. Frames of the same predicate are merged.

    Raises:
        RecordError: A word index is outside the sentence, or a role contains white space or `|`.
    """
    frames_by_predicate: dict[int, Frame] = {}
    for frame in sorted(frames):
        for word_index in (frame.predicate, *(argument.word for argument in frame.arguments)):
            if not 0 < word_index <= len(sentence.words):
                raise RecordError(
                    "frame-word-range",
                    f"expected a predicate or argument index from 1 to {len(sentence.words)}, got {word_index}",
                )
        for argument in frame.arguments:
            if not _ROLE.fullmatch(argument.role):
                raise RecordError("role-name", f"expected a role without white space or '|', got {argument.role!r}")
        first_frame = frames_by_predicate.get(frame.predicate, frame)
        sense = " ".join(first_frame.sense.split()).strip(EMPTY) or "?"
        arguments = tuple(sorted({*first_frame.arguments, *frame.arguments}))
        frames_by_predicate[frame.predicate] = Frame(frame.predicate, sense, arguments)
    return Propositions(sentence, list(frames_by_predicate.values()))
