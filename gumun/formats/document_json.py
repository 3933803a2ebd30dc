"""Encoding the analysis of documents as JSON from columns, several times faster than from `Document` objects.

The output is joined from fragments: cells, and the JSON between them, which is formatted once for each distinct number
or tag. A fragment is UTF-8 that is decoded as Latin-1, because `str.join` is several times faster than `bytes.join`.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import msgspec
import numpy as np

from gumun.arrays.segments import compute_offsets, compute_segment_positions
from gumun.arrays.strings import StringArray
from gumun.arrays.types import IntArray
from gumun.document.batch import DocumentBatch
from gumun.document.document import describe_confidence, describe_entities, describe_frames
from gumun.document.offsets import compute_word_offsets, get_sentence_offsets
from gumun.document.word_table import Column, WordTable
from gumun.korean.morphemes import build_morpheme_table

_FRAGMENT_ENCODING = "latin-1"


def list_added_fields(batch: DocumentBatch) -> list[str]:
    """Return the names of the fields that hold the analysis of `batch`."""
    names = [] if batch.words is None else ["sentences"]
    return [*names, "entities"] if any(passage.entities is not None for passage in batch.passages or ()) else names


def has_confidence(words: WordTable) -> bool:
    misc = words.get_column(Column.MISC)
    return b"Confidence=" in misc[misc.lengths > len("Confidence=")].join_lines()


def encode_documents(batch: DocumentBatch, rows: Sequence[bytes] | None = None) -> bytes:
    """Return a line for each passage: its JSON object in `rows`, if any, with the fields of `list_added_fields`."""
    passages = batch.passages or ()
    names = list_added_fields(batch)
    words = batch.get_words()
    _, starts, ends = compute_word_offsets(batch)
    has_words = words.sentence_lengths > 0
    first_words = words.word_offsets[:-1][has_words]
    last_words = words.word_offsets[1:][has_words] - 1
    spans = zip(starts[first_words].tolist(), ends[last_words].tolist(), strict=True)
    sentence_openings = [f'{{"start":{start},"end":{end},"words":[{{"form":"' for start, end in spans]
    sentence_closings = _format_sentence_closings(batch, np.flatnonzero(has_words))
    sentence_ranges = pairwise(compute_offsets(has_words.astype(np.int64))[get_sentence_offsets(batch)].tolist())

    separators = []  # all that precedes each sentence's first form, followed by all that follows the last word
    pending: list[str] = []
    for passage, row, (first, stop) in zip(passages, rows or [b"{}"] * len(passages), sentence_ranges, strict=True):
        opening = row[:-1].decode(_FRAGMENT_ENCODING)
        comma = "," if opening.rstrip() != "{" else ""
        pending.append(opening)
        if "sentences" in names:
            pending.append(f'{comma}"sentences":[')
            for index in range(first, stop):
                separators.append("".join(pending) + sentence_openings[index])
                pending = [sentence_closings[index], "," if index + 1 < stop else ""]
            pending.append("]")
            comma = ","
        if "entities" in names:
            pending.append(f'{comma}"entities":{_encode_value(describe_entities(passage.all_entities, passage.text))}')
        pending.append("}\n")
    separators.append("".join(pending))
    if not words.word_count:
        return separators[0].encode(_FRAGMENT_ENCODING)
    fragments, word_offsets = _create_word_fragments(words, starts, ends)
    fragments[word_offsets[np.append(first_words, words.word_count)]] = _create_fragments(separators)
    return "".join(fragments.tolist()).encode(_FRAGMENT_ENCODING)


def _format_sentence_closings(batch: DocumentBatch, indices: IntArray) -> list[str]:
    """Return what follows the last morpheme of each of the sentences at `indices`."""
    if batch.frames is None:
        return ["]}]}"] * len(indices)
    words = batch.get_words()
    forms = words.get_column(Column.FORM).tolist()
    closings = []
    for index in indices.tolist():
        sentence_forms = forms[words.word_offsets[index] : words.word_offsets[index + 1]]
        predicates = _encode_value(describe_frames(batch.frames[index] or [], sentence_forms))
        closings.append(f']}}],"predicates":{predicates}}}')
    return closings


def _encode_value(value: object) -> str:
    return msgspec.json.encode(value).decode(_FRAGMENT_ENCODING)


def _create_fragments(values: Iterable[str]) -> np.ndarray:
    return np.fromiter(values, object)


def _escape_cells(cells: StringArray) -> np.ndarray:
    """Return each cell as the content of a JSON string."""
    lines = cells.join_lines()
    if np.count_nonzero(np.frombuffer(lines, np.uint8) < ord(" ")) > len(cells):
        return _create_fragments(_encode_value(cell)[1:-1] for cell in cells.tolist())
    escaped_lines = lines.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return np.fromiter(escaped_lines.decode(_FRAGMENT_ENCODING).split("\n"), object, len(cells))


def _format_integers(template: str, values: IntArray) -> np.ndarray:
    """Return `template % value` for each of the non-negative `values`."""
    is_present = np.zeros(values.max(initial=0) + 1, bool)
    is_present[values] = True
    table = np.empty(len(is_present), object)
    table[is_present] = _create_fragments(map(template.__mod__, np.flatnonzero(is_present).tolist()))
    return table[values]


def _format_labels(prefix: str, cells: StringArray) -> np.ndarray:
    labels, codes = cells.factorize()
    return _create_fragments(prefix + _encode_value(label) for label in labels)[codes]


def _create_word_fragments(words: WordTable, starts: IntArray, ends: IntArray) -> tuple[np.ndarray, IntArray]:
    """Return the fragments of `words`, and the index of the one before each word's form and after the last word."""
    morphemes = build_morpheme_table(words)
    heads = words.get_column(Column.HEAD).parse_integers()
    distinct_heads, head_codes = np.unique(heads, return_inverse=True)
    labels = _format_labels(',"deprel":', words.get_column(Column.DEPREL))
    if has_confidence(words):
        confidences = map(describe_confidence, words.get_column(Column.MISC).tolist())
        labels += _create_fragments(f",{_encode_value(values)[1:-1]}" if values else "" for values in confidences)
    word_columns = [
        ']},{"form":"',
        _escape_cells(words.get_column(Column.FORM)),
        _format_integers('","start":%d', starts),
        _format_integers(',"end":%d,"lemma":"', ends),
        _escape_cells(words.get_full_lemmas()),
        '","dictionary_form":"',
        _escape_cells(morphemes.dictionary_forms),
        _format_labels('","upos":', words.get_column(Column.UPOS)),
        _format_labels(',"xpos":', words.get_column(Column.XPOS)),
        _create_fragments(f',"head":{"null" if head < 0 else head}' for head in distinct_heads.tolist())[head_codes],
        labels,
        _create_fragments([',"morphemes":[', ',"morphemes":[{"form":"'])[np.minimum(morphemes.counts, 1)],
    ]
    word_starts = np.repeat(starts, morphemes.counts)
    morpheme_positions = compute_segment_positions(morphemes.counts)
    is_last = morpheme_positions == np.repeat(morphemes.counts, morphemes.counts) - 1
    morpheme_ends = _format_integers(',"end":%d},{"form":"', word_starts + morphemes.ends)
    morpheme_ends[is_last] = _format_integers(',"end":%d}', (word_starts + morphemes.ends)[is_last])
    morpheme_columns = [
        _escape_cells(morphemes.forms),
        _create_fragments(f'","tag":{_encode_value(tag)}' for tag in morphemes.tag_names)[morphemes.tag_ids],
        _format_integers(',"start":%d', word_starts + morphemes.starts),
        morpheme_ends,
    ]

    word_offsets = compute_offsets(len(word_columns) + len(morpheme_columns) * morphemes.counts)
    morpheme_offsets = np.repeat(word_offsets[:-1], morphemes.counts) + len(morpheme_columns) * morpheme_positions
    fragments = np.empty(word_offsets[-1] + 1, object)
    for position, word_column in enumerate(word_columns):
        fragments[word_offsets[:-1] + position] = word_column
    for position, morpheme_column in enumerate(morpheme_columns, len(word_columns)):
        fragments[morpheme_offsets + position] = morpheme_column
    return fragments, word_offsets
