"""A mapping from Kiwi's analyses to a treebank's tags and spelling, learned from the words that both analyze."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache

type Analysis = tuple[str, str]  # LEMMA and XPOS, each joined by `+`

_MIN_WORD_COUNT = 2


def _split_analysis(analysis: Analysis) -> list[tuple[str, str]]:
    morphemes, tags = (cell.split("+") for cell in analysis)
    return list(zip(morphemes, tags, strict=True)) if len(morphemes) == len(tags) else []


def _list_contexts(morphemes: list[tuple[str, str]], index: int) -> list[tuple[str | None, ...]]:
    """Return the keys of a morpheme's rules, most specific first. Only those that start with it change its spelling."""
    morpheme, tag = morphemes[index]
    next_tag = morphemes[index + 1][1] if index + 1 < len(morphemes) else ""
    return [(morpheme, tag, next_tag), (morpheme, tag), (None, tag, next_tag), (None, tag)]


class ConventionMapping:
    """A word takes the treebank's usual analysis of it. In any other word, each morpheme takes its usual tag."""

    def __init__(self, examples: Iterable[tuple[str, Analysis, Analysis]]) -> None:
        """Each example is a form, Kiwi's analysis and the treebank's."""
        word_counts = defaultdict(Counter)
        morpheme_counts = defaultdict(Counter)
        for form, source, target in examples:
            word_counts[form, source][target] += 1
            source_morphemes = _split_analysis(source)
            target_morphemes = _split_analysis(target)
            if len(source_morphemes) != len(target_morphemes):
                continue
            for index, (morpheme, tag) in enumerate(target_morphemes):
                source_morpheme, source_tag = source_morphemes[index]
                if morpheme == source_morpheme or source_tag.startswith("E"):  # only endings are spelled differently
                    for context in _list_contexts(source_morphemes, index):
                        morpheme_counts[context][context[0] and morpheme, tag] += 1
        self._word_rules = {
            key: counts.most_common(1)[0][0] for key, counts in word_counts.items() if counts.total() >= _MIN_WORD_COUNT
        }
        self._morpheme_rules = {context: counts.most_common(1)[0][0] for context, counts in morpheme_counts.items()}
        self.convert_word = cache(self._convert_word)

    def _convert_word(self, form: str, analysis: Analysis) -> Analysis:
        if (form, analysis) in self._word_rules:
            return self._word_rules[form, analysis]
        morphemes = _split_analysis(analysis)
        converted = []
        for index, (morpheme, tag) in enumerate(morphemes):
            rules = filter(None, map(self._morpheme_rules.get, _list_contexts(morphemes, index)))
            new_morpheme, new_tag = next(rules, (morpheme, tag))
            converted.append((new_morpheme or morpheme, new_tag))
        return tuple(map("+".join, zip(*converted, strict=True))) if converted else analysis
