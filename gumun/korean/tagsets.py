"""The Sejong and KAIST morpheme tag sets, and their mapping to UPOS."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

UNKNOWN_TAG = "NA"

# A word takes the UPOS of its content morpheme. Each row: Sejong tags, KAIST tags, UPOS.
_CONTENT_ROWS = [
    ("NNG NF NA XR", "ncn ncpa ncps ncr", "NOUN"),  # 책
    ("NNB", "nbn nbu nbs", "NOUN"),  # 것
    ("SL SH Q", "f", "NOUN"),  # TV, 金, Q=2
    ("NNP", "nq", "PROPN"),  # 서울
    ("NAP", "", "PROPN"),  # &name1&, &address&: Modu's tag for anonymized text
    ("NP", "npp npd", "PRON"),  # 우리
    ("NR SN", "nnc nno", "NUM"),  # 셋, 3
    ("VV NV", "pvg pvd", "VERB"),  # 읽다
    ("VA VCN", "paa pad", "ADJ"),  # 맑다, 아니다
    ("VX", "px", "AUX"),  # (읽고) 있다
    ("MM MMD", "mmd", "DET"),  # 그
    ("MMA", "mma", "ADJ"),  # 새
    ("MMN", "", "NUM"),  # 두
    ("MAG", "mag mad", "ADV"),  # 무척
    ("MAJ", "maj", "CCONJ"),  # 그리고
    ("IC", "ii", "INTJ"),  # 네
]
# Suffixes that derive a predicate or an adverb from the preceding morpheme.
_DERIVATIONAL_ROWS = [
    ("XSV", "xsv", "VERB"),  # 공부하다
    ("XSA", "xsm", "ADJ"),  # 깨끗하다
    ("", "xsa", "ADV"),  # 깨끗이
]
# For a word with no content morpheme, such as a particle after a closing quote.
_FUNCTIONAL_ROWS = [
    ("VCP", "jp", "AUX"),  # 이다
    ("JKS JKC JKG JKO JKB JKV JKQ JX", "jcs jcc jcm jco jca jcv jcr jct jxc jxt jxf", "ADP"),  # 을
    ("JC", "jcj", "CCONJ"),  # 와
    ("EP EF EC ETN ETM XPN XSN", "ep ef ecc ecs ecx etn etm xp xsn", "PART"),  # 다, 들
    ("SW", "su", "SYM"),  # %
]
_PUNCTUATION_ROWS = [("SF SP SS SE SO", "sf sp sl sr sd se", "PUNCT")]  # . , " … ~


def _build_upos_table(rows: list[tuple[str, str, str]]) -> dict[str, str]:
    return {tag: upos for sejong_tags, kaist_tags, upos in rows for tag in f"{sejong_tags} {kaist_tags}".split()}


_CONTENT_UPOS = _build_upos_table(_CONTENT_ROWS)
_DERIVED_UPOS = _build_upos_table(_DERIVATIONAL_ROWS)
_FUNCTIONAL_UPOS = _build_upos_table(_FUNCTIONAL_ROWS)
PUNCTUATION_TAGS = frozenset(_build_upos_table(_PUNCTUATION_ROWS))
_ALL_ROWS = _CONTENT_ROWS + _DERIVATIONAL_ROWS + _FUNCTIONAL_ROWS + _PUNCTUATION_ROWS
SEJONG_TAGS = frozenset(tag for sejong_tags, _, _ in _ALL_ROWS for tag in sejong_tags.split())
KAIST_TAGS = frozenset(tag for _, kaist_tags, _ in _ALL_ROWS for tag in kaist_tags.split())
_MIN_TAG_SET_FRACTION = 0.8


@lru_cache(maxsize=1 << 14)
def derive_upos(xpos: str) -> str:
    """Return the UPOS of a word whose morphemes have the `+`-joined tags `xpos`."""
    tags = xpos.split("+")
    upos = None
    for tag in tags:
        if upos and tag in ("SS", "sl") and _DERIVED_UPOS.keys().isdisjoint(tags):
            break  # bracketed text is not the content: 사과(3㎏)를
        if tag in _DERIVED_UPOS:
            return _DERIVED_UPOS[tag]
        content_upos = _CONTENT_UPOS.get(tag)
        if content_upos in ("VERB", "ADJ") and not tag.upper().startswith("MM"):
            return content_upos  # the first predicate: 읽어보다
        if content_upos == "AUX":
            return upos or content_upos
        upos = content_upos or upos  # the last morpheme of a compound: 3년, 서울시
    if upos:
        return upos
    for tag in tags:
        if tag in _FUNCTIONAL_UPOS:
            return _FUNCTIONAL_UPOS[tag]
    return "PUNCT" if PUNCTUATION_TAGS.issuperset(tags) else "X"


def detect_tag_set(tag_counts: Mapping[str, int]) -> str:
    """Return the tag set that has most of the counted tags: `sejong`, `kaist`, `other`, or `none` if there are none."""
    total_count = sum(tag_counts.values())
    for name, tags in (("sejong", SEJONG_TAGS), ("kaist", KAIST_TAGS)):
        if sum(count for tag, count in tag_counts.items() if tag in tags) > _MIN_TAG_SET_FRACTION * total_count:
            return name
    return "other" if tag_counts else "none"


def has_content_morpheme(tags: Iterable[str]) -> bool:
    """Return whether a word has a morpheme other than particles, endings and punctuation."""
    return not _CONTENT_UPOS.keys().isdisjoint(tags)


@lru_cache(maxsize=1 << 14)
def derive_tag_columns(xpos: str) -> tuple[str, str]:
    """Return UPOS and XPOS for another format's tags, which are stripped. Sejong's become upper case; KAIST's stay."""
    tags = [tag.strip() or UNKNOWN_TAG for tag in xpos.split("+")]
    xpos = "+".join(tag.upper() if tag not in KAIST_TAGS and tag.upper() in SEJONG_TAGS else tag for tag in tags)
    return derive_upos(xpos), xpos


def split_morphemes(form: str, lemma: str, xpos: str) -> tuple[list[str], list[str]]:
    """Return a word's morphemes and its tags, which in a damaged file may differ in number.

    LEMMA is joined by `+` or by spaces. A morpheme that is itself `+` (`1+++1+은`) is recovered by the count of tags.
    """
    tags = xpos.split("+")
    if len(tags) == 1 and lemma == form:
        return [lemma], tags
    morphemes = lemma.split("+")
    if "" in morphemes:
        morphemes = re.findall(r"(?:^|\+)(.[^+]*(?:\+$)?)", lemma)
        if len(morphemes) != len(tags):  # a morpheme ends in +: C+++를
            morphemes = re.split(r"(?<=.)\+(?=[^+])", lemma)
    if len(morphemes) != len(tags) and " " in lemma:
        return lemma.split(" "), tags
    return morphemes, tags


def pair_morphemes(form: str, lemma: str, xpos: str) -> list[tuple[str, str]]:
    """Return each morpheme with its tag. If their numbers differ, the whole word is one morpheme with all the tags."""
    morphemes, tags = split_morphemes(form, lemma, xpos)
    return list(zip(morphemes, tags, strict=True)) if len(morphemes) == len(tags) else [(lemma, xpos)]
