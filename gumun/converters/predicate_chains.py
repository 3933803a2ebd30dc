"""Predicate chains (읽고 있다): their detection by a table of rules, and their heads."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from gumun.converters.leaf_tokens import ChainRole, Token
from gumun.converters.phrase_structure import Morphemes
from gumun.errors import GumunError
from gumun.io.sources import read_text
from gumun.korean.jamo import normalize_jamo
from gumun.korean.tagsets import PUNCTUATION_TAGS, SEJONG_TAGS

_WILDCARD = "*"


class _MorphemePattern(NamedTuple):
    """The allowed forms and tags. An empty set allows any."""

    forms: frozenset[str]
    tags: frozenset[str]


class _WordPattern(NamedTuple):
    morphemes: tuple[_MorphemePattern, ...]
    function: str

    @classmethod
    def parse(cls, text: str) -> _WordPattern:
        text, _, function = text.partition(":")
        patterns = []
        for morpheme in normalize_jamo(text).split("+"):
            if not re.fullmatch(r"[^/]+/[^/]+", morpheme):
                raise ValueError(f"{morpheme!r} is not FORM/TAG")
            forms, tags = morpheme.split("/")
            allowed_forms = frozenset(forms.split("|")) - {_WILDCARD}
            allowed_tags = frozenset(tags.upper().split("|")) - {_WILDCARD}
            patterns.append(_MorphemePattern(allowed_forms, allowed_tags))
        return cls(tuple(patterns), function.upper())

    def matches_at(self, word: Morphemes, start: int) -> bool:
        if start < 0 or start + len(self.morphemes) > len(word.tags):
            return False
        for index, (forms, tags) in enumerate(self.morphemes, start):
            if (forms and word.forms[index] not in forms) or (tags and word.tags[index] not in tags):
                return False
        return True

    def matches_prefix(self, token: Token) -> bool:
        return self.matches_at(token.morphemes, 0) and self.function in ("", token.function)


class _Rule(NamedTuple):
    ending: _WordPattern
    followers: tuple[_WordPattern, ...]

    @classmethod
    def parse(cls, line: str) -> _Rule:
        ending, _, remainder = line.strip().partition("\t")
        followers = remainder.lstrip().partition("\t")[0].split()
        if not followers:
            raise ValueError("expected an ending, a tab, and the words that follow it")
        return cls(_WordPattern.parse(ending.strip()), tuple(map(_WordPattern.parse, followers)))


class _CandidateRules(NamedTuple):
    """The rules for a word's last tag. One can apply only if the next word starts with one of these forms or tags."""

    rules: list[_Rule]
    next_forms: set[str]
    next_tags: set[str]


class ChainRules:
    """The rules in `predicate_chains.tsv`, or in the file `path`, which has the same format.

    Raises:
        GumunError: A line of the file is not a rule.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        text = read_text(path) if path else files(__package__).joinpath("predicate_chains.tsv").read_text("utf-8")
        self.path = path
        self._rules = []
        for line_number, line in enumerate(text.split("\n"), 1):
            if line.strip() and not line.lstrip().startswith("#"):
                try:
                    self._rules.append(_Rule.parse(line))
                except ValueError as error:
                    raise GumunError(f"{path}:{line_number}: {error}") from None
        self._candidates_by_tag: dict[str, _CandidateRules] = {}
        # Most words end in one of these tags, and need no further test.
        self._non_chain_tags = {tag for tag in SEJONG_TAGS - PUNCTUATION_TAGS if not self._get_candidates(tag).rules}

    def _get_candidates(self, last_tag: str) -> _CandidateRules:
        if last_tag not in self._candidates_by_tag:
            rules = [rule for rule in self._rules if last_tag in (rule.ending.morphemes[-1].tags or [last_tag])]
            patterns = [rule.followers[0].morphemes[0] for rule in rules]
            next_forms = {form for pattern in patterns for form in pattern.forms}
            next_tags = {tag for pattern in patterns if not pattern.forms for tag in pattern.tags or [_WILDCARD]}
            self._candidates_by_tag[last_tag] = _CandidateRules(rules, next_forms, next_tags)
        return self._candidates_by_tag[last_tag]

    def _count_followers(self, tokens: Sequence[Token], index: int) -> int:
        """Return how many tokens after `index` continue a chain. Punctuation after an ending is ignored."""
        word = tokens[index].morphemes
        end = len(word.tags)
        while end > 1 and word.tags[end - 1] in PUNCTUATION_TAGS:
            end -= 1
        rules, next_forms, next_tags = self._get_candidates(word.tags[end - 1])
        if not rules or index + 1 == len(tokens):
            return 0
        forms, tags = tokens[index + 1].morphemes
        if forms[0] in next_forms or tags[0] in next_tags or _WILDCARD in next_tags:
            for ending, followers in rules:
                next_tokens = tokens[index + 1 : index + 1 + len(followers)]
                if (
                    len(next_tokens) == len(followers)
                    and all(map(_WordPattern.matches_prefix, followers, next_tokens))
                    and ending.matches_at(word, end - len(ending.morphemes))
                ):
                    return len(followers)
        return 0

    def find_chains(
        self, tokens: list[Token], ends_chain: Callable[[list[Token], int, int], bool] | None = None
    ) -> Iterator[list[int]]:
        """Yield each maximal chain, as the indices of its main predicate and of the last token of each auxiliary.

        Only the last token of a chain can have its head outside the chain. If `ends_chain(tokens, main_index, index)`
        is true, the chain ends before the auxiliary whose last token is at `index`.
        """
        non_chain_tags = self._non_chain_tags
        starts = [index for index, token in enumerate(tokens[:-1]) if token.morphemes.tags[-1] not in non_chain_tags]
        previous_end = -1
        for start in starts:
            if start <= previous_end:
                continue
            chain = [start]
            extended_chain = chain
            while follower_count := self._count_followers(tokens, extended_chain[-1]):
                end = extended_chain[-1] + follower_count
                if ends_chain and ends_chain(tokens, start, end):
                    break
                extended_chain = [*extended_chain, end]
                if all(index < tokens[index].head <= end for index in range(start, end)):
                    chain = extended_chain
            previous_end = chain[-1]
            if len(chain) > 1:
                yield chain


def attach_chains(tokens: list[Token], chains: Iterable[list[int]], main_is_head: bool) -> None:
    """Move each chain's dependents to its main predicate, and link its words: leftward if `main_is_head`."""
    for chain in list(chains):
        first = chain[0]
        last = chain[-1]
        outside_tokens = tokens[:first] + tokens[last + 1 :] if main_is_head else tokens[:first]
        for token in outside_tokens:
            if first < token.head <= last:
                token.head = first
        if main_is_head:
            tokens[first].head = tokens[last].head
            tokens[first].function = tokens[last].function
            tokens[last].function = tokens[last].leaf_function
            for index in range(first + 1, last + 1):
                tokens[index].head = index - 1
                tokens[index].chain_role = ChainRole.AUXILIARY if index - 1 in chain else ChainRole.CONTINUATION
        else:
            for index in range(first, last):
                tokens[index].head = index + 1
