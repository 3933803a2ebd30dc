"""UD tokenization: punctuation is split from the word that it is written with."""

from itertools import groupby

from gumun.converters.leaf_tokens import Token, split_tokens
from gumun.converters.phrase_structure import Morphemes
from gumun.korean.tagsets import PUNCTUATION_TAGS, has_content_morpheme

CONJUNCT_SEPARATORS = (",", "·", "ㆍ", "/")
_OPENING_PUNCTUATION = "([{<（［〈《「『【〔‘“"
_CLOSING_PUNCTUATION = ")]}>）］〉》」』】〕’”"
_PARENTHESES = "([{（［〔"  # these open a parenthetical, not a title or a quotation
_ALPHANUMERIC_TAGS = ("SN", "SL")


def split_punctuation(tokens: list[Token]) -> list[Token]:
    """Split punctuation from `tokens`. The last content part outside parentheses inherits a token's arcs."""
    parts_by_token = [_split_token(token) for token in tokens]
    main_indices = [
        _label_parts(parts, token) if len(parts) > 1 else 0 for parts, token in zip(parts_by_token, tokens, strict=True)
    ]
    new_tokens = split_tokens(tokens, parts_by_token, main_indices)
    first_index = 0
    for parts in parts_by_token:
        if len(parts) > 1:
            _attach_parentheses(parts, first_index)
        first_index += len(parts)
    return new_tokens


def _attach_parentheses(parts: list[Token], first_index: int) -> None:
    """Attach the brackets among `parts`, which start at token `first_index`, to the parenthetical between them."""
    for index, part in enumerate(parts):
        if part.function != "PRN" or part.head - first_index not in range(len(parts)):
            continue
        for neighbor_index, brackets in ((index - 1, _OPENING_PUNCTUATION), (index + 1, _CLOSING_PUNCTUATION)):
            if 0 <= neighbor_index < len(parts):
                neighbor = parts[neighbor_index]
                if neighbor.phrase == "R" and neighbor.morphemes.forms[0] in brackets:
                    neighbor.head = first_index + index


def _split_token(token: Token) -> list[Token]:
    forms, tags = token.morphemes
    if PUNCTUATION_TAGS.isdisjoint(tags):
        return [token]

    def get_group_key(index: int) -> int:
        """Isolate each punctuation morpheme, except inside a number or a foreign word: 3.5, 2020/03/15, e-mail."""
        is_word_internal = (
            0 < index < len(tags) - 1
            and tags[index - 1] in _ALPHANUMERIC_TAGS
            and tags[index + 1] in _ALPHANUMERIC_TAGS
            and forms[index] not in _OPENING_PUNCTUATION + _CLOSING_PUNCTUATION
        )
        return index if tags[index] in PUNCTUATION_TAGS and not is_word_internal else -1

    groups = [list(indices) for _, indices in groupby(range(len(tags)), get_group_key)]
    if len(groups) == 1:
        return [token]
    spans = [slice(indices[0], indices[-1] + 1) for indices in groups]
    return [Token(Morphemes(forms[span], tags[span]), "", "", "", eojeol=token.eojeol) for span in spans]


def _label_parts(parts: list[Token], token: Token) -> int:
    """Give each part of `token` a Sejong-style label, and return the index of the main part."""
    content_indices = []
    parenthetical_indices = []
    functional_indices = []
    depth = 0
    for index, part in enumerate(parts):
        forms, tags = part.morphemes
        if PUNCTUATION_TAGS.issuperset(tags):
            part.phrase = "R"
            if forms[0] in _PARENTHESES:
                depth += 1
            elif depth and forms[0] in _CLOSING_PUNCTUATION:
                depth -= 1
        elif not has_content_morpheme(tags):
            part.phrase = "X"
            functional_indices.append(index)
        elif depth:
            part.phrase = "NP"
            part.function = "PRN"
            parenthetical_indices.append(index)
        else:
            part.phrase = "NP"
            content_indices.append(index)
    for index in content_indices[:-1]:
        if parts[index + 1].morphemes.forms[0] in CONJUNCT_SEPARATORS:  # 사과·배를
            parts[index].function = "CNJ"
    main_index = (content_indices or parenthetical_indices or functional_indices or [0])[-1]
    main_part = parts[main_index]
    main_part.phrase = token.phrase
    main_part.function = token.function
    main_part.chain_role = token.chain_role
    return main_index
