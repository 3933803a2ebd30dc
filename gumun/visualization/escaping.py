"""Escaping of input text before it is displayed."""

import re

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def escape_control_characters(text: str) -> str:
    """Replace with U+FFFD each character that a terminal interprets or XML forbids, including line breaks."""
    return _CONTROL_CHARACTER.sub("\ufffd", text)
