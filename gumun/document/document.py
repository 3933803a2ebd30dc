"""A text with all its layers, as Python objects."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity
from gumun.document.frames import Frame
from gumun.document.offsets import compute_word_offsets, get_sentence_offsets
from gumun.document.sentence import Morpheme, Sentence, Word

#: The key in a word's dictionary for each MISC field that `confidence=True` writes.
CONFIDENCE_KEYS = {"ArcConfidence": "arc_confidence", "HeadConfidence": "head_confidence"}
_CONFIDENCE_FIELD = re.compile(rf"(?:^|\|)({'|'.join(CONFIDENCE_KEYS)})=([01](?:\.[0-9]+)?)(?=\||$)")


@dataclass
class Document:
    """A text and its analysis. It renders in a notebook. All offsets count code points of `text`.

    Attributes:
        entities: None if the pipeline has no entity tagger.
        frames: The frames of each sentence, or None if the pipeline has no role labeler.
    """

    text: str
    sentences: list[Sentence] = field(default_factory=list)
    entities: list[Entity] | None = None
    frames: list[list[Frame]] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return `text`, `sentences` and `entities` as `gumun parse --to documents` writes them."""
        sentences = list(map(_describe_sentence, self.sentences))
        for description, sentence, frames in zip(sentences, self.sentences, self.frames or (), strict=False):
            description["predicates"] = describe_frames(frames, [word.form for word in sentence.words])
        result: dict[str, Any] = {"text": self.text, "sentences": sentences}
        if self.entities is not None:
            result["entities"] = describe_entities(self.entities, self.text)
        return result

    def _repr_html_(self) -> str:
        from gumun.visualization.notebook import render_document

        return render_document(self)


def describe_entities(entities: list[Entity], text: str) -> list[dict[str, Any]]:
    return [{"start": start, "end": end, "type": label, "text": text[start:end]} for start, end, label in entities]


def describe_frames(frames: list[Frame], forms: list[str]) -> list[dict[str, Any]]:
    """Return the JSON values of one sentence's frames."""
    return [
        {
            "word": predicate,
            "form": forms[predicate - 1],
            "sense": sense,
            "arguments": [{"word": word_id, "role": role, "form": forms[word_id - 1]} for word_id, role in arguments],
        }
        for predicate, sense, arguments in frames
    ]


def describe_confidence(misc: str) -> dict[str, float]:
    return {CONFIDENCE_KEYS[key]: float(value) for key, value in _CONFIDENCE_FIELD.findall(misc)}


def _describe_sentence(sentence: Sentence) -> dict[str, Any]:
    words = list(map(_describe_word, sentence.words, sentence.word_offsets, sentence.morphemes))
    return {"start": sentence.start, "end": sentence.end, "words": words}


def _describe_word(word: Word, offsets: tuple[int, int], morphemes: list[Morpheme]) -> dict[str, Any]:
    return {
        "form": word.form,
        "start": offsets[0],
        "end": offsets[1],
        "lemma": word.full_lemma,
        "dictionary_form": word.dictionary_form,
        "upos": word.upos,
        "xpos": word.xpos,
        "head": word.head,
        "deprel": word.deprel,
        **(describe_confidence(word.misc) if "Confidence=" in word.misc else {}),
        "morphemes": [{"form": form, "tag": tag, "start": start, "end": end} for form, tag, start, end in morphemes],
    }


def build_documents(batch: DocumentBatch) -> list[Document]:
    """Return a document for each passage of `batch`. Its sentences are views of the batch's words."""
    batch = batch.add_passages()
    words = batch.get_words()
    _, starts, ends = compute_word_offsets(batch)
    spans = list(zip(starts.tolist(), ends.tolist(), strict=True))
    word_boundaries = words.word_offsets.tolist()
    documents = []
    for passage, (first, stop) in zip(
        batch.passages or (), pairwise(get_sentence_offsets(batch).tolist()), strict=True
    ):
        indices = [index for index in range(first, stop) if word_boundaries[index] < word_boundaries[index + 1]]
        sentences = [
            Sentence.create_view(words, index, spans[word_boundaries[index] : word_boundaries[index + 1]])
            for index in indices
        ]
        frames = None if batch.frames is None else [batch.frames[index] or [] for index in indices]
        documents.append(Document(passage.text, sentences, passage.entities, frames))
    return documents
