"""The table of formats. It imports a format's module only on use, so the command line can list formats cheaply."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from gumun.document.layers import Layer

if TYPE_CHECKING:
    from gumun.formats.base import Format


class FormatEntry(NamedTuple):
    """A format's module in this package, and its capabilities.

    Attributes:
        module: It exports the `Format` as `FORMAT`, or in the tuple `FORMATS`.
        layers: The layers that the format can be read for.
        output_layers: The layers that it can be written for.
        default_output: The output format for this input, if it overrides `DEFAULT_OUTPUT_FORMATS`.
    """

    module: str
    layers: Collection[Layer]
    output_layers: Collection[Layer] = ()
    default_output: str | None = None


_TREES = (Layer.TREES,)
_ENTITIES = (Layer.ENTITIES,)
_FRAMES = (Layer.FRAMES,)
_TREES_AND_ENTITIES = (Layer.TREES, Layer.ENTITIES)
_ALL_LAYERS = (Layer.TREES, Layer.ENTITIES, Layer.FRAMES)
PLAIN_TEXT = "text"
DOCUMENTS = "documents"
MODU_TEXT = "modu-text"
PARQUET = "parquet"
PARQUET_MAGIC = b"PAR1"
PLAIN_TEXT_FORMATS = (PLAIN_TEXT, "lines")
#: The formats in which each row is a document, with fields of its own.
TABLE_FORMATS = ("csv", "tsv", DOCUMENTS, PARQUET, MODU_TEXT)
LINE_BREAK_MODES = ("auto", "split", "join")

# If two signatures have the same score, the earlier entry is chosen.
FORMAT_ENTRIES = {
    "conllup": FormatEntry("conllup", (Layer.TREES, Layer.FRAMES), _FRAMES),
    "conll09": FormatEntry("conll09", (Layer.TREES, Layer.FRAMES), _FRAMES, "conll09"),
    "sejong": FormatEntry("brackets", _TREES),
    "conllx": FormatEntry("conllx", _TREES, _TREES, "conllu"),
    "conllu": FormatEntry("conllu", _TREES_AND_ENTITIES, _TREES_AND_ENTITIES, "conllu"),
    "klue": FormatEntry("klue", _TREES, _TREES, "conllu"),
    "modu": FormatEntry("modu", _ALL_LAYERS, _TREES),
    "etri": FormatEntry("etri", _ALL_LAYERS),
    "jsonl": FormatEntry("jsonl", _ALL_LAYERS, _ALL_LAYERS, "jsonl"),
    "arc-standard": FormatEntry("transitions", _TREES, _TREES),
    "arc-eager": FormatEntry("transitions", _TREES, _TREES),
    "bio": FormatEntry("bio", _ENTITIES, _ENTITIES, "bio"),
    "klue-ner": FormatEntry("bio", _ENTITIES, _ENTITIES, "bio"),
    "inline": FormatEntry("inline", _ENTITIES, _ENTITIES),
    PLAIN_TEXT: FormatEntry("text", (Layer.TEXT,), _TREES),
    "lines": FormatEntry("text", (Layer.TEXT,)),
    "csv": FormatEntry("delimited", (Layer.TEXT,), (), DOCUMENTS),
    "tsv": FormatEntry("delimited", (Layer.TEXT,), (), DOCUMENTS),
    MODU_TEXT: FormatEntry("modu", (Layer.TEXT,), (), DOCUMENTS),
    DOCUMENTS: FormatEntry("documents", _ALL_LAYERS, _ALL_LAYERS, DOCUMENTS),
    PARQUET: FormatEntry("parquet", _ALL_LAYERS, _ALL_LAYERS, DOCUMENTS),
}
DEFAULT_OUTPUT_FORMATS = {Layer.TREES: "conllu", Layer.ENTITIES: "jsonl", Layer.FRAMES: "conllup"}


def list_input_formats(layer: Layer, accepts_text: bool = False) -> list[str]:
    """Return the formats that have `layer`, or sentences to which it can be added."""
    input_layers = {layer, Layer.TREES, Layer.TEXT} if accepts_text else {layer, Layer.TREES}
    return [name for name, entry in FORMAT_ENTRIES.items() if not input_layers.isdisjoint(entry.layers)]


def list_output_formats(layer: Layer) -> list[str]:
    """Return the formats in which `layer` can be written."""
    return [name for name, entry in FORMAT_ENTRIES.items() if layer in entry.output_layers]


@cache
def load_format(name: str) -> Format:
    """Import and return the format called `name`."""
    module = import_module(f"{__package__}.{FORMAT_ENTRIES[name].module}")
    formats: tuple[Format, ...] = module.FORMATS if hasattr(module, "FORMATS") else (module.FORMAT,)
    return next(format for format in formats if format.name == name)
