"""A user's additions to Kiwi's dictionary."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from gumun.errors import GumunError
from gumun.io.sources import read_text

_DEFAULT_TAG = "NNP"
_CONTENT_TAGS = ("NNP", "NNG", "NNB", "NP", "NR", "VV", "VA", "VX", "MM", "MAG", "MAJ", "IC", "XR", "SL")
_FUNCTIONAL_TAGS = (
    "VCP", "VCN", "JKS", "JKC", "JKG", "JKO", "JKB", "JKV", "JKQ", "JX", "JC", "EP", "EF", "EC", "ETN", "ETM",
    "XPN", "XSN", "XSV", "XSA", "XSM", "SF", "SP", "SS", "SSO", "SSC", "SE", "SO", "SW", "SH", "SN", "SB",
)  # fmt: skip
_CONJUGATION_SUFFIX = re.compile(r"(?<=^V[VAX])-[RI]$|(?<=^XSA)-[RI]$")
_SCORE = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)")
# Without a tab, only a content tag is recognized, so that a name such as "아이폰 SE" remains one word.
_INLINE_TAG = re.compile(rf"[\s,/]+((?:{'|'.join(_CONTENT_TAGS)})(?:-[RI])?)(?:[\s,]+|$)")


class UserDictionary(NamedTuple):
    """The entries of one file.

    Attributes:
        words: The form, tag and score of each new morpheme.
        rules: The lines, in Kiwi's format, that define allomorphs and analyzed forms in terms of other morphemes.
    """

    path: str
    words: list[tuple[str, str, float]]
    rules: list[str]


def read_user_dictionary(path: str | Path) -> UserDictionary:
    """Read a file in which each line is a word, optionally followed by a tag and then a score.

    The fields are separated by tabs, as in Kiwi's format, or else by spaces, commas or a slash.

    Raises:
        GumunError: A line has an unknown tag or an invalid score.
    """
    dictionary = UserDictionary(str(path), [], [])
    for line_number, line in enumerate(unicodedata.normalize("NFC", read_text(path)).split("\n"), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        fields = line.split("\t") if "\t" in line else _INLINE_TAG.split(line, maxsplit=1)
        word, tag, score, *_ = [*(field.strip() for field in fields), "", ""]
        if score.startswith("#") or not score:
            score = "0"
        if not _SCORE.fullmatch(score):
            raise GumunError(f"{path}:{line_number}: expected a number as the score after the tag, got {score!r}")
        if "/" in tag:
            dictionary.rules.append(f"{word}\t{tag}\t{score}")
            continue
        normalized_tag = tag.upper() or _DEFAULT_TAG
        if _CONJUGATION_SUFFIX.sub("", normalized_tag) not in _CONTENT_TAGS + _FUNCTIONAL_TAGS:
            raise GumunError(
                f"{path}:{line_number}: expected one of Kiwi's tags, such as {', '.join(_CONTENT_TAGS)}, got {tag!r}"
            )
        dictionary.words.append((word, normalized_tag, float(score)))
    return dictionary
