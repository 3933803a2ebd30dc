"""Conversion of Sejong-style labels on a content-headed tree to Universal Dependencies v2 relations."""

from functools import lru_cache
from itertools import pairwise

from gumun.converters.leaf_tokens import ROOT, ChainRole, Token
from gumun.converters.phrase_structure import Morphemes
from gumun.converters.ud_constraints import enforce_constraints, reattach_function_word_dependents
from gumun.converters.ud_tagging import derive_lexical_upos
from gumun.converters.ud_tokenization import CONJUNCT_SEPARATORS
from gumun.korean.tagsets import PUNCTUATION_TAGS, has_content_morpheme

# The first matching row gives the relation. The columns are the dependent's function tag, a category of the dependent,
# a category of its head, and the relation. `*` matches anything. The example has the dependent in square brackets.
_RELATION_RULES = [
    ("*", "punctuation", "*", "punct"),  # .
    ("*", "listed auxiliary", "*", "aux"),  # 읽고 [있다]
    ("*", "copular auxiliary", "*", "advcl"),  # 올 [것이다]
    ("*", "nominal auxiliary", "*", "obl"),  # 탈 [수] 있다
    ("*", "auxiliary", "*", "compound"),  # 읽어 [버렸다]
    ("*", "auxiliary continuation", "*", "fixed"),  # 탈 수 [있다]
    ("*", "copula", "*", "cop"),  # "토지"[이다]
    ("*", "particle", "*", "case"),  # "토지"[를]
    ("*", "ending", "*", "mark"),  # "간다"[며]
    ("*", "affix", "*", "dep"),  # "학생"[들]
    ("SBJ", "clause", "*", "csubj"),  # [읽기가] 쉽다
    ("SBJ", "*", "*", "nsubj"),  # [하늘이] 맑다
    ("OBJ", "clause", "*", "ccomp"),  # [오기를] 바란다
    ("OBJ", "*", "*", "obj"),  # [책을] 읽다
    ("CMP", "clause", "*", "ccomp"),  # [좋다고] 말했다
    ("CMP", "quotation", "*", "ccomp"),  # ["Q=2"라고] 답했다
    ("CMP", "*", "*", "xcomp"),  # [의사가] 되다
    ("CNJ", "*", "*", "conj"),  # [사과와] 배
    ("PRN", "*", "preceding", "appos"),  # 한국은행([중앙은행])
    ("PRN", "*", "*", "parataxis"),  # ([웃음]) 맞아요
    ("*", "INTJ", "*", "discourse"),  # [네], 갑니다
    ("INT", "*", "*", "vocative"),  # [민수야], 와라
    ("*", "conjunction", "*", "cc"),  # 사과 [및] 배
    ("MOD", "unmodified adjective", "*", "amod"),  # [맑은] 하늘
    ("MOD", "clause", "*", "acl"),  # 어제 [산] 책
    ("*", "clause", "noun", "acl"),  # [읽기] 전에
    ("", "sentence", "*", "parataxis"),  # "비가 [온다]. 가자."
    ("*", "clause", "*", "advcl"),  # 비가 [오면] 막힌다
    ("*", "DET", "*", "det"),  # [그] 책
    ("*", "ADJ", "*", "amod"),  # [새] 책
    ("*", "ADV", "*", "advmod"),  # [무척] 맑다
    ("MOD", "*", "*", "nmod"),  # [수사의] 객관성
    ("", "bare NUM", "nominal", "nummod"),  # [세] 권
    ("", "bare PRON", "nominal", "nmod"),  # [우리] 집
    ("", "bare PROPN", "next PROPN", "flat"),  # [지미] 카터
    ("", "bare", "nominal", "compound"),  # [인터넷] 방송
    ("*", "*", "noun", "nmod"),  # [서울에서] 출발
    ("*", "*", "*", "obl"),  # [서울에서] 왔다
]
# The auxiliaries that the UD validator lists for Korean, other than the copula.
_LISTED_AUXILIARIES = ("싶", "않", "있", "하")
_CONJUNCTIONS = (("및",), ("또는",), ("혹은",))
_COORDINATING_ENDINGS = ("고", "며", "으며")
_ALTERNATIVE_ENDING = "거나"
_DEMONSTRATIVES = ("이것", "그것", "저것", "이거", "그거", "저거")
_PROSPECTIVE_ENDINGS = ("ㄹ", "을")
_NOMINAL_UPOS = ("NOUN", "PROPN", "PRON", "NUM", "SYM")

type _Categories = frozenset[str]


