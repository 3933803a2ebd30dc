"""Hangul jamo, and the spelling of them that LEMMA uses."""

import re
import unicodedata

_CONJOINING_JAMO_RUN = re.compile("[\u1100-\u11ff]+")


def _build_compatibility_table() -> dict[int, str]:
    table = {}
    for code_point in [*range(0x1100, 0x1113), *range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]:
        letter_name = unicodedata.name(chr(code_point)).split()[-1]
        table[code_point] = unicodedata.lookup(f"HANGUL LETTER {letter_name}")
    return table


#: A `str.translate` table from conjoining jamo (ᆫ, ᄇ) to compatibility jamo (ㄴ, ㅂ).
COMPATIBILITY_JAMO = _build_compatibility_table()


def normalize_jamo(text: str) -> str:
    """Compose decomposed syllables, and replace the remaining conjoining jamo with compatibility jamo.

    Nothing else changes. NFC on the whole text would also replace compatibility ideographs.
    """
    return _CONJOINING_JAMO_RUN.sub(
        lambda run: unicodedata.normalize("NFC", run[0]).translate(COMPATIBILITY_JAMO), text
    )
