"""A sentence and its words as Python objects."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from gumun.document.word_table import WordTable

EMPTY = "_"
NO_SPACE = "SpaceAfter=No"
NON_WORD_ID = re.compile(r"\d{1,9}[-.][1-9]\d{0,8}", re.ASCII)  # the ID of a multiword token or an empty node
_WORD_INDEX = re.compile(r"\d{1,9}", re.ASCII)
_SENTENCE_FIELDS = ("words", "comments", "other_lines")


class Word(NamedTuple):
    """The CoNLL-U columns after ID. `head` is one-based, 0 for the root, and None if it is missing."""

    form: str
    lemma: str = EMPTY
    upos: str = EMPTY
    xpos: str = EMPTY
    feats: str = EMPTY
    head: int | None = None
    deprel: str = EMPTY
    deps: str = EMPTY
    misc: str = EMPTY

    @property
    def full_lemma(self) -> str:
        """`OrigLemma` in MISC, where current UD releases keep a lemma that they truncate; otherwise `lemma`."""
        return f"|{self.misc}".partition("|OrigLemma=")[2].partition("|")[0] or self.lemma

    @property
    def dictionary_form(self) -> str:
        """The headword under which a dictionary lists the word, such as 먹다 for 먹었습니다."""
        from gumun.korean.dictionary_form import derive_dictionary_form

        return derive_dictionary_form(self.form, self.full_lemma, self.xpos)


class Morpheme(NamedTuple):
    """`start` and `end` are offsets in the text. Contracted morphemes, as in 했 = 하+였, overlap."""

    form: str
    tag: str
    start: int
    end: int


@dataclass(init=False, repr=False, eq=False)
class Sentence:
    """A sentence. It prints as CoNLL-U, and renders its tree in a notebook.

    A sentence that gumun returns is a view of a `WordTable` until one of its fields is accessed, so one that only
    passes from a file through a parser to a file is never converted to Python objects.

    Attributes:
        words: The syntactic words.
        comments: The comment lines, each starting with `#`.
        other_lines: The CoNLL-U lines of multiword tokens (`3-4`) and empty nodes (`3.1`).
    """

    __slots__ = (*_SENTENCE_FIELDS, "table_view", "source_paths", "_document_offsets")
    words: list[Word]
    comments: list[str]
    other_lines: list[str]
    if TYPE_CHECKING:  # these are not fields of the dataclass
        #: The table and the sentence's index in it, until a field is accessed.
        table_view: tuple[WordTable, int] | None
        #: The files that it may have been read from, which `gumun.write` does not replace.
        source_paths: frozenset[str]
        _document_offsets: list[tuple[int, int]] | None

    def __init__(
        self, words: list[Word], comments: list[str] | None = None, other_lines: list[str] | None = None
    ) -> None:
        self._set_fields(words, [] if comments is None else comments, [] if other_lines is None else other_lines)
        object.__setattr__(self, "source_paths", frozenset())
        object.__setattr__(self, "_document_offsets", None)

    def _set_fields(self, words: list[Word], comments: list[str], other_lines: list[str]) -> None:
        set_attribute = object.__setattr__
        set_attribute(self, "words", words)
        set_attribute(self, "comments", comments)
        set_attribute(self, "other_lines", other_lines)
        set_attribute(self, "table_view", None)

    @classmethod
    def create_view(cls, table: WordTable, index: int, word_offsets: list[tuple[int, int]] | None = None) -> Sentence:
        """Return sentence `index` of `table`, without building its words. `word_offsets` are in its document."""
        sentence = cls.__new__(cls)
        set_attribute = object.__setattr__
        set_attribute(sentence, "table_view", (table, index))
        set_attribute(sentence, "source_paths", table.source_paths)
        set_attribute(sentence, "_document_offsets", word_offsets)
        return sentence

    @classmethod
    def create_with_metadata(
        cls, words: list[Word], id: str, text: str | None = None, comments: Iterable[str] = ()
    ) -> Sentence:
        """Return a sentence with `sent_id` and `text` comments, and the `SpaceAfter` values that `text` implies."""
        sentence = cls(words)
        text = " ".join((text or sentence.text).split())
        forms = [word.form for word in words]
        if " ".join(forms) != text and (offsets := find_token_offsets(forms, text)):
            for index, ((_, end), (next_start, _)) in enumerate(pairwise(offsets)):
                if end == next_start:
                    words[index] = words[index]._replace(misc=NO_SPACE)
        sentence.comments.extend([*comments, f"# sent_id = {' '.join(id.split())}", f"# text = {text}"])
        return sentence

    def _materialize(self) -> None:
        if view := self.table_view:
            table, index = view
            self._set_fields(*table.get_sentence_fields(index))

    if not TYPE_CHECKING:  # a type checker would accept any attribute name

        def __getattr__(self, name):
            if name in _SENTENCE_FIELDS:
                self._materialize()
            return object.__getattribute__(self, name)

        def __setattr__(self, name, value):
            self._materialize()
            object.__setattr__(self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"source_paths": self.source_paths, "_document_offsets": self._document_offsets}
        return Sentence, (self.words, self.comments, self.other_lines), (None, state)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sentence):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in _SENTENCE_FIELDS)

    def __repr__(self) -> str:
        return f"Sentence(words={self.words!r}, comments={self.comments!r}, other_lines={self.other_lines!r})"

    def __str__(self) -> str:
        return self.to_conllu()

    def _repr_svg_(self) -> str:
        from gumun.visualization.notebook import render_sentence

        return render_sentence(self)

    @property
    def id(self) -> str | None:
        """The value of the `sent_id` comment."""
        return get_comment_value(self.comments, "sent_id")

    @property
    def text(self) -> str:
        """The value of the `text` comment, or else the forms joined according to `SpaceAfter`."""
        if text := get_comment_value(self.comments, "text"):
            return text
        tokens = (word.form if NO_SPACE in word.misc.split("|") else f"{word.form} " for word in self.words)
        return "".join(tokens).rstrip(" ")

    @property
    def word_offsets(self) -> list[tuple[int, int]]:
        """The start and end of each word in the text of its `Document`, or else in the sentence's `text`."""
        return self._document_offsets or locate_forms([word.form for word in self.words], self.text)

    @property
    def start(self) -> int:
        """The start of the first word."""
        offsets = self.word_offsets
        return offsets[0][0] if offsets else 0

    @property
    def end(self) -> int:
        """The end of the last word."""
        offsets = self.word_offsets
        return offsets[-1][1] if offsets else 0

    @property
    def morphemes(self) -> list[list[Morpheme]]:
        """The morphemes of each word, with offsets in the same text as `word_offsets`."""
        from gumun.korean.morphemes import list_morphemes

        pairs = zip(self.words, self.word_offsets, strict=True)
        return [list_morphemes(word.form, word.full_lemma, word.xpos, start) for word, (start, _) in pairs]

    def to_conllu(self) -> str:
        """Return the sentence as a CoNLL-U record, with its terminating blank line."""
        rows = [
            f"{word_id}\t{form}\t{lemma}\t{upos}\t{xpos}\t{feats}\t"
            f"{EMPTY if head is None else head}\t{deprel}\t{deps}\t{misc}"
            for word_id, (form, lemma, upos, xpos, feats, head, deprel, deps, misc) in enumerate(self.words, 1)
        ]
        if self.other_lines:
            rows = sorted(rows + self.other_lines, key=get_row_sort_key)
        return "\n".join([*self.comments, *rows, "\n"])


