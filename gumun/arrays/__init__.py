"""Ragged arrays, string arrays, a hash table and batching by length, on NumPy."""
