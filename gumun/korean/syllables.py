"""The structure of Hangul syllables, and the normalized spelling that character models read."""

import re
import unicodedata

from gumun.korean.jamo import normalize_jamo

_ONSETS = "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ"
_VOWELS = "ㅏㅐㅑㅒㅓㅔㅕㅖㅗㅘㅙㅚㅛㅜㅝㅞㅟㅠㅡㅢㅣ"
_FINALS = ["", *"ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ"]
FIRST_SYLLABLE = ord("가")
VOWEL_COUNT = len(_VOWELS)
FINAL_COUNT = len(_FINALS)
SYLLABLE_COUNT = len(_ONSETS) * VOWEL_COUNT * FINAL_COUNT
#: The soft hyphen, zero-width spaces, directional marks and the byte-order mark. U+200D is part of many emoji.
INVISIBLE_CHARACTERS = "\u00ad\u200b\u200c\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
_INVISIBLE_RUN = re.compile(f"[{INVISIBLE_CHARACTERS}]+")
_CLUSTER = re.compile(".[\u0300-\u036f\u1160-\u11ff\u3099\u309a]*", re.DOTALL)
_EMPTY_LINE = re.compile(r"^(?=\n)", re.MULTILINE)


def decompose_syllable(character: str) -> tuple[str, str, str] | None:
    """Return the onset, vowel and final consonant (possibly empty) of a Hangul syllable, or None for any other."""
    index = ord(character) - FIRST_SYLLABLE
    if not 0 <= index < SYLLABLE_COUNT:
        return None
    onset_index, rhyme_index = divmod(index, VOWEL_COUNT * FINAL_COUNT)
    vowel_index, final_index = divmod(rhyme_index, FINAL_COUNT)
    return _ONSETS[onset_index], _VOWELS[vowel_index], _FINALS[final_index]


def compose_syllable(onset: str, vowel: str, final: str) -> str:
    open_syllable_index = _ONSETS.index(onset) * VOWEL_COUNT + _VOWELS.index(vowel)
    return chr(FIRST_SYLLABLE + open_syllable_index * FINAL_COUNT + _FINALS.index(final))


def split_clusters(text: str) -> list[tuple[int, str]]:
    """Return the offset and the text of each character together with the jamo and accents that compose with it."""
    return [(match.start(), match[0]) for match in _CLUSTER.finditer(text)]


def normalize_spelling(lines: str) -> str:
    """Return `lines` in NFC, with compatibility jamo and no invisible characters. An empty line becomes `_`."""
    lines = normalize_jamo(unicodedata.normalize("NFC", _INVISIBLE_RUN.sub("", lines)))
    return _EMPTY_LINE.sub("_", lines) if "\n\n" in lines or lines.startswith("\n") else lines
