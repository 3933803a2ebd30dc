"""The user's options for a pipeline. This module imports nothing heavy, so the command line can use it."""

from dataclasses import dataclass
from pathlib import Path

from gumun.document.layers import Layer
from gumun.errors import UsageError, check_choice

DEVICES = ("auto", "cpu", "cuda")
MORPHOLOGY_SOURCES = ("auto", "given", "model", "kiwi")


@dataclass(frozen=True)
class PipelineConfig:
    """Everything that determines a pipeline's output. It is sent to worker processes.

    A model is a bundled model's name, a model directory or a Hugging Face repository id. None is the default model.

    Attributes:
        layers: The layers to produce: any of TREES, ENTITIES and FRAMES, and TOKENS if no other needs them.
        model: The parser.
        entity_model: The entity tagger.
        role_model: The semantic role labeller, which has no default.
        device: One of `DEVICES`.
        morphology: The parser's source of LEMMA and XPOS: one of `MORPHOLOGY_SOURCES`.
        user_dictionary: The path of a file of additional words for Kiwi.
        treebank: The name of the treebank whose conventions the parser follows. None is the model's first.
        confidence: Whether the parser writes its probabilities into MISC.
        beam: The beam size of a stack-pointer parser.
        offsets: Whether each word's range in its text is written into MISC.
        restore_spaces: Whether plain text is analyzed with the spaces that it omits.
    """

    layers: frozenset[Layer] = frozenset({Layer.TREES})
    model: str | None = None
    entity_model: str | None = None
    role_model: str | None = None
    device: str = "auto"
    morphology: str = "auto"
    user_dictionary: str | None = None
    treebank: str | None = None
    confidence: bool = False
    beam: int = 1
    offsets: bool = False
    restore_spaces: bool = False

    def __post_init__(self) -> None:
        check_choice("device", self.device, DEVICES)
        check_choice("morphology", self.morphology, MORPHOLOGY_SOURCES)
        if self.beam < 1:
            raise UsageError(f"`beam` must be at least 1, got {self.beam}")

    def list_files(self) -> dict[str, list[Path]]:
        """Return the files that the output depends on, by the name of the field that refers to them."""
        from gumun.model_store.directory import list_model_files
        from gumun.pipeline.registry import select_components

        files = {entry.model_field: list_model_files(entry.find_model(self)) for entry in select_components(self)}
        files["user_dictionary"] = [Path(self.user_dictionary)] if self.user_dictionary else []
        return files
