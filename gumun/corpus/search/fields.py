"""The values of the fields that a request can test or count. Each distinct cell is processed once."""

import re
import unicodedata
from difflib import get_close_matches
from functools import partial

from gumun.arrays.strings import HASH_MULTIPLIER, StringArray, factorize_hashes
from gumun.arrays.types import IntArray
from gumun.corpus.search.request import Field
from gumun.document.sentence import EMPTY
from gumun.document.word_table import Column, WordTable
from gumun.errors import UsageError
from gumun.korean.dictionary_form import derive_dictionary_form
from gumun.korean.jamo import normalize_jamo
from gumun.korean.tagsets import pair_morphemes

type Values = tuple[str, ...]

_COLUMNS = {column.name.lower(): column for column in Column}
#: The fields that have one value for each morpheme, with the template of that value.
MORPHEME_FIELDS = {"morpheme": "{0}", "tag": "{1}", "tagged_morpheme": "{0}/{1}"}
_FIELD_NAMES = (*_COLUMNS, "dictionary_form", *MORPHEME_FIELDS)
_LAYERED_FEATURE = re.compile(r"(\w+)__(\w+)")  # Grew writes Number[psor] as Number__psor


def normalize_text(text: str) -> str:
    """Return `text` in NFC, with compatibility jamo. Requests and corpora are compared in this form."""
    return normalize_jamo(unicodedata.normalize("NFC", text))


def resolve_field(name: str) -> Field:
    """Return the field `name`. A capitalized or quoted name is a key of FEATS or MISC.

    Raises:
        UsageError: `name` is neither that nor a built-in field.
    """
    if name in _FIELD_NAMES:
        return Field("column" if name in _COLUMNS else "morphology", name)
    if len(name) > 2 and name[0] == name[-1] == '"':
        return Field("feature", normalize_text(name[1:-1]))
    if name[:1].isupper() and not (name.isupper() and name.lower() in _FIELD_NAMES):
        layered_name = _LAYERED_FEATURE.fullmatch(name)
        return Field("feature", layered_name.expand(r"\1[\2]") if layered_name else name)
    if suggestions := get_close_matches(name.lower(), _FIELD_NAMES, 1):
        raise UsageError(f"unknown field {name!r}; did you mean {suggestions[0]}?")
    raise UsageError(
        f"unknown field {name!r}; expected {', '.join(_FIELD_NAMES)}, or a capitalized or quoted key of FEATS or MISC"
    )


def read_field(words: WordTable, field: Field, word_indices: IntArray) -> tuple[list[Values], IntArray]:
    """Return the values of `field` for each distinct word among `word_indices`, and each word's index in that list."""
    if field.kind == "morphology":
        columns = [words.get_column(Column.FORM), words.get_full_lemmas(), words.get_column(Column.XPOS)]
        get_values = partial(_get_morphology_values, field.name)
    elif field.kind == "feature":
        columns = [words.get_column(Column.FEATS), words.get_column(Column.MISC)]
        get_values = partial(_get_feature_values, field.name)
    elif field.kind == "label":
        columns = [words.get_column(Column.DEPREL)]
        get_values = partial(_get_label_values, field.name)
    else:
        columns = [words.get_column(_COLUMNS[field.name])]
        get_values = partial(_get_column_values, field.name)
    hashes = columns[0][word_indices].compute_hashes()
    for column in columns[1:]:
        hashes = hashes * HASH_MULTIPLIER + column[word_indices].compute_hashes()
    representatives, codes = factorize_hashes(hashes)
    distinct_cells = [_list_normalized_cells(column[word_indices[representatives]]) for column in columns]
    return list(map(get_values, *distinct_cells)), codes


def _list_normalized_cells(cells: StringArray) -> list[str]:
    return normalize_text(cells.join_lines().decode()).split("\n")[:-1]


def _get_column_values(name: str, cell: str) -> Values:
    return () if cell in (EMPTY, "") and name != "form" else (cell,)


def _get_label_values(part: str, label: str) -> Values:
    if not part:
        return (label,)
    relation, _, subtype = label.partition(":")
    value = relation if part == "1" else subtype
    return (value,) if value else ()


def _get_feature_values(key: str, features: str, misc: str) -> Values:
    _, separator, remainder = f"|{features}|{misc}".partition(f"|{key}=")
    return (remainder.partition("|")[0],) if separator else ()


def _get_morphology_values(name: str, form: str, lemma: str, xpos: str) -> Values:
    if name not in MORPHEME_FIELDS:
        return (derive_dictionary_form(form, lemma, xpos),)
    if xpos in (EMPTY, "") or lemma == "" or EMPTY == lemma != form:
        return ()
    return tuple(MORPHEME_FIELDS[name].format(*pair) for pair in pair_morphemes(form, lemma, xpos))
