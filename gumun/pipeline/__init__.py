"""Components in sequence. This is the only package that knows every task."""
