"""gumun as a spaCy component: `spacy.blank("xx").add_pipe("gumun")`. It needs the `spacy` extra."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Token
from spacy.util import filter_spans

from gumun.api_documents import DEFAULT_BATCH_SIZE, Pipeline, load_pipeline
from gumun.document.document import Document
from gumun.document.sentence import EMPTY

_SPACE_COLUMNS = {"tags": "_SP", "pos": "SPACE", "deps": "dep"}


class GumunComponent:
    """Replaces a `Doc` with one of the same text that has gumun's tokens and analysis. It must be the first component.

    `doc.ents` covers whole tokens, so 김민수가 is the span for 김민수. `doc._.entities` has each entity's exact
    `(start, end, type)`, and `token._.morphemes` has each morpheme's `(form, tag, start, end)`.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def __call__(self, doc: Any) -> Any:
        return _convert_document(self._pipeline(doc.text), doc)

    def pipe(self, docs: Iterable[Any], batch_size: int = DEFAULT_BATCH_SIZE) -> Iterator[Any]:
        docs, text_docs = tee(docs)
        return map(_convert_document, self._pipeline.pipe((doc.text for doc in text_docs), batch_size), docs)


def _convert_document(document: Document, source_doc: Any) -> Any:
    """Return a `Doc`. White space other than one space after a word is a token that depends on an adjacent word."""
    text = document.text
    words: list[str] = []
    spaces: list[bool] = []
    heads: list[int] = []
    columns: dict[str, list[str]] = {name: [] for name in ("lemmas", *_SPACE_COLUMNS)}
    morphemes_by_token = {}

    def add_token(form: str, head: int, values: dict[str, str]) -> None:
        words.append(form)
        spaces.append(False)
        heads.append(head)
        for name, column in columns.items():
            column.append(values.get(name, form))

    def add_gap(gap: str, precedes_word: bool) -> None:
        if words and gap.startswith(" "):
            spaces[-1] = True
            gap = gap[1:]
        if gap:
            add_token(gap, len(words) - 1 if words else int(precedes_word), _SPACE_COLUMNS)

    previous_end = 0
    for sentence in document.sentences:
        token_indices = []
        for word, (start, end), morphemes in zip(
            sentence.words, sentence.word_offsets, sentence.morphemes, strict=True
        ):
            add_gap(text[previous_end:start], precedes_word=True)
            previous_end = end
            token_indices.append(len(words))
            morphemes_by_token[len(words)] = list(map(tuple, morphemes))
            values = {
                "lemmas": word.dictionary_form,
                "tags": word.xpos,
                "pos": "" if word.upos == EMPTY else word.upos,
                "deps": word.deprel if word.head else "ROOT",
            }
            add_token(word.form, len(words), values)
        for word, index in zip(sentence.words, token_indices, strict=True):
            heads[index] = token_indices[word.head - 1] if word.head else index
    add_gap(text[previous_end:], precedes_word=False)

    doc = Doc(source_doc.vocab, words, spaces, user_data=source_doc.user_data, heads=heads, **columns)
    doc._context = source_doc._context  # what `Language.pipe(as_tuples=True)` pairs with the text
    for index, token_morphemes in morphemes_by_token.items():
        doc[index]._.morphemes = token_morphemes
    if document.entities is not None:
        doc._.entities = list(map(tuple, document.entities))
        spans = (doc.char_span(start, end, label, alignment_mode="expand") for start, end, label in document.entities)
        doc.ents = filter_spans(filter(None, spans))
    return doc


def create_component(nlp: Any, name: str, model: str | None, entities: bool | str, options: dict[str, Any]) -> Any:
    """Load the component. `options` has the other arguments of `gumun.load_pipeline`."""
    return GumunComponent(load_pipeline(model, entities=entities, **options))


Doc.set_extension("entities", default=None, force=True)
Token.set_extension("morphemes", default=(), force=True)
Language.factory(
    "gumun",
    default_config={"model": None, "entities": True, "options": {}},
    assigns=["token.tag", "token.pos", "token.lemma", "token.head", "token.dep", "token.is_sent_start", "doc.ents"],
    retokenizes=True,
    func=create_component,
)
