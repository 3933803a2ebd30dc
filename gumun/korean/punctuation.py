"""The punctuation that is a separate token in the Korean UD treebanks."""

import numpy as np

from gumun.arrays.types import BoolArray, IntArray
from gumun.korean.character_classes import COMBINING, DIGIT, SPACE, TERMINATORS, UPPER, build_character_mask
from gumun.korean.scanned_text import ScannedText

_UNITS = "%ℓ\u3380-\u33df"  # the range has ㎏, ㎞ and ㎡
_IS_PUNCTUATION = build_character_mask(f"""-{TERMINATORS},:;"'`()[]{{}}<>“”‘’「」『』《》〈〉【】·ㆍ•~/{_UNITS}""")
_IS_CONNECTOR = build_character_mask("-.,:/")  # 3.5, 1,000, 12:30, shop24.com
_IS_CONNECTABLE = build_character_mask("0-9A-Za-z_@")
_IS_REPEATABLE = build_character_mask(".…`'")  # ... and the quotation marks `` and ''


def find_punctuation_boundaries(text: ScannedText, is_in_url: BoolArray) -> IntArray:
    """Return the offsets in the normalized text at which a token starts inside a word, with duplicates."""
    code_points = text.code_points
    classes = text.classes
    offsets = np.flatnonzero(_IS_PUNCTUATION.take(code_points, mode="clip"))
    marks = code_points[offsets]
    is_inside_token = _IS_CONNECTOR.take(marks)
    for neighbor_offsets in (offsets - 1, offsets + 1):
        is_inside_token &= _IS_CONNECTABLE.take(code_points[neighbor_offsets], mode="clip")
    is_range = (marks == ord("~")) & (classes[offsets - 1] == DIGIT) & (classes[offsets + 1] == DIGIT)  # 7~12
    ends_initials = (marks == ord(".")) & (classes[offsets - 1] == UPPER) & (code_points[offsets - 2] == ord("."))
    ends_initials &= classes.take(offsets - 3, mode="clip") == UPPER  # B.C.
    offsets = offsets[~(is_inside_token | is_range | ends_initials | is_in_url[offsets])]

    boundaries = np.append(offsets, offsets + 1)
    following = code_points[boundaries]
    is_repeated = (code_points[boundaries - 1] == following) & _IS_REPEATABLE.take(following, mode="clip")
    is_at_space = (classes[boundaries - 1] == SPACE) | (classes[boundaries] == SPACE)
    inner_boundaries: IntArray = boundaries[~(is_repeated | is_at_space | (classes[boundaries] == COMBINING))]
    return inner_boundaries
