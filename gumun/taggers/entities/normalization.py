"""The effects of `encoder.normalize_text`: equivalent spellings are read alike, and addresses contain no entities."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from gumun.arrays.types import IntArray
from gumun.document.entities import Entity

# The soft hyphen, zero-width characters, direction marks, variation selectors and the byte order mark.
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufe00-\ufe0f\ufeff]")
# A Korean particle can follow an address directly, so an address is ASCII. The lookbehinds keep the search linear.
_ADDRESS = re.compile(
    r"(?:(?<![a-z])(?:[a-z]{2,8}://|www\.)|(?<![\w.%+-])[\w.%+-]+@(?=[\w-]+\.\w))[\w.~:/?#@!$&*+,;=%-]*[\w/]",
    re.ASCII | re.IGNORECASE,
)


class _CompatibilityTable(dict[int, str]):
    """A table for `str.translate` with each character's NFKC form, if that is one character: ㅋ, Ａ and ① have one."""

    def __missing__(self, code_point: int) -> str:
        normalized = unicodedata.normalize("NFKC", chr(code_point))
        self[code_point] = normalized if len(normalized) == 1 else chr(code_point)
        return self[code_point]


_COMPATIBILITY_TABLE = _CompatibilityTable()


def normalize_texts(texts: Sequence[str]) -> tuple[list[str], IntArray]:
    """Replace compatibility characters, and remove invisible ones.

    Returns:
        The normalized texts, and the offset of each removed character in the original texts, if those are joined with
        one separator character.
    """
    normalized_texts = [
        text if unicodedata.is_normalized("NFKC", text) else text.translate(_COMPATIBILITY_TABLE) for text in texts
    ]
    removed_offsets = [match.start() for match in _INVISIBLE.finditer("\n".join(normalized_texts))]
    if removed_offsets:
        normalized_texts = [_INVISIBLE.sub("", text) for text in normalized_texts]
    return normalized_texts, np.array(removed_offsets, np.int64)


def remove_entities_in_addresses(text: str, entities: list[Entity]) -> list[Entity]:
    """Return the entities that neither start nor end inside an e-mail address or a URL."""
    if not entities or not ("@" in text or "://" in text or "www." in text.lower()):
        return entities
    inner_offsets = {offset for match in _ADDRESS.finditer(text) for offset in range(match.start() + 1, match.end())}
    return [entity for entity in entities if inner_offsets.isdisjoint((entity.start, entity.end))]
