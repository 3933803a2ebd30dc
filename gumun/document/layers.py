"""The kinds of annotation that a format can hold and a component can require or provide."""

from enum import StrEnum


class Layer(StrEnum):
    TEXT = "text"
    TOKENS = "tokens"  # sentences and their FORM column
    MORPHOLOGY = "morphology"
    TREES = "trees"
    ENTITIES = "entities"
    FRAMES = "frames"
