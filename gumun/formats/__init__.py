"""Corpus formats: one module for each, and one registry, detector, reader and writer."""
