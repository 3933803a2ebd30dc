"""A projective tree as the transitions that build it, in Nivre's arc-standard or arc-eager system.

The stack starts with the root on it. A row has a transition, its label, and the FORM, LEMMA and XPOS of the word
that it takes from the buffer, so a sequence holds its whole sentence.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from gumun.document.sentence import EMPTY, Sentence, Word, get_comment_value
from gumun.errors import RecordError
from gumun.formats.base import (
    Format,
    RawChunk,
    ReadOptions,
    Record,
    SentenceWriter,
    create_chunks,
    parse_sentences,
    split_paragraphs,
)
from gumun.io.sources import Source
from gumun.korean.tagsets import derive_upos

ARC_STANDARD = "arc-standard"
ARC_EAGER = "arc-eager"
SHIFT = "SHIFT"
LEFT_ARC = "LEFT-ARC"
RIGHT_ARC = "RIGHT-ARC"
REDUCE = "REDUCE"
_COLUMN_COUNT = 5


def _derive_arc_standard(heads: list[int]) -> Iterator[tuple[str, int]]:
    """Yield each transition with the ID of the word that it moves or attaches. `heads[0]` belongs to the root."""
    stack = [0]
    unattached_counts = Counter(heads)
    for word_id in range(1, len(heads)):
        stack.append(word_id)
        yield SHIFT, word_id
        while len(stack) > 1:
            second, top = stack[-2:]
            if heads[second] == top and not unattached_counts[second]:
                yield LEFT_ARC, stack.pop(-2)
                unattached_counts[top] -= 1
            elif heads[top] == second and not unattached_counts[top]:
                yield RIGHT_ARC, stack.pop()
                unattached_counts[second] -= 1
            else:
                break


def _derive_arc_eager(heads: list[int]) -> Iterator[tuple[str, int]]:
    stack = [0]
    left_dependent_counts = Counter(head for word_id, head in enumerate(heads) if head > word_id)
    attached_ids = set()
    for word_id in range(1, len(heads)):
        while stack[-1] and (left_dependent_counts[word_id] or heads[word_id] < stack[-1]):
            top = stack.pop()
            if heads[top] == word_id:
                left_dependent_counts[word_id] -= 1
                yield LEFT_ARC, top
            elif top in attached_ids:
                yield REDUCE, top
            else:
                return
        if heads[word_id] == stack[-1]:
            attached_ids.add(word_id)
        yield RIGHT_ARC if word_id in attached_ids else SHIFT, word_id
        stack.append(word_id)


def format_sentence(sentence: Sentence, system: str) -> str:
    """Return the record of `sentence`, or raise `RecordError` if it is not a projective tree."""
    words = sentence.words
    heads = [-1] + [len(words) + 1 if word.head is None else word.head for word in words]
    derive_transitions = _derive_arc_standard if system == ARC_STANDARD else _derive_arc_eager
    rows = []
    for transition, word_id in derive_transitions(heads):
        word = words[word_id - 1]
        cells = [word.form, word.full_lemma, word.xpos] if _consumes_word(transition, system) else [EMPTY] * 3
        rows.append([transition, word.deprel if transition in (LEFT_ARC, RIGHT_ARC) else EMPTY, *cells])
    if heads.count(0) != 1 or [word.head for word in _replay_transitions(rows, system)] != heads[1:]:
        raise RecordError("non-projective", f"{system} cannot build the sentence, which is not a projective tree")
    comments = [f"# transitions = {system}", f"# sent_id = {sentence.id}", f"# text = {sentence.text}"]
    return "\n".join([*comments, *map("\t".join, rows), "\n"])


def _consumes_word(transition: str, system: str) -> bool:
    return transition == SHIFT or (transition == RIGHT_ARC and system == ARC_EAGER)


def _replay_transitions(rows: list[list[str]], system: str) -> list[Word]:
    words: list[Word] = []
    arcs: dict[int, tuple[int, str]] = {}  # the head and label of each attached word
    stack = [0]
    for transition, label, form, lemma, xpos in rows:
        if _consumes_word(transition, system):
            words.append(Word(form, lemma, EMPTY if xpos == EMPTY else derive_upos(xpos), xpos))
            if transition == RIGHT_ARC:
                arcs[len(words)] = stack[-1], label
            stack.append(len(words))
        elif system == ARC_STANDARD and transition == LEFT_ARC and len(stack) > 2:
            dependent = stack.pop(-2)
            arcs[dependent] = stack[-1], label
        elif system == ARC_STANDARD and transition == RIGHT_ARC and len(stack) > 1:
            dependent = stack.pop()
            arcs[dependent] = stack[-1], label
        elif system == ARC_EAGER and len(stack) > 1 and transition == (REDUCE if stack[-1] in arcs else LEFT_ARC):
            arcs.setdefault(stack.pop(), (len(words) + 1, label))
        else:
            raise RecordError("illegal-transition", f"the transition {transition[:20]!r} is illegal in {system} here")
    return [
        word._replace(head=arcs[word_id][0], deprel=arcs[word_id][1]) if word_id in arcs else word
        for word_id, word in enumerate(words, 1)
    ]


def _parse_record(record: Record, system: str) -> Sentence:
    lines = record.text.split("\n")
    rows = [line.rstrip().split("\t") for line in lines if not line.startswith("#")]
    if not rows or any(len(row) != _COLUMN_COUNT for row in rows):
        raise RecordError("column-count", f"expected rows of {_COLUMN_COUNT} tab-separated columns")
    words = _replay_transitions(rows, system)
    if any(word.head is None or word.head > len(words) for word in words):
        raise RecordError("invalid-head", "the transitions leave a word without a head")
    comments = [line for line in lines if line.startswith("#")]
    sentence_id = get_comment_value(comments, "sent_id") or record.id
    return Sentence.create_with_metadata(words, sentence_id, get_comment_value(comments, "text"))


def _score_sample(sample: str, options: ReadOptions, system: str) -> float:
    if f"# transitions = {system}" not in sample:
        return 0.0
    lines = [line for line in sample.split("\n") if line.strip()]
    return sum(line.startswith(("#", SHIFT, LEFT_ARC, RIGHT_ARC, REDUCE)) for line in lines) / len(lines)


def _split_records(source: Source, texts: Iterable[str], options: ReadOptions) -> Iterator[RawChunk]:
    return create_chunks(source, split_paragraphs(source, texts))


def _create_format(system: str) -> Format:
    return Format(
        system,
        f".{system}",
        signature=partial(_score_sample, system=system),
        split_records=_split_records,
        parse_chunk=lambda chunk, options: parse_sentences(chunk, partial(_parse_record, system=system)),
        create_writer=lambda layer: SentenceWriter(system, partial(format_sentence, system=system), needs_ids=True),
    )


FORMATS = (_create_format(ARC_STANDARD), _create_format(ARC_EAGER))
