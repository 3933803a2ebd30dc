"""The part of `config.json` that describes one treebank's morphology."""

from typing import Annotated

from msgspec import Meta, Struct

#: This many labels, the most frequent ones, have a logit in the first output layer. They cover 99% of characters.
FREQUENT_LABEL_COUNT = 127


class MorphologyConfig(Struct, frozen=True):
    """The output classes of a `MorphologyNetwork`.

    Attributes:
        labels: The character labels, as `taggers.morphology.labels` defines them, most frequent first.
        predicts_upos: Whether UPOS is predicted. Otherwise it is derived from XPOS by rule.
        feats: The values of the FEATS column, each a whole cell.
        stem_lemma_upos: The UPOS values for which LEMMA is only the first morpheme, with the rest in `OrigLemma`.
    """

    labels: Annotated[list[str], Meta(min_length=1)]
    upos: Annotated[list[str], Meta(min_length=1)]
    predicts_upos: bool
    feats: Annotated[list[str], Meta(min_length=1)]
    stem_lemma_upos: list[str]


def get_morphology_graph_name(treebank_index: int) -> str:
    return f"morphology-{treebank_index + 1}.onnx" if treebank_index else "morphology.onnx"


def get_character_embedding_name(treebank_index: int) -> str:
    return f"morphology.{treebank_index}.embedding.weight"
