"""Spans in which no sentence ends: short closed quotations and brackets, and URLs, which are also single tokens."""

import re

import numpy as np

from gumun.arrays.segments import concatenate_ranges
from gumun.arrays.types import BoolArray, IntArray
from gumun.korean.character_classes import DIGIT, SPACE, SYMBOL, TABLE_SIZE
from gumun.korean.scanned_text import ScannedText, decode_code_points

MAX_QUOTATION_LENGTH = 200
MAX_BRACKET_LENGTH = 100
_DOUBLE_QUOTES = '""“”'
_PAIRS = (
    _DOUBLE_QUOTES,
    "''‘’",
    "「」",
    "『』",
    "()",
    "[]",
    "《》",
    "〈〉",
    "【】",
)  # opening and closing marks alternate
_QUOTATION_KIND_COUNT = 4
_MAX_NESTING_DEPTH = 3
_URL_CHARACTER = r"""[^\s()\[\]{}<>"'“”‘’「」『』《》〈〉【】…]"""
_URL_PATH = rf"(?:{_URL_CHARACTER}|\({_URL_CHARACTER}{{1,60}}\))*"
# The scheme and the host's first labels need no protection, because they have no punctuation that is split off.
_URL_END = re.compile(rf"://{_URL_PATH}|\.(?:com|net|org|kr|io)(?![A-Za-z])(?:/{_URL_PATH})?")


def _build_mark_tables() -> tuple[np.ndarray, BoolArray, BoolArray]:
    kinds = np.zeros(TABLE_SIZE, np.uint8)
    can_open = np.zeros(TABLE_SIZE, bool)
    can_close = np.zeros(TABLE_SIZE, bool)
    for kind, marks in enumerate(_PAIRS, 1):
        code_points = list(map(ord, marks))
        kinds[code_points] = kind
        can_open[code_points[::2]] = True
        can_close[code_points[1::2]] = True
    return kinds, can_open, can_close


_KINDS, _CAN_OPEN, _CAN_CLOSE = _build_mark_tables()


def find_url_interiors(text: ScannedText) -> BoolArray:
    """Return which characters of the normalized text continue a URL or a domain name."""
    mask = np.zeros(len(text.code_points), bool)
    for match in _URL_END.finditer(decode_code_points(text.code_points)):
        start = match.start() + (text.classes[match.start() - 1] == SPACE)
        end = match.start() + len(match[0].rstrip(".,?!:;~"))
        mask[start:end] = True
    return mask


def find_enclosed_characters(text: ScannedText, block_starts: IntArray) -> BoolArray:
    """Return which characters follow an opening mark, up to its closing mark. An unmatched mark has no effect.

    `block_starts` has the offsets in the normalized text that no pair spans.
    """
    offsets = np.flatnonzero(text.classes == SYMBOL)
    offsets = offsets[_KINDS.take(text.code_points[offsets]) > 0]
    offsets = offsets[np.argsort(_KINDS.take(text.code_points[offsets]), kind="stable")]
    kinds = _KINDS.take(text.code_points[offsets])
    is_opening, is_closing = _classify_marks(text, offsets)
    block_indices = np.searchsorted(block_starts, offsets, side="right")
    max_lengths = np.where(kinds <= _QUOTATION_KIND_COUNT, MAX_QUOTATION_LENGTH, MAX_BRACKET_LENGTH)

    mask = np.zeros(len(text.code_points), bool)
    unmatched = np.flatnonzero(is_opening | is_closing)
    for _ in range(_MAX_NESTING_DEPTH):
        firsts = unmatched[:-1]
        seconds = unmatched[1:]
        lengths = offsets[seconds] - offsets[firsts]
        is_pair = is_opening[firsts] & is_closing[seconds] & (lengths <= max_lengths[firsts])
        is_pair &= (kinds[firsts] == kinds[seconds]) & (block_indices[firsts] == block_indices[seconds])
        pair_indices = np.flatnonzero(is_pair)
        if not len(pair_indices):
            break
        mask[concatenate_ranges(offsets[firsts[pair_indices]] + 1, lengths[pair_indices])] = True
        unmatched = np.delete(unmatched, np.append(pair_indices, pair_indices + 1))
        # Quotation marks of one kind do not nest, so a second match would pair two stray marks.
        unmatched = unmatched[kinds[unmatched] > _QUOTATION_KIND_COUNT]
    return mask


def _classify_marks(text: ScannedText, offsets: IntArray) -> tuple[BoolArray, BoolArray]:
    """Return which marks open a pair, and which close one. An apostrophe or part of an emoticon does neither."""
    marks = text.code_points[offsets]
    previous = text.code_points[offsets - 1]
    previous_classes = text.classes[offsets - 1]
    next_classes = text.classes[offsets + 1]
    can_open = _CAN_OPEN.take(marks)
    can_close = _CAN_CLOSE.take(marks)
    is_straight = can_open & can_close
    follows_opening = _CAN_OPEN.take(previous, mode="clip") & ~_CAN_CLOSE.take(previous, mode="clip")
    starts_word = (previous_classes == SPACE) | follows_opening
    is_opening = can_open & (~is_straight | (starts_word & (next_classes != SPACE)))
    is_closing = can_close & ~(is_straight & starts_word)

    is_parenthesis = (marks == ord("(")) | (marks == ord(")"))
    has_eyes = (previous == ord(":")) | ((previous == ord("-")) & (text.code_points[offsets - 2] == ord(":")))
    is_emoticon = is_parenthesis & has_eyes
    is_apostrophe = ((marks == ord("'")) | (marks == ord("’"))) & (previous_classes > DIGIT) & (next_classes > DIGIT)
    is_paired = ~(is_emoticon | is_apostrophe)
    return is_opening & is_paired, is_closing & is_paired
