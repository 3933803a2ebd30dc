"""Corpus search with a subset of Grew's request language."""
