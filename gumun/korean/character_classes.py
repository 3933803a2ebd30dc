"""Tables by code point for tokenization: each character's class, and the symbol that represents it in features."""

import re

import numpy as np

from gumun.arrays.types import BoolArray, ByteArray
from gumun.korean.syllables import FIRST_SYLLABLE, INVISIBLE_CHARACTERS, SYLLABLE_COUNT

# The classes. Those from HANGUL on are letters. They are plain integers, which NumPy compares faster than an IntEnum.
SPACE, INVISIBLE, COMBINING, SYMBOL, TERMINATOR, EMOJI, JAMO, HANGUL, HANJA, FOREIGN, DIGIT, LOWER, UPPER = range(13)

#: Larger code points are looked up as the last entry.
TABLE_SIZE = 0x20001
#: The characters at which `str.splitlines` splits.
LINE_BREAKS = "\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
TERMINATORS = ".?!…。？！．"
#: Neither white space nor a token: the invisible characters, the zero-width joiner and the variation selectors.
ZERO_WIDTH_CHARACTERS = INVISIBLE_CHARACTERS + "\u200d\ufe00-\ufe0f"
BLANK_LINE = re.compile(rf"[\s{ZERO_WIDTH_CHARACTERS}]*")
_RANGE = re.compile("(.)(?:-(.))?", re.DOTALL)
_CHARACTERS_BY_CLASS = {  # a later entry overrides an earlier one
    SYMBOL: "\0-\xbf×÷\u2000-\u2bff\u3000-\u303f\u3200-\u33ff\ufe10-\ufe6f\uff00-\uffff",
    COMBINING: "\u0300-\u036f\u20d0-\u20ff",
    EMOJI: "\u2600-\u27bf\u2b50-\u2b55\u231a\u231b\u23e9-\u23fa\u203c\u2049\U0001f000-\U0001faff",
    JAMO: "\u1100-\u11ff\u3131-\u318c",
    HANGUL: f"{chr(FIRST_SYLLABLE)}-{chr(FIRST_SYLLABLE + SYLLABLE_COUNT - 1)}",
    HANJA: "\u3400-\u9fff\uf900-\ufaff\U00020000",
    DIGIT: "0-9０-９",
    LOWER: "a-zａ-ｚ",
    UPPER: "A-ZＡ-Ｚ",
    TERMINATOR: TERMINATORS,
    SPACE: LINE_BREAKS + "\t\x1f \xa0\u1680\u2000-\u200a\u202f\u205f\u3000",
    INVISIBLE: ZERO_WIDTH_CHARACTERS,
}
_SYMBOLS_BY_CLASS = {SPACE: " ", EMOJI: "♥", JAMO: "ㅋ", HANJA: "漢", FOREIGN: "é", DIGIT: "0", LOWER: "a", UPPER: "A"}
_VARIANTS_BY_SYMBOL = {".": "。．", "?": "？", "!": "！", '"': "“”", "'": "‘’", "·": "ㆍ•", "~": "～∼"}


def _list_ranges(characters: str) -> list[slice]:
    """Return the code points of `characters`, in which `a-z` is a range. A literal hyphen must be first."""
    return [slice(ord(first), ord(last or first) + 1) for first, last in _RANGE.findall(characters)]


def build_character_mask(characters: str) -> BoolArray:
    """Return a table that is true for `characters`, in which `a-z` is a range. A literal hyphen must be first."""
    mask = np.zeros(TABLE_SIZE, bool)
    for code_points in _list_ranges(characters):
        mask[code_points] = True
    return mask


def _build_tables() -> tuple[ByteArray, np.ndarray]:
    classes = np.full(TABLE_SIZE, FOREIGN, np.uint8)
    classes[0x318D] = SYMBOL  # the araea, which is typed in place of a middle dot
    for character_class, characters in _CHARACTERS_BY_CLASS.items():
        for code_points in _list_ranges(characters):
            classes[code_points] = character_class
    symbols = np.arange(TABLE_SIZE, dtype=np.uint32)
    for character_class, symbol in _SYMBOLS_BY_CLASS.items():
        symbols[classes == character_class] = ord(symbol)
    for symbol, variants in _VARIANTS_BY_SYMBOL.items():
        symbols[list(map(ord, variants))] = ord(symbol)
    return classes, symbols


CLASSES, SYMBOLS = _build_tables()
