"""Predicate identification for sentences whose input does not mark predicates."""

from collections.abc import Sequence

from gumun.document.frames import Frame
from gumun.korean.tagsets import pair_morphemes

# The tags that make a word a predicate: Sejong's, then KAIST's equivalents. An auxiliary (읽고 있다) is not one.
_PREDICATE_TAGS = frozenset({
    "VV", "pvg", "pvd",  # 읽다
    "VA", "paa", "pad",  # 맑다
    "XSV", "xsv",  # 공부하다
    "XSA", "xsm",  # 깨끗하다
    "VCP", "jp",  # 학생이다
    "VCN",  # 아니다
})  # fmt: skip
_OPENING_PUNCTUATION_TAGS = ("SS", "sl")


def find_predicates(forms: Sequence[str], lemmas: Sequence[str], xpos_cells: Sequence[str]) -> list[Frame]:
    """Return a frame without arguments for each predicate of one sentence. Its sense is its stem, such as 공부하."""
    frames = []
    for word_id, (form, lemma, xpos) in enumerate(zip(forms, lemmas, xpos_cells, strict=True), 1):
        stem = ""
        for morpheme, tag in pair_morphemes(form, lemma, xpos):
            if tag not in _OPENING_PUNCTUATION_TAGS:
                stem += morpheme
            if not _PREDICATE_TAGS.isdisjoint(tag.split("+")):
                frames.append(Frame(word_id, stem))
                break
    return frames
