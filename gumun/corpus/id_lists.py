"""The lists of sentence ids that define a published split."""

import re
from pathlib import Path

from gumun.errors import GumunError
from gumun.io.sources import read_text

# The words in a file's name that identify the train, dev and test lists.
_PARTITION_ALIASES = (
    ("train", "training"),
    ("dev", "development", "val", "valid", "validation"),
    ("test", "testing"),
)
_DEV = 1
_TEST = 2
_EVALUATION_ALIASES = ("eval", "evaluation")
_DOCUMENTATION_WORDS = {"readme", "license", "licence", "copying"}


def find_id_lists(directory: Path) -> dict[int, Path]:
    """Return the list for each partition index. `eval` is the test list, or the dev list if there is a `test` too.

    Raises:
        GumunError: There is no list, two lists name one partition, or a list names none.
    """
    words_by_path = {
        path: set(re.split(r"[^a-z]+", path.name.lower()))
        for path in sorted(directory.iterdir())
        if path.is_file() and path.suffix != ".conllu" and not path.name.startswith(".")
    }
    has_test_list = any(words.intersection(_PARTITION_ALIASES[_TEST]) for words in words_by_path.values())
    id_lists: dict[int, Path] = {}
    for path, words in words_by_path.items():
        partitions = [index for index, aliases in enumerate(_PARTITION_ALIASES) if words.intersection(aliases)]
        if not partitions and words.intersection(_EVALUATION_ALIASES):
            partitions = [_DEV if has_test_list else _TEST]
        is_list = ("txt" in words or "ids" in words) and words.isdisjoint(_DOCUMENTATION_WORDS)
        if is_list and not partitions:
            raise GumunError(f"{path}: this list would be unused; expected train, dev, valid, test or eval in its name")
        for partition in partitions:
            if id_lists.setdefault(partition, path) != path:
                partition_name = _PARTITION_ALIASES[partition][0]
                raise GumunError(
                    f"{directory}: {id_lists[partition].name} and {path.name} could both be the {partition_name} ids"
                )
    if not id_lists:
        raise GumunError(f"{directory}: expected train.txt, dev.txt and test.txt, with one sentence id on each line")
    return dict(sorted(id_lists.items()))


def read_id_lists(id_lists: dict[int, Path]) -> dict[str, int]:
    """Return the partition index of each listed id.

    Raises:
        GumunError: An id is in two lists.
    """
    partition_by_id: dict[str, int] = {}
    for partition, path in id_lists.items():
        for line_number, line in enumerate(read_text(path).split("\n"), 1):
            sentence_id = line.strip()
            if sentence_id and partition_by_id.setdefault(sentence_id, partition) != partition:
                raise GumunError(f"{path}:{line_number}: {sentence_id!r} is also listed for another partition")
    return partition_by_id
