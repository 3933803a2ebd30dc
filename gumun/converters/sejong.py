"""Conversion of a phrase-structure record to a dependency tree, following Choi and Lee (2018)."""

import re
import unicodedata
from dataclasses import dataclass, field
from itertools import accumulate, groupby

import numpy as np

from gumun.converters.eojeol_alignment import assign_eojeols, assign_surface_forms
from gumun.converters.head_rules import attach_leaves
from gumun.converters.leaf_tokens import Token, merge_tokens
from gumun.converters.phrase_structure import Morphemes, join_preterminals, parse_label, parse_record
from gumun.converters.predicate_chains import ChainRules, attach_chains
from gumun.converters.quotations import QuotationGroup, find_marker, inline_quotations
from gumun.converters.ud_relations import assign_relations, is_nominal_predicate
from gumun.converters.ud_tagging import build_ud_word
from gumun.converters.ud_tokenization import split_punctuation
from gumun.document.sentence import EMPTY, NO_SPACE, Sentence, Word
from gumun.document.trees import TreeBatch
from gumun.errors import RecordError, check_choice
from gumun.korean.tagsets import PUNCTUATION_TAGS, derive_upos, split_morphemes

_TAGGED_MORPHEME = re.compile(r"\S/[A-Za-z]{2}|\S/[QU]")
_SEJONG_LABEL = re.compile(r"[A-Z]+(?:_[A-Z]+)?")


@dataclass(frozen=True)
class ConversionOptions:
    """How phrase-structure trees and Sejong-style labels are converted.

    Attributes:
        heads: `rigid`, `non-rigid` or `rightmost`.
        tokens: `eojeol` or `leaf`.
        labels: `sejong` or `ud`. `ud` overrides `heads` and `tokens`.
        rules: The rules that identify predicate chains.
        quotations: `separate` or `inline`: whether the records of quoted sentences replace their placeholders.
    """

    heads: str = "rigid"
    tokens: str = "eojeol"
    labels: str = "sejong"
    rules: ChainRules = field(default_factory=ChainRules)
    quotations: str = "separate"

    def __post_init__(self) -> None:
        check_choice("heads", self.heads, ("rigid", "non-rigid", "rightmost"))
        check_choice("tokens", self.tokens, ("eojeol", "leaf"))
        check_choice("labels", self.labels, ("sejong", "ud"))
        check_choice("quotations", self.quotations, ("separate", "inline"))


def convert_record(
    record_text: str,
    sentence_id: str,
    options: ConversionOptions,
    quotations: dict[str, list[QuotationGroup]] | None = None,
) -> Sentence:
    """Convert one record, which is a sentence line and its tree, or a Penn-style tree alone.

    `quotations` are the records that replace its placeholders, from `group_quotations`.

    Raises:
        RecordError: The record is malformed, or its sentence line and its tree do not match.
    """
    text, tree = parse_record(record_text)
    tree_start = 0 if text is None else record_text.index("\n")
    if not _TAGGED_MORPHEME.search(record_text, tree_start):
        join_preterminals(tree)
    elif text is None:
        raise RecordError("missing-sentence-line", "a tree with no sentence line (`; ...`) before it")
    text_marker = find_marker(text or "", tree)
    if text:
        text = text.removeprefix(text_marker)
    if quotations:
        text = inline_quotations(text or "", tree, quotations)
    is_ud = options.labels == "ud"
    prefers_content_heads = is_ud or options.heads == "non-rigid"
    tokens = attach_leaves(tree, prefers_content_heads)

    comments = [f"# sent_id = {sentence_id}"]
    if text is None:
        text = " ".join("".join(token.morphemes.forms) for token in tokens)
        comments.append("# text_from = morphemes")
    if marker := text_marker or parse_label(tree.label).marker:
        comments.append(f"# quotation = {marker}")
    eojeols = text.split()
    comments.append(f"# text = {' '.join(eojeols)}")

    tokens = assign_eojeols(tokens, eojeols)
    if is_ud:
        return _build_ud_sentence(tokens, eojeols, comments, options.rules)
    if options.heads != "rightmost":
        attach_chains(tokens, options.rules.find_chains(tokens), main_is_head=prefers_content_heads)
    if options.tokens == "eojeol":
        return Sentence(_build_words(_merge_into_eojeols(tokens, eojeols)), comments)
    return Sentence(_build_words(_assign_leaf_forms(tokens, eojeols)), comments)