def parse_word_index(cell: str) -> int | None:
    """Return the value of an ID or HEAD cell, or None if it is not a number."""
    return int(cell) if _WORD_INDEX.fullmatch(cell) else None


def get_row_sort_key(row: str) -> tuple[int, int]:
    """Order CoNLL-U rows: a multiword token precedes its first word, and an empty node follows its word."""
    first_id, range_separator, _ = row.partition("\t")[0].partition("-")
    word_id, _, node_id = first_id.partition(".")
    return int(word_id), -1 if range_separator else int(node_id or 0)


def find_token_offsets(forms: Iterable[str], text: str) -> list[tuple[int, int]] | None:
    """Return each form's start and end in `text`, or None unless `text` consists of the forms and white space."""
    offsets = []
    end = 0
    for form in forms:
        start = text.find(form, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(form)
        offsets.append((start, end))
    return None if text[end:].strip() else offsets


def locate_forms(forms: Iterable[str], text: str) -> list[tuple[int, int]]:
    """Return each form's next occurrence in `text`. One that does not occur has an empty range."""
    offsets = []
    end = 0
    for form in forms:
        start = text.find(form, end)
        if start < 0:
            start = end
        else:
            end = start + len(form)
        offsets.append((start, end))
    return offsets


def get_comment_value(comments: Iterable[str], key: str) -> str | None:
    """Return the value of the first comment of the form `# key = value`."""
    for comment in comments:
        name, separator, value = comment[1:].partition("=")
        if separator and name.strip() == key:
            return value.strip()
    return None


def starts_document(comments: Iterable[str]) -> bool:
    return any(comment.lstrip("# ").startswith("newdoc") for comment in comments)
