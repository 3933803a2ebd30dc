"""Korean syntax: convert treebanks, train parsers, parse and score."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gumun.document.sentence import Morpheme, Sentence, Word
from gumun.errors import GumunError, Reject

if TYPE_CHECKING:
    from gumun import ner, srl
    from gumun.api import Parser, convert, evaluate, find_matches, load, read, search, split, train, write
    from gumun.api_documents import Pipeline, load_pipeline
    from gumun.document.document import Document
    from gumun.document.entities import Entity

__version__ = "0.4.0"
__all__ = [
    "Document",
    "Entity",
    "GumunError",
    "Morpheme",
    "Parser",
    "Pipeline",
    "Reject",
    "Sentence",
    "Word",
    "convert",
    "evaluate",
    "find_matches",
    "load",
    "load_pipeline",
    "ner",
    "read",
    "search",
    "split",
    "srl",
    "train",
    "write",
]
# The module of each name that is not in `gumun.api`.
_MODULES = {
    "Document": "document.document",
    "Entity": "document.entities",
    "Pipeline": "api_documents",
    "load_pipeline": "api_documents",
}


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'gumun' has no attribute {name!r}")
    if name in ("ner", "srl"):
        return import_module(f"gumun.{name}")
    return getattr(import_module(f"gumun.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
