"""Parsing of bracketed phrase-structure trees in Sejong or Penn style: nodes, labels and the morphemes of leaves.

The trees are not nltk's, because importing nltk also imports SciPy where that is installed, which takes seconds.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from gumun.errors import RecordError
from gumun.korean.jamo import normalize_jamo
from gumun.korean.tagsets import SEJONG_TAGS, UNKNOWN_TAG

MAX_TREE_DEPTH = 500
TREE_START = re.compile(r"\s*\(\s*[A-Z(]")
EMPTY_ELEMENT = re.compile(r"\*\w*\*(-\d+)?")  # in Penn style: *pro*, *T*-1

_TEXT_BRACKET = re.compile(r"[()](?=[^\s/]{0,40}/[A-Z])")  # inside a morpheme: (/SS, (주)/NNP
_ESCAPED_BRACKETS = {"(": "\x01", ")": "\x02"}
_ESCAPED_JOINER = "\x03"  # replaces " + ", so that a whole leaf is one token
_JOINER = re.compile(r" \+ (?:(?<=/[A-Z]{2} \+ )|(?<=/[A-Z]{3} \+ ))")  # only after a tag: a leaf can start with +
_TREE_TOKEN = re.compile(r"(\()\s*([^\s()]*)|(\)|[^\s()]+)")
_REGULAR_LEAF = re.compile(r"(?:[^\x01-\x20/+]++/[A-Z]{2,3}(?:\x03(?=.)|$))++")
_MORPHEME = re.compile(
    r"""(?:\+(?!/[A-Z])\s*)?
        (?: /[A-Z]+(?=\s|$)                                            # a tag without a form
          | (?P<form>\S{1,500}?) (?P<tags>(?:/[A-Z]+)+) "? (?=[\s+]|$)  # 책/NNG, //SP, Q="2/Q"
          | (?P<untagged>\S{1,500}) )""",
    re.VERBOSE,
)
_PENN_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


@dataclass(slots=True)
class Node:
    """A phrase. A string among `children` is the text of a leaf, escaped as `restore_leaf_text` expects."""

    label: str
    children: list[Node | str]


class Morphemes(NamedTuple):
    forms: tuple[str, ...]
    tags: tuple[str, ...]


class Label(NamedTuple):
    """`NP_SBJ` has a phrase tag and a function tag. The root of a quoted sentence adds a marker: `S;Q1`."""

    phrase: str
    function: str
    marker: str


def hide_text_brackets(text: str) -> str:
    """Escape the round brackets that are part of a morpheme, so that the remaining ones are all structural."""
    return _TEXT_BRACKET.sub(lambda match: _ESCAPED_BRACKETS[match[0]], text)


def restore_leaf_text(leaf: str) -> str:
    """Return a leaf of a `parse_record` tree with its brackets and joiners unescaped."""
    return normalize_jamo(leaf.replace("\x01", "(").replace("\x02", ")").replace(_ESCAPED_JOINER, " + "))


def parse_record(text: str) -> tuple[str | None, Node]:
    """Return the sentence line of a record, or None if it has none, and its tree.

    Raises:
        RecordError: The record has no tree, or its brackets do not form one.
    """
    sentence_line = None
    if text.lstrip().startswith(";"):
        first_line, _, text = text.lstrip().partition("\n")
        sentence_line = first_line[1:].strip()
        while text and not TREE_START.match(text):  # a long sentence line can be wrapped
            continuation, _, text = text.partition("\n")
            sentence_line = f"{sentence_line} {continuation.strip()}".strip()
    if not text.strip():
        raise RecordError("missing-tree", "a sentence line with no tree after it")
    return sentence_line, _parse_tree(_JOINER.sub(_ESCAPED_JOINER, hide_text_brackets(text)))


def _parse_tree(text: str) -> Node:
    opening_count = text.count("(")
    closing_count = text.count(")")
    if opening_count != closing_count:
        raise RecordError("unbalanced-brackets", f"unbalanced brackets: {opening_count} open and {closing_count} close")
    top_level: list[Node | str] = []
    children = top_level
    stack = []
    for opening_bracket, label, token in _TREE_TOKEN.findall(text):
        if opening_bracket:
            stack.append(children)
            if len(stack) >= MAX_TREE_DEPTH:
                raise RecordError("tree-depth", f"brackets nested {MAX_TREE_DEPTH} deep or more")
            node = Node(label, [])
            children.append(node)
            children = node.children
        elif token == ")" and stack:
            children = stack.pop()
        else:
            children.append(token)
    match top_level:
        case [Node("", [Node() as root])] | [Node() as root]:  # Penn style wraps a tree in unlabeled brackets
            return root
    raise RecordError("invalid-tree", "the brackets do not form one tree")


@lru_cache(maxsize=1024)
def parse_label(label: str) -> Label:
    """Parse a label such as `NP_SBJ`, `NP_NONE`, `S;Q1` or Penn-style `NP-SBJ-1`."""
    label, _, marker = label.partition(";")
    phrase, *functions = re.split("[-_=]", label.upper())
    function = next((tag for tag in functions if tag.isalpha() and tag != "NONE"), "")
    return Label(phrase or "X", function, marker)


@lru_cache(maxsize=1 << 16)
def parse_morphemes(leaf: str) -> Morphemes:
    """Parse the text of a leaf, such as `가/VV +ᄇ니다/EF`."""
    if _REGULAR_LEAF.fullmatch(leaf):
        fields = tuple(normalize_jamo(leaf).replace(_ESCAPED_JOINER, "/").split("/"))
        return Morphemes(fields[::2], fields[1::2])
    forms = []
    tags = []
    for form, tag_suffix, untagged in _MORPHEME.findall(restore_leaf_text(leaf)):
        tag = tag_suffix[1:]
        prefix, _, suffix = untagged.rpartition("/")
        if prefix and suffix.upper() in SEJONG_TAGS:  # 책/nng
            form = prefix
            tag = suffix.upper()
        elif "/" in tag:
            # The first Sejong tag applies (책/NNG/NNG), and whatever precedes it is text (km/H/SL).
            fields = tag.split("/")
            tag_index = next((index for index, field in enumerate(fields) if field in SEJONG_TAGS), len(fields) - 1)
            form = "/".join([form, *fields[:tag_index]])
            tag = fields[tag_index]
        if form or untagged:
            forms.append(form.replace('="', "=") if tag == "Q" else form or untagged)
            tags.append(tag or UNKNOWN_TAG)
    return Morphemes(tuple(forms), tuple(tags))


def join_preterminals(tree: Node) -> None:
    """Rewrite Penn-style `(NP-SBJ (NNG 책) (JKS 이))` in place as `(NP-SBJ 책/NNG + 이/JKS)`."""
    stack = [tree]
    while stack:
        node = stack.pop()
        children: list[Node | str] = []
        for is_preterminal, group in groupby(node.children, lambda child: _format_preterminal(child) is not None):
            if not is_preterminal:
                children += group
            elif leaf := " + ".join(filter(None, map(_format_preterminal, group))):
                children.append(leaf)
        node.children = children
        stack += [child for child in children if isinstance(child, Node)]


def _format_preterminal(node: Node | str) -> str | None:
    """Return `form/TAG` for a preterminal, "" for an empty element, and None for anything else."""
    match node:
        case Node(label, [str(form)]):
            if label == "-NONE-" or EMPTY_ELEMENT.fullmatch(form):
                return ""
            return f"{_PENN_BRACKETS.get(form, form)}/{parse_label(label).phrase}"
    return None
