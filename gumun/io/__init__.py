"""Input sources, decoding, chunking, atomic output and concurrency. This package knows no corpus format."""