def is_nominal_predicate(tokens: list[Token], main_index: int, index: int) -> bool:
    """Return whether token `index` is a noun with the copula that heads its own clause, and so is not an auxiliary.

    It does if it has a subject besides that of the main predicate (이것은 내가 산 것이다), or if its subject is a
    demonstrative and it does not express the future (이것은 어제 산 것이다).
    """
    if "VCP" not in tokens[index].morphemes.tags[1:]:
        return False
    subjects = [token for token in tokens[:main_index] if token.function == "SBJ"]
    outer_subjects = [subject for subject in subjects if subject.head == index]
    if outer_subjects and any(main_index <= subject.head < index for subject in subjects):
        return True
    is_prospective = tokens[index - 1].morphemes.forms[-1] in _PROSPECTIVE_ENDINGS
    return not is_prospective and any(subject.morphemes.forms[0] in _DEMONSTRATIVES for subject in outer_subjects)


def assign_relations(tokens: list[Token]) -> tuple[list[str], list[str]]:
    """Change the heads of `tokens` to UD's, and return each token's lexical UPOS and its relation."""
    _flatten_chains(tokens)
    analyses = [_analyze_word(token.morphemes, token.phrase, token.chain_role) for token in tokens]
    upos_tags = [upos for upos, _ in analyses]
    categories = [word_categories for _, word_categories in analyses]
    _reattach_connector_dependents(tokens, categories)
    _label_coordinated_clauses(tokens, categories)
    modified_indices = {
        token.head
        for token, word_categories in zip(tokens, categories, strict=True)
        if "punctuation" not in word_categories and token.function != "CNJ"
    }
    relations = []
    for index, token in enumerate(tokens):
        if token.head == ROOT:
            relations.append("root")
            continue
        word_categories = categories[index]
        if upos_tags[index] == "ADJ" and index not in modified_indices:
            word_categories |= {"unmodified adjective"}
        head_categories = _categorize_head(
            upos_tags[token.head], tokens[token.head].phrase, token.head < index, token.head == index + 1
        )
        relations.append(_find_relation(token.function, word_categories, head_categories))
    for relation in ("flat", "conj"):
        if relation in relations:
            reattach_function_word_dependents(tokens, relations)  # a function word must not pass on its relation
            _make_head_initial(tokens, relations, relation)
    enforce_constraints(tokens, upos_tags, relations)
    return upos_tags, relations


@lru_cache(maxsize=1 << 12)
def _find_relation(function: str, categories: _Categories, head_categories: _Categories) -> str:
    return next(
        relation
        for rule_function, category, head_category, relation in _RELATION_RULES
        if category in categories and head_category in head_categories and rule_function in ("*", function)
    )


@lru_cache(maxsize=1 << 16)
def _analyze_word(morphemes: Morphemes, phrase: str, chain_role: ChainRole | None) -> tuple[str, _Categories]:
    """Return a word's lexical UPOS, and its categories as a dependent."""
    forms, tags = morphemes
    upos = derive_lexical_upos(morphemes)
    categories = {"*"}
    if chain_role == ChainRole.AUXILIARY:
        upos, category = _analyze_auxiliary(morphemes, upos)
        categories.add(category)
    elif chain_role == ChainRole.CONTINUATION:
        categories.add("auxiliary continuation")
        if forms[0] in ("있", "없"):  # Sejong tags 있다 as a verb
            upos = "ADJ"
    if PUNCTUATION_TAGS.issuperset(tags):
        categories.add("punctuation")
    elif not has_content_morpheme(tags) and upos != "SYM":
        categories.add("copula" if tags[0] == "VCP" else {"J": "particle", "E": "ending"}.get(tags[0][:1], "affix"))
    if phrase in ("S", "VP", "VNP") or upos in ("VERB", "AUX"):
        categories.add("clause")
        if tags[-1] == "EF":
            categories.add("sentence")
    if phrase == "Q" or "JKQ" in tags:
        categories.add("quotation")
    if tags == ("MAJ",) or forms in _CONJUNCTIONS:
        categories.add("conjunction")
    if not tags[-1].startswith(("J", "E")):
        categories.update(("bare", f"bare {upos}"))
    return upos, frozenset({*categories, upos})


def _analyze_auxiliary(morphemes: Morphemes, upos: str) -> tuple[str, str]:
    """Return the UPOS and the category of an auxiliary, which follow the current UD Korean-Kaist treebank."""
    forms, tags = morphemes
    if tags[0].startswith("V"):
        return "VERB", "listed auxiliary" if forms[0] in _LISTED_AUXILIARIES else "auxiliary"
    if "VCP" in tags:
        return "VERB", "copular auxiliary"
    return upos, "nominal auxiliary" if upos in _NOMINAL_UPOS else "auxiliary"


