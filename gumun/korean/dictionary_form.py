"""The headword under which a dictionary lists an eojeol."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gumun.document.sentence import EMPTY
from gumun.korean.tagsets import PUNCTUATION_TAGS, has_content_morpheme, pair_morphemes

# In each set, Sejong's tags precede KAIST's.
_STEM_TAGS = frozenset({"VV", "VA", "VX", "VCN", "NV", "pvg", "pvd", "paa", "pad", "px"})
_PREDICATE_SUFFIX_TAGS = frozenset({"XSV", "XSA", "xsv", "xsm"})
_COPULA_TAGS = frozenset({"VCP", "jp"})
_NOUN_SUFFIX_TAGS = frozenset({"XSN", "xsn"})
_OTHER_AFFIX_TAGS = frozenset({"XPN", "xp", "xsa"})
_BRACKET_TAGS = frozenset({"SS", "sl", "sr"})
_SYMBOL_TAGS = frozenset({"SW", "su"})
# Suffixes that attach to any noun, so that no dictionary lists the result: 학생들, 하나씩, 내일쯤, 우리끼리.
_INFLECTIONAL_SUFFIXES = ("들", "씩", "쯤", "끼리")
# Negation that is written without a space is not part of the verb: 안먹어요, 못갔다.
_NEGATIVE_ADVERBS = ("안", "못")
# Sejong gives these the adjective suffix's tag, but they derive adverbs: 깨끗이, 조용히.
_ADVERB_SUFFIXES = ("이", "히")
_UNIT_SYMBOL = "%"
CITATION_ENDING = "다"
#: `find_headword` depends only on a word's tags and on where these morphemes occur in it.
DECISIVE_MORPHEMES = (*_INFLECTIONAL_SUFFIXES, *_NEGATIVE_ADVERBS, *_ADVERB_SUFFIXES, _UNIT_SYMBOL)


class Headword(NamedTuple):
    """The indices of the morphemes that form a headword, and whether `CITATION_ENDING` follows them."""

    indices: Sequence[int]
    is_predicate: bool = False


@lru_cache(maxsize=1 << 16)
def derive_dictionary_form(form: str, lemma: str, xpos: str) -> str:
    """Return the headword of a word whose `+`-joined morphemes `lemma` have the Sejong or KAIST tags `xpos`.

    A predicate ends in 다: 먹었습니다 gives 먹다, and 공부했다 gives 공부하다. A noun loses its particles, its
    copula and its plural: 학생이다 and 학생들을 give 학생. A word without a usable analysis gives `form`.
    """
    if lemma in (EMPTY, ""):
        return form
    morphemes = pair_morphemes(form, lemma, xpos)
    indices, is_predicate = find_headword(morphemes)
    is_unpaired = morphemes == [(lemma, xpos)] and "+" in lemma + xpos  # the numbers of morphemes and tags differ
    if is_unpaired or not indices:
        return form if "+" in lemma + xpos else lemma
    stem = "".join(morphemes[index][0] for index in indices)
    return stem + CITATION_ENDING if is_predicate else stem


def find_headword(morphemes: Sequence[tuple[str, str]]) -> Headword:
    """Return the first run of content morphemes and derivational affixes among (morpheme, tag) pairs."""
    stem: list[int] = []
    connector: list[int] = []  # punctuation belongs to the stem only if more of the stem follows: 3.5, 한·미
    is_in_gloss = False
    for index, (morpheme, tag) in enumerate(morphemes):
        if tag in _PREDICATE_SUFFIX_TAGS:
            return Headword([*stem, index], morpheme not in _ADVERB_SUFFIXES)
        if is_in_gloss or tag in _BRACKET_TAGS:  # 사과(3㎏)를, 공부(工夫)하다
            is_in_gloss = bool(stem)
        elif tag in _STEM_TAGS:
            is_negated = len(stem) == 1 and morphemes[stem[0]][0] in _NEGATIVE_ADVERBS
            return Headword([index] if connector or is_negated else [*stem, index], True)
        elif tag in PUNCTUATION_TAGS or (tag in _SYMBOL_TAGS and morpheme != _UNIT_SYMBOL):
            if stem:
                connector.append(index)
        elif _is_stem_part(morpheme, tag, bool(stem)):
            stem += [*connector, index]
            connector = []
        elif stem:
            break
    return Headword(stem) if stem else _find_function_word(morphemes)


def _is_stem_part(morpheme: str, tag: str, follows_stem: bool) -> bool:
    if tag in _NOUN_SUFFIX_TAGS or tag in _SYMBOL_TAGS:
        return follows_stem and morpheme not in _INFLECTIONAL_SUFFIXES
    return tag in _OTHER_AFFIX_TAGS or has_content_morpheme([tag])


def _find_function_word(morphemes: Sequence[tuple[str, str]]) -> Headword:
    """Return the first particle, ending or copula, such as one that follows a closing quotation mark."""
    for index, (_, tag) in enumerate(morphemes):
        if tag in _COPULA_TAGS or tag.upper().startswith(("J", "E", "XS")):
            return Headword([index], tag in _COPULA_TAGS)
    return Headword([])
