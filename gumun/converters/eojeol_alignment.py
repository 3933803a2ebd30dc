"""Alignment of a tree's leaves, which have only morphemes (하 + 았 + 다), with the words of its sentence (했다)."""

import unicodedata
from bisect import bisect_left
from dataclasses import replace
from itertools import accumulate, groupby
from typing import NamedTuple

from rapidfuzz.distance import Indel, LCSseq, Levenshtein

from gumun.converters.leaf_tokens import Token, split_tokens
from gumun.converters.phrase_structure import Morphemes
from gumun.errors import RecordError
from gumun.korean.jamo import COMPATIBILITY_JAMO

MAX_SENTENCE_CHARACTERS = 20_000
# The cost of each kind of word boundary, in jamo of distance from the boundary that the edit alignment implies.
_LEAF_END_COST = 0.0
_MORPHEME_END_COST = 0.6
_INSIDE_MORPHEME_COST = 1.7
# A sentence line must be this similar to its tree. Contractions and typos leave a far higher similarity.
_MIN_SIMILARITY = 0.5
# This many more jamo can differ, because contraction can change most of a one-word sentence.
_EXTRA_EDIT_ALLOWANCE = 6
_SILENT_IEUNG = "\u110b"
# Contraction fuses vowels (주어 to 줘, 것이 to 게), so a compound vowel is compared as its components.
_VOWEL_COMPONENTS = str.maketrans(
    {"ㅐ": "ㅏㅣ", "ㅔ": "ㅓㅣ", "ㅕ": "ㅣㅓ", "ㅘ": "ㅗㅏ", "ㅙ": "ㅗㅏㅣ", "ㅚ": "ㅗㅣ", "ㅝ": "ㅜㅓ", "ㅢ": "ㅡㅣ"}
)


class _JamoTable(dict[int, str]):
    """A `str.translate` table from a character to its jamo, without the silent ㅇ that contraction removes."""

    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        jamo = unicodedata.normalize("NFKD", character).replace(_SILENT_IEUNG, "").translate(COMPATIBILITY_JAMO)
        jamo = jamo.translate(_VOWEL_COMPONENTS).casefold().replace(" ", "")
        self[code_point] = jamo or character.replace(_SILENT_IEUNG, "")
        return self[code_point]


_JAMO = _JamoTable()


class _BoundaryCandidate(NamedTuple):
    """The position after one character of a morpheme."""

    jamo_offset: int  # in the jamo of the whole tree
    cost: float
    token_index: int
    morpheme_index: int
    character_count: int  # of the morpheme, up to this position


def assign_eojeols(tokens: list[Token], words: list[str]) -> list[Token]:
    """Return `tokens` with `eojeol` set. A leaf that spans several words is split, and its last part is the head.

    Raises:
        RecordError: The tree and `words` are not the same sentence.
    """
    if len(tokens) == len(words) and _aligns_one_to_one(tokens, words):
        for index, token in enumerate(tokens):
            token.eojeol = index
        return tokens
    if not words:
        raise RecordError("empty-sentence", "the sentence line is empty")
    if _assign_eojeols_greedily(tokens, words):
        return tokens
    word_ends = _find_word_ends(tokens, words)
    tokens = _split_at_word_ends(tokens, word_ends)
    groups = [list(members) for _, members in groupby(tokens, lambda token: token.eojeol)]
    if 2 * sum(map(_is_different_word, groups, words)) > len(words):
        raise _create_mismatch_error()
    for eojeol, members in enumerate(groups):
        splits_leaf = any(end.cost != _LEAF_END_COST for end in word_ends[max(0, eojeol - 1) : eojeol + 1])
        _check_word(members, words[eojeol], splits_leaf)
    return tokens


def assign_surface_forms(word: str, members: list[Token]) -> None:
    """Divide `word` among the `form` fields of its tokens. A token that is fully contracted gets an empty form."""
    member_jamo = [_get_jamo(token) for token in members]
    for index, token in enumerate(members[:-1]):
        surface = "".join(token.morphemes.forms)
        if word.startswith(surface):
            end = len(surface)
        else:
            remaining_jamo = "".join(member_jamo[index + 1 :])
            costs = [
                Levenshtein.distance(member_jamo[index], word[:boundary].translate(_JAMO))
                + Levenshtein.distance(remaining_jamo, word[boundary:].translate(_JAMO))
                for boundary in range(min(len(word), 3 * len(surface)) + 1)
            ]
            end = min(reversed(range(len(costs))), key=costs.__getitem__)
        token.form = word[:end]
        word = word[end:]
    members[-1].form = word


