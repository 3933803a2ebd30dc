"""Head percolation: each leaf attaches to the head of the lowest phrase that it does not head itself."""

from gumun.converters.leaf_tokens import Token, compute_depths
from gumun.converters.phrase_structure import EMPTY_ELEMENT, Label, Node, parse_label, parse_morphemes
from gumun.errors import RecordError
from gumun.korean.tagsets import PUNCTUATION_TAGS


def attach_leaves(tree: Node, prefers_content_heads: bool) -> list[Token]:
    """Return the leaves of `tree` as a dependency tree.

    The last child heads a phrase. With `prefers_content_heads`, it is the last child that is not punctuation, a
    detached particle or a parenthetical.

    Raises:
        RecordError: The tree has no morphemes.
    """
    tokens: list[Token] = []
    if _attach_phrase(tree.children, parse_label(tree.label), tokens, prefers_content_heads) is None:
        raise RecordError("empty-tree", "the tree has no morphemes")
    if prefers_content_heads:
        _attach_opening_punctuation(tokens)
    return tokens


def _attach_phrase(
    children: list[Node | str], label: Label, tokens: list[Token], prefers_content_heads: bool
) -> int | None:
    """Append the leaves of a phrase to `tokens`. Return the index of its head, or None if it has no morphemes."""
    if children and type(children[0]) is str:
        strings = [child for child in children if type(child) is str]
        if len(strings) == len(children):
            return _append_leaf(" ".join(strings), label, tokens)
    child_heads = []
    for child in children:
        if isinstance(child, str):  # Penn-style trees have words beside phrases
            child_head = _append_leaf(child, label._replace(function=""), tokens)
        else:
            child_head = _attach_phrase(child.children, parse_label(child.label), tokens, prefers_content_heads)
        if child_head is not None:
            child_heads.append(child_head)
    if not child_heads:
        return None
    head = _select_content_head(child_heads, label, tokens) if prefers_content_heads else child_heads[-1]
    for child_head in child_heads:
        if child_head != head:
            tokens[child_head].head = head
    tokens[head].function = label.function
    return head


def _append_leaf(leaf: str, label: Label, tokens: list[Token]) -> int | None:
    morphemes = parse_morphemes(leaf)
    if not morphemes.forms or ("*" in leaf and EMPTY_ELEMENT.fullmatch(leaf)):
        return None
    tokens.append(Token(morphemes, label.phrase, label.function, label.function))
    return len(tokens) - 1


def _select_content_head(child_heads: list[int], parent_label: Label, tokens: list[Token]) -> int:
    return max(reversed(child_heads), key=lambda index: _get_head_priority(tokens[index], parent_label))


def _is_punctuation(token: Token) -> bool:
    return token.phrase in ("L", "R") or PUNCTUATION_TAGS.issuperset(token.morphemes.tags)


def _get_head_priority(token: Token, parent_label: Label) -> int:
    if _is_punctuation(token):
        return 0
    if token.phrase == "X":
        return 1
    # Inside a parenthetical, PRN only identifies the head child.
    is_parenthetical = token.function == "PRN" and parent_label.function != "PRN"
    return 2 if is_parenthetical else 3


def _attach_opening_punctuation(tokens: list[Token]) -> None:
    """Attach an opening bracket or quote to the head of what it encloses. Some trees group it with the word before."""
    opening_indices = []
    depths = None
    for index, token in enumerate(tokens):
        if token.phrase == "L":
            opening_indices.append(index)
        elif token.phrase == "R" and opening_indices:
            start = opening_indices.pop()
            enclosed = [inner for inner in range(start + 1, index) if not _is_punctuation(tokens[inner])]
            if enclosed and tokens[start].head not in enclosed and all(other.head != start for other in tokens):
                depths = depths or compute_depths(tokens)
                tokens[start].head = min(reversed(enclosed), key=depths.__getitem__)
