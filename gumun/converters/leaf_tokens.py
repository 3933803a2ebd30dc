"""The unit that conversion operates on: a leaf of the tree, or a part of one."""

from dataclasses import dataclass
from enum import Enum, auto

from gumun.converters.phrase_structure import Morphemes

ROOT = -1
_NON_CONTENT_PHRASES = ("L", "R", "X")  # opening punctuation, closing punctuation, and detached particles or endings


class ChainRole(Enum):
    """The role of a token that follows the main predicate of a predicate chain."""

    AUXILIARY = auto()  # 탈 [수] 있다
    CONTINUATION = auto()  # 탈 수 [있다]


@dataclass(slots=True)
class Token:
    """A node of the dependency tree under construction.

    Attributes:
        phrase: The phrase tag of the leaf.
        leaf_function: The function tag of the leaf.
        function: The function tag of the highest phrase that the token heads.
        head: The index of the head among the sentence's tokens, or `ROOT`.
        eojeol: The index of the space-delimited word that contains the token.
    """

    morphemes: Morphemes
    phrase: str
    leaf_function: str
    function: str
    head: int = ROOT
    eojeol: int = 0
    form: str = ""
    chain_role: ChainRole | None = None


def compute_depths(tokens: list[Token]) -> list[int]:
    """Return each token's distance from the root."""
    depths = [-1] * len(tokens)
    for start in range(len(tokens)):
        path = []
        ancestor = start
        while ancestor != ROOT and depths[ancestor] < 0:
            path.append(ancestor)
            ancestor = tokens[ancestor].head
        first_depth = 0 if ancestor == ROOT else depths[ancestor] + 1
        for depth, index in enumerate(reversed(path), first_depth):
            depths[index] = depth
    return depths


def split_tokens(tokens: list[Token], parts_by_token: list[list[Token]], main_indices: list[int]) -> list[Token]:
    """Replace each token by its parts. The main part inherits the token's arcs, and the other parts depend on it."""
    new_indices = []
    part_count = 0
    for parts, main_index in zip(parts_by_token, main_indices, strict=True):
        new_indices.append(part_count + main_index)
        part_count += len(parts)
    new_heads = [ROOT if token.head == ROOT else new_indices[token.head] for token in tokens]
    for parts, main_index, new_index, head in zip(parts_by_token, main_indices, new_indices, new_heads, strict=True):
        for part in parts:
            part.head = new_index
        parts[main_index].head = head
    return [part for parts in parts_by_token for part in parts]


def merge_tokens(tokens: list[Token], group_ids: list[int]) -> list[Token]:
    """Return one token for each run of equal `group_ids`, which count up from 0.

    A merged token takes the head of its member nearest the root, so the result is a tree. Opening punctuation without
    dependents is not a candidate: it attaches to a whole quotation, unlike the word that follows it.
    """
    groups: list[list[int]] = [[] for _ in range(group_ids[-1] + 1)]
    for index, group_id in enumerate(group_ids):
        groups[group_id].append(index)
    depths = compute_depths(tokens)
    head_indices = {token.head for token in tokens}
    merged_tokens = []
    for indices in groups:
        if len(indices) == 1:
            merged_tokens.append(tokens[indices[0]])
            continue
        candidates = [index for index in indices if tokens[index].phrase != "L" or index in head_indices] or indices
        highest_token = tokens[min(reversed(candidates), key=depths.__getitem__)]
        merged_tokens.append(_concatenate_tokens([tokens[index] for index in indices], highest_token))
    for token in merged_tokens:
        if token.head != ROOT:
            token.head = group_ids[token.head]
    return merged_tokens


def _concatenate_tokens(members: list[Token], highest_token: Token) -> Token:
    last_content = next((token for token in reversed(members) if token.phrase not in _NON_CONTENT_PHRASES), members[-1])
    return Token(
        Morphemes(
            tuple(form for token in members for form in token.morphemes.forms),
            tuple(tag for token in members for tag in token.morphemes.tags),
        ),
        last_content.phrase,
        last_content.leaf_function,
        highest_token.function,
        highest_token.head,
        members[0].eojeol,
        "".join(token.form for token in members),
        highest_token.chain_role,
    )
