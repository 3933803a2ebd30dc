"""Read each tree of a bracket file with `nltk.Tree.fromstring`, and discard it: `FILE`."""

import re
import sys
from pathlib import Path

# nltk imports these if they are installed, which takes seconds, and does not need them here.
sys.modules["scipy"] = None
sys.modules["sklearn"] = None

from nltk import Tree  # noqa: E402

BRACKET_MORPHEME = re.compile(r"[()](?=[^\s/]*/[A-Z])")  # nltk cannot read one

for record in f"\n{Path(sys.argv[1]).read_text('utf-8')}".split("\n; ")[1:]:
    Tree.fromstring(BRACKET_MORPHEME.sub("-", record.partition("\n")[2]))
