"""The stack-pointer decoder."""