@lru_cache(maxsize=1 << 10)
def _categorize_head(upos: str, phrase: str, is_preceding: bool, is_next: bool) -> _Categories:
    categories = {"*"}
    if is_preceding:
        categories.add("preceding")
    if is_next:
        categories.add(f"next {upos}")
    if upos in _NOMINAL_UPOS:
        categories.add("nominal")
        if phrase == "NP":  # it has no copula
            categories.add("noun")
    return frozenset(categories)


def _flatten_chains(tokens: list[Token]) -> None:
    """Attach everything in a chain to its main predicate, except the continuation of an auxiliary."""
    for token in tokens:
        head = token.head
        while head != ROOT and tokens[head].chain_role:
            if token.chain_role == ChainRole.CONTINUATION and tokens[head].chain_role == ChainRole.AUXILIARY:
                break
            head = tokens[head].head
        if head != ROOT:
            token.head = head
    for index, (adverb, verb) in enumerate(pairwise(tokens)):
        if adverb.chain_role == ChainRole.AUXILIARY and adverb.morphemes.tags == ("MAG",) and verb.head == index:
            # In 피우면 안 되다, the auxiliary is 되다, and 안 modifies it.
            verb.head = adverb.head
            verb.chain_role = ChainRole.AUXILIARY
            adverb.head = index + 1
            adverb.chain_role = None


def _reattach_connector_dependents(tokens: list[Token], categories: list[_Categories]) -> None:
    """Move the dependents of punctuation and conjunctions up. In KLUE, 사과 depends on 및 in `사과 및 배`."""
    for token in tokens:
        while token.head != ROOT and tokens[token.head].head != ROOT:
            if "conjunction" in categories[token.head]:
                if token.phrase == "NP" and not token.function:
                    token.function = "CNJ"
            elif "punctuation" not in categories[token.head]:
                break
            token.head = tokens[token.head].head


def _label_coordinated_clauses(tokens: list[Token], categories: list[_Categories]) -> None:
    """Give the function CNJ to each clause that is coordinated with its head. Sejong's labels do not show this."""
    final_words = list(tokens)  # the last word of each predicate's chain, which has the ending
    for token in tokens:
        if token.chain_role and token.head != ROOT:
            is_continuation = token.chain_role == ChainRole.CONTINUATION
            final_words[tokens[token.head].head if is_continuation else token.head] = token
    for index, token in enumerate(tokens):
        forms, tags = final_words[index].morphemes
        if tags[-1] != "EC" or token.function or token.head < index or "clause" not in categories[token.head]:
            continue
        if forms[-1] == _ALTERNATIVE_ENDING or (
            forms[-1] in _COORDINATING_ENDINGS and _are_parallel(tokens, categories, index, token.head)
        ):
            token.function = "CNJ"


def _are_parallel(tokens: list[Token], categories: list[_Categories], first: int, second: int) -> bool:
    """Return whether two predicates each have a subject, each have an object, or are both adjectival or copular."""
    first_functions = {token.function for token in tokens[:first] if token.head == first}
    second_functions = {token.function for token in tokens[first:second] if token.head == second}
    has_shared_subject = any(token.head == second and token.function == "SBJ" for token in tokens[:first])
    if "SBJ" in first_functions and "SBJ" in second_functions:
        return True
    if "SBJ" in first_functions and has_shared_subject:  # the first clause is inside the second
        return False
    if "OBJ" in first_functions and "OBJ" in second_functions:
        return True
    return all("ADJ" in categories[index] or tokens[index].phrase == "VNP" for index in (first, second))


def _make_head_initial(tokens: list[Token], relations: list[str], relation: str) -> None:
    """Make the first member of each coordination or name its head. In Sejong's trees it is the last."""
    groups: dict[int, list[int]] = {}  # for each member, all the members from last to first
    for index in reversed(range(len(tokens))):
        head = tokens[index].head
        if relations[index] == relation and head > index:
            groups[index] = groups.setdefault(head, [head])
            groups[index].append(index)
    for last, members in groups.items():
        if members[0] != last:
            continue
        first = members[-1]
        tokens[first].head = tokens[last].head
        relations[first] = relations[last]
        for member in members[:-1]:
            tokens[member].head = first
            relations[member] = relation
        for index, token in enumerate(tokens):
            if token.head not in members or index in members:
                continue
            is_separator = first < index < last and token.morphemes.forms[0] in CONJUNCT_SEPARATORS
            is_shared = index < first or (index > last and relations[index] in ("punct", "case"))
            if relation == "conj" and is_separator:
                token.head = min(member for member in members if member > index)
            elif is_shared or relation == "flat":  # the later parts of a name have no dependents
                token.head = first