def _create_mismatch_error() -> RecordError:
    return RecordError("sentence-mismatch", "the sentence line and the tree are different sentences")


def _get_jamo(token: Token) -> str:
    return "".join(token.morphemes.forms).translate(_JAMO)


def _matches_surface(token: Token, word: str) -> bool:
    """Return whether `token` is exactly `word`, allowing for contraction."""
    surface = "".join(token.morphemes.forms)
    if surface == word:
        return True
    leaf_jamo = surface.translate(_JAMO)
    word_jamo = word.translate(_JAMO)
    has_same_edges = leaf_jamo[:1] == word_jamo[:1] and leaf_jamo[-1:] == word_jamo[-1:]
    return has_same_edges and Levenshtein.distance(leaf_jamo, word_jamo) <= 3


def _is_different_word(members: list[Token], word: str) -> bool:
    """Return whether `members` cannot be `word`. Contraction preserves the first jamo, and a typo most of the rest."""
    leaf_jamo = "".join(map(_get_jamo, members))
    word_jamo = word.translate(_JAMO)
    return leaf_jamo[:1] != word_jamo[:1] and Levenshtein.normalized_distance(leaf_jamo, word_jamo) > 0.5


def _aligns_one_to_one(tokens: list[Token], words: list[str]) -> bool:
    """Return whether token `i` is word `i`. A shifted boundary affects two adjacent pairs; a contraction only one."""
    mismatches = [index for index, matches in enumerate(map(_matches_surface, tokens, words)) if not matches]
    return not any(index + 1 in mismatches or _is_different_word([tokens[index]], words[index]) for index in mismatches)


def _assign_eojeols_greedily(tokens: list[Token], words: list[str]) -> bool:
    """Set `eojeol` if the leaves spell each word in order, contracted at most at its end. Return whether they do."""
    eojeol = 0
    remainder = words[0]
    for token in tokens:
        if not remainder:
            eojeol += 1
            if eojeol == len(words):
                return False
            remainder = words[eojeol]
        surface = "".join(token.morphemes.forms)
        if remainder.startswith(surface):
            remainder = remainder[len(surface) :]
        elif _matches_surface(token, remainder):
            remainder = ""
        else:
            return False
        token.eojeol = eojeol
    return not remainder and eojeol == len(words) - 1


def _list_boundary_candidates(tokens: list[Token]) -> list[_BoundaryCandidate]:
    candidates = []
    jamo_offset = 0
    for token_index, token in enumerate(tokens):
        forms, tags = token.morphemes
        for morpheme_index, (form, next_tag) in enumerate(zip(forms, [*tags[1:], ""], strict=True)):
            for character_count, character in enumerate(form, 1):
                jamo_offset += len(_JAMO[ord(character)])
                candidates.append(
                    _BoundaryCandidate(jamo_offset, _INSIDE_MORPHEME_COST, token_index, morpheme_index, character_count)
                )
            if not next_tag.startswith("E"):  # no word starts with an ending
                candidates[-1] = candidates[-1]._replace(cost=_MORPHEME_END_COST)
        candidates[-1] = candidates[-1]._replace(cost=_LEAF_END_COST)
        jamo_offset += 1  # the space between leaves
    return candidates


