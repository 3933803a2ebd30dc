"""Conversion of words and characters to integer feature ids."""
