"""Repairs that make a converted tree satisfy UD's structural constraints, which the official validator checks."""

from bisect import bisect_left

from gumun.converters.leaf_tokens import ROOT, Token

# For each relation of a function word, the relations that its dependents can have, besides `punct`.
ALLOWED_DEPENDENTS = {
    "aux": ("fixed",),
    "cop": ("fixed",),
    "cc": ("fixed",),
    "fixed": (),
    "case": ("advmod", "fixed"),
    "mark": ("advmod", "fixed"),
    "det": ("det", "case", "advmod", "obl", "fixed", "flat", "compound", "discourse", "parataxis", "cc"),
}
# For each modifier relation, the UPOS tags that it allows, and the relation for any other.
MODIFIER_UPOS = {
    "nummod": (("NUM", "NOUN", "SYM"), "nmod"),
    "det": (("DET", "PRON"), "nmod"),
    "advmod": (("ADV", "ADJ", "CCONJ", "DET", "PART", "SYM"), "obl"),
}
_NOMINAL_RELATIONS = ("nsubj", "nsubj:outer", "obj", "obl", "vocative", "dislocated", "nmod")
_SUBJECT_RELATIONS = ("nsubj", "nsubj:outer", "csubj")
# What a subject or object becomes if its head has a nearer one. UD has no `csubj:outer` for Korean.
_OUTER_RELATIONS = {"nsubj": "nsubj:outer", "csubj": "dislocated", "obj": "obl"}


def enforce_constraints(tokens: list[Token], upos_tags: list[str], relations: list[str]) -> None:
    """Change the heads of `tokens`, and `relations`, in place."""
    reattach_function_word_dependents(tokens, relations)
    _relabel_inherited_relations(tokens, upos_tags, relations)
    _relabel_outer_arguments(tokens, relations)
    _relabel_obliques_of_nouns(tokens, upos_tags, relations)
    if not _is_projective(tokens):
        _reattach_crossing_punctuation(tokens, relations)


def reattach_function_word_dependents(tokens: list[Token], relations: list[str]) -> None:
    """Attach each dependent that a function word cannot have to that word's head."""
    for token, relation in zip(tokens, relations, strict=True):
        if relation not in ("punct", "root"):
            while relation not in ALLOWED_DEPENDENTS.get(relations[token.head], (relation,)):
                token.head = tokens[token.head].head


def _relabel_inherited_relations(tokens: list[Token], upos_tags: list[str], relations: list[str]) -> None:
    """Replace a relation that a first conjunct inherited from the last one, if its UPOS or position forbids it."""
    for index, relation in enumerate(relations):
        if relation in MODIFIER_UPOS:
            allowed_upos, replacement = MODIFIER_UPOS[relation]
            if upos_tags[index] not in allowed_upos:
                relations[index] = replacement
        elif relation == "appos" and tokens[index].head > index:
            relations[index] = "parataxis"


def _relabel_outer_arguments(tokens: list[Token], relations: list[str]) -> None:
    """Leave each predicate one subject and one object: those nearest to it."""
    argument_indices = [index for index, relation in enumerate(relations) if relation in _OUTER_RELATIONS]
    filled_slots = set()
    for index in sorted(argument_indices, key=lambda index: abs(tokens[index].head - index)):
        slot = (tokens[index].head, relations[index] == "obj")
        if slot in filled_slots:
            relations[index] = _OUTER_RELATIONS[relations[index]]
        filled_slots.add(slot)


def _relabel_obliques_of_nouns(tokens: list[Token], upos_tags: list[str], relations: list[str]) -> None:
    """Change `obl` to `nmod` under a noun that is not a predicate."""
    predicate_indices = {
        token.head
        for token, relation in zip(tokens, relations, strict=True)
        if relation == "cop" or relation in _SUBJECT_RELATIONS
    }
    for index, token in enumerate(tokens):
        if (
            relations[index] == "obl"
            and upos_tags[token.head] in ("NOUN", "PROPN", "PRON")
            and relations[token.head] in _NOMINAL_RELATIONS
            and token.head not in predicate_indices
        ):
            relations[index] = "nmod"


def _is_projective(tokens: list[Token]) -> bool:
    # `ROOT` precedes every token, so the arc of the root is included.
    arcs = sorted((min(index, token.head), -max(index, token.head)) for index, token in enumerate(tokens))
    open_ends: list[int] = []
    for start, negated_end in arcs:
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if open_ends and open_ends[-1] < -negated_end:
            return False
        open_ends.append(-negated_end)
    return True


def _reattach_crossing_punctuation(tokens: list[Token], relations: list[str]) -> None:
    """Attach each punctuation token whose arc crosses another to the highest ancestor of a neighbor that avoids it."""
    word_indices = [index for index, relation in enumerate(relations) if relation != "punct"]
    arcs = [sorted((index, tokens[index].head)) for index in word_indices]

    def crosses_arc(index: int, head: int) -> bool:
        start, end = sorted((index, head))
        return any(left < start < right < end or start < left < end < right for left, right in arcs)

    for index, token in enumerate(tokens):
        if relations[index] != "punct":
            continue
        if crosses_arc(index, token.head):
            position = bisect_left(word_indices, index)
            neighbors = word_indices[max(0, position - 1) : position + 1]
            if token.head > index:  # it opens a phrase or precedes a conjunct
                neighbors.reverse()
            head = next((neighbor for neighbor in neighbors if not crosses_arc(index, neighbor)), neighbors[0])
            while (parent := tokens[head].head) != ROOT and not crosses_arc(index, parent):
                if (parent < index) != (head < index):
                    break
                head = parent
            token.head = head
        arcs.append(sorted((index, token.head)))
