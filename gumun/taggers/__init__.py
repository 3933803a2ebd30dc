"""Sequence taggers: morphology, named entities and semantic roles."""
