"""Quoted sentences, which the Sejong treebank stores as separate records.

The quoting sentence has a placeholder such as `Q=2` for two sentences, whose records have the markers `Q1` and `Q2`.
`U` is used in the same way.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import NamedTuple

from gumun.converters.phrase_structure import Morphemes, Node, parse_label, parse_morphemes, parse_record
from gumun.errors import RecordError
from gumun.korean.tagsets import PUNCTUATION_TAGS, has_content_morpheme

_MARKER = re.compile(r"[QU][0-9]+")
_MARKER_IN_RECORD = re.compile(r";\s*[QU][0-9]")
_PLACEHOLDER_MORPHEME = re.compile(r'([QU])="?([1-9][0-9]{0,2})/Q\b')
_PLACEHOLDER_FORM = re.compile(r"([QU])=([1-9][0-9]{0,2})")
_LEADING_DIGITS = re.compile(r"[0-9]+")
_MATCHING_ORDER = "UQU"  # either kind can be nested in the other


class QuotationGroup(NamedTuple):
    """A record, and the records that its placeholders refer to.

    Attributes:
        record_index: The position of the record in the list that was grouped.
        quotations: The quoted sentences for each kind of placeholder, in order.
    """

    record_index: int
    text: str
    marker: str
    quotations: dict[str, list[QuotationGroup]]

    def list_indices(self) -> list[int]:
        """Return the indices of all the records in the group, in order."""
        groups = [group for groups in self.quotations.values() for group in groups]
        return sorted([self.record_index, *(index for group in groups for index in group.list_indices())])


def find_marker(sentence_line: str, tree: Node) -> str:
    """Return the marker such as `Q1` that starts `sentence_line` and that the leaves lack, or an empty string."""
    match = _MARKER.match(sentence_line)
    if not match:
        return ""
    marker = match[0]
    leaf_text = "".join(form for _, morphemes in _iterate_leaves(tree) for form in morphemes.forms)
    if leaf_text.startswith(marker) and not sentence_line.startswith(marker, match.end()):
        return ""
    if digits := _LEADING_DIGITS.match(leaf_text):  # Q21980년 is Q2 and 1980년
        return marker[:2] + marker[2:].removesuffix(digits[0])
    return marker


def _iterate_leaves(tree: Node) -> Iterator[tuple[Node, Morphemes]]:
    """Yield each node that has text as a child, from left to right, with the morphemes of that text."""
    stack = [tree]
    while stack:
        node = stack.pop()
        stack += [child for child in reversed(node.children) if isinstance(child, Node)]
        if strings := [child for child in node.children if isinstance(child, str)]:
            yield node, parse_morphemes(" ".join(strings))


def may_belong_to_group(record_text: str) -> bool:
    """Return whether a record appears to have a marker or a placeholder."""
    return bool(_MARKER_IN_RECORD.search(record_text) or _PLACEHOLDER_MORPHEME.search(record_text))


def _read_marker(record_text: str) -> str:
    if _MARKER_IN_RECORD.search(record_text):
        with suppress(RecordError):  # conversion reports it
            sentence_line, tree = parse_record(record_text)
            return find_marker(sentence_line or "", tree) or parse_label(tree.label).marker
    return ""


def group_quotations(record_texts: Sequence[str]) -> list[QuotationGroup]:
    """Group each record that has placeholders with the adjacent records that have exactly the expected markers.

    The records before it take precedence over those after it. Every other record is a group by itself.
    """
    groups = [QuotationGroup(index, text, _read_marker(text), {}) for index, text in enumerate(record_texts)]
    for kind in _MATCHING_ORDER:
        remaining = groups[::-1]
        groups = []
        while remaining:
            group = remaining.pop()
            counts = [int(match[2]) for match in _PLACEHOLDER_MORPHEME.finditer(group.text) if match[1] == kind]
            markers = [f"{kind}{number}" for count in counts for number in range(1, count + 1)]
            if markers and kind not in group.quotations and not group.marker.startswith(kind):
                if [other.marker for other in groups[-len(markers) :]] == markers:
                    group.quotations[kind] = [groups.pop() for _ in markers][::-1]
                elif [other.marker for other in remaining[-len(markers) :]] == markers[::-1]:
                    group.quotations[kind] = [remaining.pop() for _ in markers]
            groups.append(group)
    return groups


def inline_quotations(sentence_line: str, tree: Node, quotations: dict[str, list[QuotationGroup]]) -> str:
    """Replace the placeholders in `tree` by the trees of `quotations`, and return the new sentence line.

    Raises:
        RecordError: A quoted record is malformed, or the sentence line and the tree have different placeholders.
    """
    remaining_groups = {kind: iter(groups) for kind, groups in quotations.items()}
    segments = []
    for leaf, morphemes in list(_iterate_leaves(tree)):
        children: list[Node | str] = []
        start = 0
        for index, (form, tag) in enumerate(zip(*morphemes, strict=True)):
            placeholder = _PLACEHOLDER_FORM.fullmatch(form) if tag == "Q" else None
            if not placeholder or placeholder[1] not in quotations:
                continue
            kind, count = placeholder.groups()
            sentences = [_parse_quoted_record(group) for group in islice(remaining_groups[kind], int(count))]
            match = re.search(f'{kind}="?{count}', sentence_line)
            if not match or len(sentences) < int(count):
                raise RecordError("unmatched-quotation", f"the placeholder {form} is not in the sentence line")
            segments += [sentence_line[: match.start()], " ".join(text for text, _ in sentences)]
            sentence_line = sentence_line[match.end() :]
            children += _build_leaves(morphemes, range(start, index), "L")
            children += [quoted_tree for _, quoted_tree in sentences]
            start = index + 1
        if children:
            leaf.children = children + _build_leaves(morphemes, range(start, len(morphemes.tags)), "R")
    if any(next(groups, None) for groups in remaining_groups.values()):
        raise RecordError("unmatched-quotation", "a placeholder is not a morpheme of the tree")
    return "".join([*segments, sentence_line])


def _parse_quoted_record(group: QuotationGroup) -> tuple[str, Node]:
    sentence_line, tree = parse_record(group.text)
    if sentence_line is None:
        raise RecordError("missing-sentence-line", "a quoted tree with no sentence line (`; ...`) before it")
    sentence_line = sentence_line.removeprefix(find_marker(sentence_line, tree)).strip()
    return inline_quotations(sentence_line, tree, group.quotations), tree


def _build_leaves(morphemes: Morphemes, indices: range, punctuation_label: str) -> list[Node]:
    """Return leaves for the morphemes around a placeholder, labeled as Sejong labels those around any quotation."""
    leaves = []
    for is_punctuation, group in groupby(indices, lambda index: morphemes.tags[index] in PUNCTUATION_TAGS):
        members = list(group)
        label = punctuation_label
        if not is_punctuation:
            label = "NP" if has_content_morpheme(morphemes.tags[index] for index in members) else "X"
        text = " + ".join(f"{morphemes.forms[index]}/{morphemes.tags[index]}" for index in members)
        leaves.append(Node(label, [text]))
    return leaves
