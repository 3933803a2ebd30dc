"""Pretrained vectors in word2vec's or GloVe's text format, which initialize an encoder's embedding tables."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gumun.arrays.types import FloatArray
from gumun.errors import GumunError
from gumun.features.character_features import CHARACTER
from gumun.features.morpheme_features import UNITS
from gumun.features.vocabulary import Vocabulary
from gumun.io.chunking import LAST_LINE_END, split_at_record_boundaries
from gumun.io.sources import find_sources
from gumun.korean.jamo import COMPATIBILITY_JAMO
from gumun.korean.tagsets import SEJONG_TAGS
from gumun.model_store.config import EncoderSettings

_HEADER = re.compile(r"\d+\s+\d+\s*")
_TAG_SUFFIX = re.compile(rf"(?<=.)/(?:{'|'.join(sorted(SEJONG_TAGS))})$")
_FEATURE_UNITS = {"prefix1": "syllable", "suffix1": "syllable"}  # any other feature's name starts with its unit


class WordVectors(NamedTuple):
    indices: dict[str, int]
    values: FloatArray  # [key_count, vector_size]


def get_vector_file_name(unit: str) -> str:
    return f"{unit}s.vec"


def read_vectors(settings: EncoderSettings) -> dict[str, WordVectors]:
    """Return the vectors that `settings.vectors` names, by unit.

    It is a directory that `gumun pretrain vectors` wrote, or one file that serves both morphemes and characters.

    Raises:
        GumunError: A file is empty or has an invalid line.
    """
    if not settings.vectors:
        return {}
    path = Path(settings.vectors)
    if not path.is_dir():
        return dict.fromkeys(("morpheme", CHARACTER), read_vector_file(settings.vectors, settings.max_vectors))
    units = [CHARACTER] if (path / get_vector_file_name(CHARACTER)).exists() else UNITS
    vectors = {unit: read_vector_file(str(path / get_vector_file_name(unit)), settings.max_vectors) for unit in units}
    if CHARACTER not in vectors:
        vectors[CHARACTER] = vectors["syllable"]
    return vectors


def _read_vector_lines(path: str) -> Iterator[tuple[int, str]]:
    (source,) = find_sources([path])
    for first_line, text in split_at_record_boundaries(path, source.iterate_text(), LAST_LINE_END):
        for line_number, line in enumerate(text.split("\n"), first_line):
            if line.strip() and not _HEADER.fullmatch(line):
                yield line_number, line


def read_vector_file(path: str, max_vectors: int) -> WordVectors:
    """Read the first `max_vectors` vectors, which are the most frequent words'. A key may have a tag: 먹/VV."""
    vectors: dict[str, FloatArray] = {}
    vector_size = 0
    for line_number, line in islice(_read_vector_lines(path), max_vectors):
        key, *cells = re.split(r"[ \t]+", line.strip(" \t"))
        vector_size = vector_size or max(2, len(cells))
        try:
            vector = np.asarray_chkfinite(np.array(cells, np.float32).reshape(vector_size))
        except ValueError:
            raise GumunError(
                f"{path}:{line_number}: expected a word and {vector_size} finite numbers, got {line[:40]!r}"
            ) from None
        vectors.setdefault(unicodedata.normalize("NFC", _TAG_SUFFIX.sub("", key)).translate(COMPATIBILITY_JAMO), vector)
    if not vectors:
        raise GumunError(f"{path}: the file has no vectors")
    return WordVectors({key: index for index, key in enumerate(vectors)}, np.stack(list(vectors.values())))


def initialize_embeddings(table: FloatArray, vocabulary: Vocabulary, vectors: dict[str, WordVectors]) -> int:
    """Overwrite the rows of `table` that have a vector, at the table's scale, and return their number."""
    row_count = 0
    scale = table.std()
    for name in vocabulary.names:
        unit_vectors = vectors.get(_FEATURE_UNITS.get(name) or name.rstrip("-12"))
        if unit_vectors is None:
            continue
        value_ids = vocabulary.get_value_ids(name)
        values = [value for value in value_ids if value in unit_vectors.indices]
        row_indices = [value_ids[value] for value in values]
        vector_indices = [unit_vectors.indices[value] for value in values]
        table[row_indices] = _resize_vectors(unit_vectors.values, table.shape[1])[vector_indices] * scale
        row_count += len(values)
    return row_count


def _resize_vectors(values: FloatArray, size: int) -> FloatArray:
    """Return `values` standardized, and reduced to `size` principal components or padded with zeros."""
    values = values - values.mean(0)
    if values.shape[1] > size:
        values = values @ np.linalg.eigh(values.T @ values)[1][:, -size:]
    return np.pad(values / (values.std() or 1), ((0, 0), (0, size - values.shape[1])))
