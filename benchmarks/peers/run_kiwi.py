"""Run Kiwi on every core, and discard its morphemes: `FILE`."""

import sys
from pathlib import Path

from kiwipiepy import Kiwi

with Path(sys.argv[1]).open(encoding="utf-8") as lines:
    for _ in Kiwi(num_workers=-1, load_multi_dict=False).tokenize(lines):
        pass
