"""The geometry of an SVG figure, in pixels. The templates turn it into markup."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

# A page scales a figure down to its width of 1,200 pixels. A tree that is wider than this would become
# illegible, so it is laid out with one word a row instead.
MAX_HORIZONTAL_WIDTH = 1350
MARGIN = 8
ROW_HEIGHT = 24  # of a layout with one word a row
LINE_HEIGHT = 18


class Text(NamedTuple):
    """A string centered on `x`, unless `css_class` has `start` or `end`. `y` is its baseline."""

    x: int
    y: int
    content: str
    css_class: str


class Path(NamedTuple):
    data: str
    css_class: str


@dataclass
class Figure:
    """`texts` are drawn over `paths`."""

    width: int = 0
    height: int = 0
    paths: list[Path] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


@lru_cache(maxsize=1 << 12)
def measure_word(text: str) -> int:
    """Return the approximate width of `text` in the class `word`. A Hangul syllable is two terminal cells wide."""
    return 8 * cell_len(text)


@lru_cache(maxsize=1 << 12)
def measure_label(text: str) -> int:
    """Return the approximate width of `text` in the class `label` or `tag`."""
    return 7 * cell_len(text)