def convert_to_ud(sentence: Sentence, rules: ChainRules) -> Sentence:
    """Convert a dependency tree with Sejong-style labels, such as KLUE's or Modu's, to UD. Return any other unchanged.

    Raises:
        RecordError: The heads do not form a tree, or a word has no XPOS.
    """
    words = sentence.words
    if not any(_SEJONG_LABEL.fullmatch(word.deprel) and word.deprel != "ROOT" for word in words):
        return sentence
    heads = [-1 if word.head is None or word.head > len(words) else word.head for word in words]
    if tree_errors := TreeBatch(np.array(heads), np.array([len(words)])).find_tree_errors():
        raise RecordError(*tree_errors[0])
    tokens = []
    eojeols = [""]
    for word, head in zip(words, heads, strict=True):
        phrase, function, _ = parse_label(word.deprel)
        tokens.append(Token(_get_morphemes(word), phrase, function, function, head - 1, len(eojeols) - 1))
        eojeols[-1] += word.form
        if NO_SPACE not in word.misc:
            eojeols.append("")
    return _build_ud_sentence(tokens, eojeols, sentence.comments, rules)


def _get_morphemes(word: Word) -> Morphemes:
    if word.xpos == EMPTY:
        raise RecordError("missing-xpos", "UD relations need morphemes, and a word has no XPOS")
    forms, tags = split_morphemes(word.form, word.full_lemma, word.xpos)
    if len(forms) == len(tags):
        return Morphemes(tuple(forms), tuple(tags))
    # LEMMA does not match XPOS, so the position of any punctuation is unknown.
    return Morphemes((word.form,), (next((tag for tag in tags if tag not in PUNCTUATION_TAGS), tags[0]),))


def _build_ud_sentence(tokens: list[Token], eojeols: list[str], comments: list[str], rules: ChainRules) -> Sentence:
    attach_chains(tokens, rules.find_chains(tokens, is_nominal_predicate), main_is_head=True)
    tokens = _assign_leaf_forms(split_punctuation(tokens), eojeols)
    upos_tags, relations = assign_relations(tokens)
    morphemes = [token.morphemes for token in tokens]
    words = list(map(build_ud_word, _build_words(tokens), morphemes, upos_tags, relations))
    return Sentence(words, [unicodedata.normalize("NFC", comment) for comment in comments])


def _merge_into_eojeols(tokens: list[Token], eojeols: list[str]) -> list[Token]:
    if len(tokens) > len(eojeols):
        tokens = merge_tokens(tokens, [token.eojeol for token in tokens])
    for token, eojeol in zip(tokens, eojeols, strict=True):
        token.form = eojeol
    return tokens


def _assign_leaf_forms(tokens: list[Token], eojeols: list[str]) -> list[Token]:
    """Set each token's `form`. A token that gets no characters is merged with a neighbor in its eojeol."""
    starts_group = []
    for eojeol, group in groupby(tokens, lambda token: token.eojeol):
        members = list(group)
        assign_surface_forms(eojeols[eojeol], members)
        first_nonempty = next(index for index, token in enumerate(members) if token.form)
        starts_group.append(True)
        starts_group += [index > first_nonempty and bool(members[index].form) for index in range(1, len(members))]
    if all(starts_group):
        return tokens
    return merge_tokens(tokens, [group_count - 1 for group_count in accumulate(starts_group)])


def _build_words(tokens: list[Token]) -> list[Word]:
    words = []
    next_eojeols = [token.eojeol for token in tokens[1:]] + [-1]
    for token, next_eojeol in zip(tokens, next_eojeols, strict=True):
        lemma = "+".join(token.morphemes.forms)
        xpos = "+".join(token.morphemes.tags)
        deprel = f"{token.phrase}_{token.function}" if token.function else token.phrase
        misc = NO_SPACE if token.eojeol == next_eojeol else EMPTY
        words.append(Word(token.form, lemma, derive_upos(xpos), xpos, EMPTY, token.head + 1, deprel, EMPTY, misc))
    return words
