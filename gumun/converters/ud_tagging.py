"""The UPOS, LEMMA and MISC columns of UD words, where UD's rules differ from the plain morpheme-based ones."""

import re
import unicodedata

from gumun.converters.phrase_structure import Morphemes
from gumun.document.sentence import EMPTY, Word
from gumun.korean.tagsets import derive_upos

# Sejong tags these as determiners (MM): 두 잔.
_NUMERAL_DETERMINER = re.compile(
    "한|두|세|석|서|네|넉|너|다섯|여섯|일곱|여덟|아홉|열|스무|한두|두세|두어|서너|네댓|대여섯|예닐곱"
)
_NAME_SUFFIXES = frozenset({"씨", "군", "양", "님", "옹"})  # 박민수씨
_UPOS_BY_RELATION = {"aux": "AUX", "cop": "AUX", "cc": "CCONJ", "mark": "SCONJ"}
_COPULA_STEM = "이"


def derive_lexical_upos(morphemes: Morphemes) -> str:
    """Return the UPOS that `morphemes` imply, whatever the word's relation."""
    forms, tags = morphemes
    if tags[-1] == "MM" and _NUMERAL_DETERMINER.fullmatch(forms[-1]):
        return "NUM"
    content_tags = [
        tag
        for form, tag, previous_tag in zip(forms, tags, ("", *tags), strict=False)
        if not (previous_tag == "NNP" and form in _NAME_SUFFIXES)
    ]
    upos = derive_upos("+".join(content_tags))
    # UD limits AUX to a closed list, so an auxiliary verb is AUX only through the relation `aux`.
    return "VERB" if upos == "AUX" and "VCP" not in tags else upos


def build_ud_word(word: Word, morphemes: Morphemes, upos: str, relation: str) -> Word:
    """Return `word` with `relation`, its final UPOS, the lemma that the UD validator expects, and text in NFC."""
    upos = _UPOS_BY_RELATION.get(relation, upos)
    form = unicodedata.normalize("NFC", word.form)
    lemma = unicodedata.normalize("NFC", word.lemma)
    attributes = []
    if form != word.form:
        # The validator requires NFC in MISC too.
        attributes.append(f"OrigForm={word.form.encode('unicode_escape').decode()}")
    if upos == "AUX":
        stem = morphemes.forms[0] if relation == "aux" else _COPULA_STEM
        if stem != lemma:
            attributes.append(f"OrigLemma={lemma}")
            lemma = stem
    misc = word.misc
    if attributes:
        misc = "|".join(attribute.replace("|", r"\x7c") for attribute in [*attributes, misc] if attribute != EMPTY)
    return Word(form, lemma, upos, word.xpos, word.feats, word.head, relation, word.deps, misc)
