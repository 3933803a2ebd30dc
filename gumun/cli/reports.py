"""Results that quote the input, printed so that no control character reaches a terminal."""

import json
import re
from collections.abc import Sequence

from gumun.cli.output import print_line, print_table
from gumun.visualization.escaping import escape_control_characters

_CONTROL_CHARACTER_IN_JSON = re.compile("[\x7f-\x9f]")  # `json` escapes only those below U+0020


def print_json(value: object) -> None:
    """Print `value` as one line of JSON."""
    text = json.dumps(value, ensure_ascii=False)
    print_line(_CONTROL_CHARACTER_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def print_escaped_table(rows: Sequence[Sequence[str]]) -> None:
    print_table([list(map(escape_control_characters, row)) for row in rows])
