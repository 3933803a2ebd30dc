"""Run MeCab-ko on each line, and write its morphemes: `FILE`."""

import sys
from pathlib import Path

from mecab_ko import Tagger

with Path(sys.argv[1]).open(encoding="utf-8") as lines:
    sys.stdout.writelines(map(Tagger().parse, lines))
