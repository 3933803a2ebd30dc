"""Listing the input files in a directory tree."""

import logging
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

logger = logging.getLogger(__name__)

# Files that operating systems, office programs, editors and patch tools leave behind.
_JUNK_NAME = re.compile(
    r"~\$.*|#.*#|.*~|.*\.(?:bak|orig|rej|swp|swo)|.*:Zone\.Identifier|desktop\.ini|(?:eh)?thumbs\.db|__MACOSX|Icon\r",
    re.IGNORECASE,
)
_MAX_LOGGED_NAMES = 3


def list_input_files(root_directory: Path, excluded_paths: Collection[Path] = ()) -> list[Path]:
    """Return the files and broken symbolic links under `root_directory`, in order of name.

    Symbolic links are followed, and each directory is listed once. Hidden files are skipped, and junk and backup
    files are skipped with a warning.

    Args:
        root_directory: The directory to list.
        excluded_paths: Resolved paths of files and subdirectories to skip.
    """
    resolved_root = root_directory.resolve()
    enclosing_directories = {resolved_root, *resolved_root.parents}
    excluded_paths = set(excluded_paths) - enclosing_directories
    excluded_names = {path.name for path in excluded_paths}
    visited_directories = set(enclosing_directories)
    junk_paths = []

    def list_directory(directory: Path) -> Iterator[Path]:
        resolved_directory = directory.resolve()
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            if entry.name.startswith("."):
                continue
            path = directory / entry.name
            if _JUNK_NAME.fullmatch(entry.name):
                junk_paths.append(path.relative_to(root_directory))
            elif entry.is_symlink() and not path.exists():
                yield path
            elif is_excluded(entry, resolved_directory):
                continue
            elif entry.is_file():
                yield path
            elif entry.is_dir() and is_first_visit(path):
                yield from list_directory(path)

    def is_excluded(entry: os.DirEntry[str], resolved_directory: Path) -> bool:
        if entry.is_symlink():
            target = Path(entry.path).resolve()
            return not excluded_paths.isdisjoint([target, *target.parents])
        return entry.name in excluded_names and resolved_directory / entry.name in excluded_paths

    def is_first_visit(directory: Path) -> bool:
        target = directory.resolve()
        is_alias = directory.is_symlink() and target.is_relative_to(resolved_root)
        if is_alias or target in visited_directories:
            logger.warning("%s: skipped a symbolic link to a directory that is already an input", directory)
            return False
        visited_directories.add(target)
        return True

    paths = list(list_directory(root_directory))
    if junk_paths:
        names = ", ".join(map(str, junk_paths[:_MAX_LOGGED_NAMES]))
        ellipsis = ", ..." if len(junk_paths) > _MAX_LOGGED_NAMES else ""
        logger.warning("%s: skipped %d junk or backup file(s): %s%s", root_directory, len(junk_paths), names, ellipsis)
    return paths
