"""Dependency parsers: networks, tree decoding and batch parsing."""