def _find_word_ends(tokens: list[Token], words: list[str]) -> list[_BoundaryCandidate]:
    """Return the position in the tree at which each word ends."""
    word_jamo = [word.translate(_JAMO) for word in words]
    tree_jamo = " ".join(map(_get_jamo, tokens))
    line_jamo = " ".join(word_jamo)
    if max(len(tree_jamo), len(line_jamo)) > 3 * MAX_SENTENCE_CHARACTERS:
        raise RecordError("sentence-length", f"a sentence of over {MAX_SENTENCE_CHARACTERS:,} characters")
    max_distance = (1 - _MIN_SIMILARITY) * (len(tree_jamo) + len(line_jamo)) + _EXTRA_EDIT_ALLOWANCE
    if Indel.distance(tree_jamo, line_jamo) > max_distance:
        raise _create_mismatch_error()
    tree_offsets: list[int] = []  # for each offset in `line_jamo`
    for _, tree_start, tree_end, line_start, line_end in Levenshtein.opcodes(tree_jamo, line_jamo).as_list():
        tree_offsets += [min(tree_start + step, tree_end) for step in range(line_end - line_start)]

    candidates = _list_boundary_candidates(tokens)
    offsets = [candidate.jamo_offset for candidate in candidates]
    next_word_starts = accumulate(len(jamo) + 1 for jamo in word_jamo)
    word_ends = []
    first_unused = 0
    for word, next_word_start in zip(words[:-1], next_word_starts, strict=False):
        target = tree_offsets[next_word_start - 1]
        nearest = bisect_left(offsets, target)
        window = range(max(first_unused, nearest - 3), min(len(candidates) - 1, max(first_unused, nearest) + 4))
        if not window:
            raise RecordError("word-not-in-tree", f"the tree lacks a word of the sentence line: after {word!r}")
        best_index = min(window, key=lambda index: abs(offsets[index] - target) + candidates[index].cost)
        word_ends.append(candidates[best_index])
        first_unused = best_index + 1
    return [*word_ends, candidates[-1]]


def _split_at_word_ends(tokens: list[Token], word_ends: list[_BoundaryCandidate]) -> list[Token]:
    parts_by_token = []
    eojeol = 0
    for token_index, token in enumerate(tokens):
        parts = []
        forms, tags = token.morphemes  # what earlier parts have not consumed
        consumed_morphemes = 0
        consumed_characters = 0  # of the first remaining morpheme
        while (end := word_ends[eojeol]).token_index == token_index and end.cost != _LEAF_END_COST:
            last = end.morpheme_index - consumed_morphemes
            length = end.character_count if last else end.character_count - consumed_characters
            morphemes = Morphemes((*forms[:last], forms[last][:length]), tags[: last + 1])
            parts.append(Token(morphemes, token.phrase, "", "", eojeol=eojeol))
            if remainder := forms[last][length:]:
                forms = (remainder, *forms[last + 1 :])
                tags = tags[last:]
                consumed_morphemes += last
                consumed_characters = end.character_count
            else:
                forms = forms[last + 1 :]
                tags = tags[last + 1 :]
                consumed_morphemes += last + 1
                consumed_characters = 0
            eojeol += 1
        parts.append(replace(token, morphemes=Morphemes(forms, tags), eojeol=eojeol))
        parts_by_token.append(parts)
        if end.token_index == token_index:
            eojeol += 1
    return split_tokens(tokens, parts_by_token, [len(parts) - 1 for parts in parts_by_token])


def _check_word(members: list[Token], word: str, splits_leaf: bool) -> None:
    """Raise `RecordError` if the tree lacks `word`, or `word` lacks one of the leaves that are aligned with it."""
    word_jamo = word.translate(_JAMO)
    member_jamo = [_get_jamo(token) for token in members]
    tree_jamo = "".join(member_jamo)
    distance = Levenshtein.distance(tree_jamo, word_jamo)
    if distance < 2:
        return
    # A word that the tree lacks is aligned with punctuation, or with the edge of an adjacent leaf.
    is_suspect = splits_leaf or not any(map(str.isalnum, tree_jamo))
    if is_suspect and 2 * LCSseq.similarity(tree_jamo, word_jamo) < max(len(tree_jamo), len(word_jamo)):
        raise RecordError("word-not-in-tree", f"the tree lacks a word of the sentence line: {word!r}")
    for index, (token, jamo) in enumerate(zip(members, member_jamo, strict=True)):
        # A leaf is missing if removing it reduces the distance by most of its length. One character is tolerated.
        other_jamo = "".join(member_jamo[:index] + member_jamo[index + 1 :])
        if other_jamo and len(jamo) > 1 and distance - Levenshtein.distance(other_jamo, word_jamo) > 0.7 * len(jamo):
            lemma = "+".join(token.morphemes.forms)
            raise RecordError("word-not-in-sentence", f"the sentence line lacks a word of the tree: {lemma!r}")
