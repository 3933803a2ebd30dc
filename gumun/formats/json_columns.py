"""Encoding a `WordTable` as JSON from its columns, several times faster than from `Word` objects."""

import re
from itertools import pairwise

import msgspec
import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets, concatenate_ranges
from gumun.arrays.strings import StringArray
from gumun.document.sentence import NO_SPACE, get_comment_value
from gumun.document.word_table import Column, WordTable

# Each cell is first followed by a byte that UTF-8 never uses, which is then replaced by the JSON after the cell.
_JSON_AFTER_CELL = {
    Column.FORM: b'","lemma":"',
    Column.LEMMA: b'","upos":"',
    Column.UPOS: b'","xpos":"',
    Column.XPOS: b'","feats":"',
    Column.FEATS: b'","head":',
    Column.HEAD: b',"deprel":"',
    Column.DEPREL: b'","deps":"',
    Column.DEPS: b'","misc":"',
    Column.MISC: b'"},{"form":"',
}
_FIRST_SEPARATOR = 0xF5
_SENTENCE_SEPARATOR = b"\xff"
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x1f]")


def encode_word_arrays(words: WordTable) -> list[bytes]:
    """Return the JSON array of words for each sentence that has any. The keys are the fields of `Word`."""
    if not words.word_count:
        return []
    heads = words.get_column(Column.HEAD).parse_integers()
    distinct_heads, head_codes = np.unique(heads, return_inverse=True)
    head_cells = StringArray.from_strings("null" if head < 0 else str(head) for head in distinct_heads.tolist())
    columns = [head_cells[head_codes] if key == Column.HEAD else words.get_column(key) for key in _JSON_AFTER_CELL]

    buffers = {id(column.buffer): column.buffer for column in columns}
    buffer_offsets = dict(zip(buffers, compute_offsets(compute_lengths([*buffers.values()])).tolist(), strict=False))
    starts = np.stack([column.starts + buffer_offsets[id(column.buffer)] for column in columns], 1).ravel()
    lengths = np.stack([column.lengths + 1 for column in columns], 1).ravel()
    cells = np.concatenate([*buffers.values()]).take(concatenate_ranges(starts, lengths))
    separator_indices = (np.cumsum(lengths) - 1).reshape(words.word_count, len(columns))
    cells[separator_indices] = _FIRST_SEPARATOR + np.arange(len(columns))
    last_words = words.word_offsets[1:][words.sentence_lengths > 0] - 1
    cells[separator_indices[last_words, -1]] = ord(_SENTENCE_SEPARATOR)

    data = cells.tobytes().replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    if cells.min() < ord(" "):
        data = _CONTROL_CHARACTER.sub(lambda match: msgspec.json.encode(match[0].decode())[1:-1], data)
    for separator, json_text in enumerate(_JSON_AFTER_CELL.values(), _FIRST_SEPARATOR):
        data = data.replace(bytes([separator]), json_text)
    return [b'[{"form":"%b"}]' % array for array in data.split(_SENTENCE_SEPARATOR)[:-1]]


def list_sentence_metadata(words: WordTable) -> list[tuple[str | None, str, list[str]]]:
    """Return `Sentence.id`, `Sentence.text` and `Sentence.comments` for each sentence that has words."""
    metadata = []
    joined_forms: list[str] = []
    for index in np.flatnonzero(words.sentence_lengths).tolist():
        comments = words.get_comments(index)
        text = get_comment_value(comments, "text")
        if not text:
            joined_forms = joined_forms or _join_forms(words)
            text = joined_forms[index]
        metadata.append((get_comment_value(comments, "sent_id"), text, comments))
    return metadata


def _join_forms(words: WordTable) -> list[str]:
    """Return each sentence's forms, joined according to `SpaceAfter`."""
    misc_values, misc_codes = words.get_column(Column.MISC).factorize()
    has_space = np.array([NO_SPACE not in misc.split("|") for misc in misc_values])[misc_codes]
    forms = words.get_column(Column.FORM)
    characters = np.frombuffer(forms.join_lines().replace(b"\n", b" "), np.uint8)
    data = np.delete(characters, (np.cumsum(forms.lengths + 1) - 1)[~has_space]).tobytes()
    boundaries = compute_offsets(forms.lengths + has_space)[words.word_offsets].tolist()
    return [data[start:end].decode().rstrip(" ") for start, end in pairwise(boundaries)]
