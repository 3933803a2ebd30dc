"""The names of a training run's treebanks, which are checked before any slow work."""

import re
from collections.abc import Collection

from gumun.errors import UsageError
from gumun.parsers.config import DEFAULT_TREEBANK

TREEBANK_NAME = re.compile(r"[\w-]+")


def get_default_dev_name(treebank_names: Collection[str]) -> str:
    """Return the name of the treebank that a dev set without a name belongs to."""
    return next(iter(treebank_names)) if len(treebank_names) == 1 else DEFAULT_TREEBANK


def check_treebank_names(
    treebank_names: Collection[str], dev_names: Collection[str], repeated_names: Collection[str]
) -> None:
    """Raise `UsageError` if a treebank's name is invalid, or a dev set or `training.repeats` names no treebank."""
    if not treebank_names or not all(map(TREEBANK_NAME.fullmatch, treebank_names)):
        raise UsageError("pass at least one treebank, with only letters, digits, _ and - in its name")
    # A name that cannot be a treebank's is a file's, which is checked when the files have been read.
    repeated_names = list(filter(TREEBANK_NAME.fullmatch, repeated_names))
    for parameter, names in (("`dev`", dev_names), ("training.repeats", repeated_names)):
        if unknown_names := [name for name in names if name not in treebank_names]:
            raise UsageError(
                f"{parameter} names no treebank to train on: expected {' or '.join(treebank_names)}, "
                f"got {unknown_names[0]}"
            )
