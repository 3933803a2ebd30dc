"""Pretraining on text alone: word vectors and a language model."""
