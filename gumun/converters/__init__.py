"""Conversion of phrase-structure trees to dependency trees, and of Sejong-style labels to Universal Dependencies."""
