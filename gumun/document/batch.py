"""The unit of data that passes from a reader, through components, to a writer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from gumun.arrays.types import IntArray
from gumun.document.entities import Passage
from gumun.document.frames import Frame, Propositions, SourceColumns
from gumun.document.sentence import Sentence
from gumun.document.word_table import MEMORY_PATH, WordTable
from gumun.errors import Reject


@dataclass(frozen=True, eq=False)
class DocumentBatch:
    """Consecutive documents of one input, with whichever layers they have. A component returns a changed copy.

    Plain text and entity corpora are read as `passages`, and treebanks as `words`. A tokenizer adds `words` to
    passages, and an entity tagger adds `passages` to words.

    Attributes:
        path: The name of the input, for rejects.
        format: The name of the format that was read.
        passages: The text of each document, with its entities.
        words: The sentences of all the documents.
        sentence_counts: The number of sentences in each passage, if there are both passages and words.
        frames: The frames of each sentence of `words`; None for a sentence whose predicates are not marked.
        source_columns: For each sentence of `words`, the CoNLL-2009 cells that it was read from.
        rejects: The records that could not be read or annotated, other than `words.parse_errors`.
        repair_warnings: The damage that reading repaired.
        sentence_id_prefix: If it is set, the sentences have no ids yet, and the writer numbers them after it.
        morphology_source: What produced LEMMA and XPOS.
        line_breaks: Which line breaks inside a passage end a sentence: `split` for all, `join` for none but blank
            lines, or `auto` for all but those of wrapped lines.
        has_token_ranges: Whether a pipeline has written `TokenRange` into MISC.
        arrow_rows: For a Parquet table, the `pyarrow.RecordBatch` that has a row for each passage.
        cache: Intermediate results that components share, such as Kiwi's analysis. Copies of a batch share it.
    """

    path: str = MEMORY_PATH
    format: str = ""
    passages: Sequence[Passage] | None = None
    words: WordTable | None = None
    sentence_counts: IntArray | None = None
    frames: Sequence[list[Frame] | None] | None = None
    source_columns: Sequence[SourceColumns | None] | None = None
    rejects: tuple[Reject, ...] = ()
    repair_warnings: tuple[Reject, ...] = ()
    sentence_id_prefix: str = ""
    morphology_source: Literal["input", "kiwi", "model"] = "input"
    line_breaks: str = "auto"
    has_token_ranges: bool = False
    arrow_rows: Any = field(default=None, repr=False)
    cache: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_sentences(cls, sentences: Sequence[Sentence]) -> DocumentBatch:
        return cls(words=WordTable.from_sentences(sentences))

    @classmethod
    def from_propositions(cls, items: Sequence[Propositions], path: str = MEMORY_PATH) -> DocumentBatch:
        line_numbers = np.array([item.line for item in items], np.int64)
        return cls(
            path,
            words=WordTable.from_sentences([item.sentence for item in items], path, line_numbers),
            frames=[item.frames for item in items],
            source_columns=[item.source_columns for item in items],
        )

    @property
    def all_rejects(self) -> list[Reject]:
        """`rejects` and the malformed records of `words`, in line order."""
        return sorted([*self.rejects, *(self.words.parse_errors.values() if self.words else ())])

    def get_words(self) -> WordTable:
        """Return `words`, or an empty table if the batch has not been tokenized."""
        return WordTable.from_sentences([]) if self.words is None else self.words

    def add_passages(self) -> DocumentBatch:
        """Return a batch that has `passages`. If this one has none, each sentence with words becomes one."""
        if self.passages is not None:
            return self
        words = self.get_words()
        line_numbers = words.line_numbers.tolist()
        sentences = list(words.iterate_sentences())
        passages = [
            Passage(sentence.text, None, sentence.id or "", line_numbers[index]) for index, sentence in sentences
        ]
        # A record without words counts towards the passage that follows it.
        sentence_counts = np.diff(np.flatnonzero(words.sentence_lengths), prepend=-1)
        return replace(self, passages=passages, sentence_counts=sentence_counts)

    def get_propositions(self) -> list[Propositions]:
        """Return each sentence that has words, with its frames."""
        words = self.get_words()
        line_numbers = words.line_numbers.tolist()
        frames = self.frames or [None] * len(words)
        source_columns = self.source_columns or [None] * len(words)
        return [
            Propositions(sentence, frames[index], line_numbers[index], source_columns[index])
            for index, sentence in words.iterate_sentences()
        ]
