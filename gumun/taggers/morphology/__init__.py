"""Morphological analysis from characters: morphemes, XPOS, UPOS and FEATS."""
