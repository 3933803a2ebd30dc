"""A directory that mirrors a job's inputs, with a journal of the files that gumun has written there."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from gumun.errors import GumunError, Reject, UsageError
from gumun.io.atomic import lock_path, open_output
from gumun.io.sources import Source, hash_file, strip_compression_suffix

STATE_DIRECTORY = ".gumun"


class CompletionRecord(NamedTuple):
    """One output file. Both names are relative to the output directory.

    Attributes:
        key: A digest of everything that determines the output.
        job_kind: `JobSpec.kind`.
    """

    output_name: str
    input_name: str
    input_digest: str
    input_format: str | None
    job_kind: str
    key: str
    output_digest: str = ""
    sentence_count: int = 0
    rejects: tuple[Reject, ...] = ()


class OutputDirectory:
    """The journal has one `CompletionRecord` on each line.

    A record is appended before its file is renamed into place, so an interruption never leaves an unrecorded output.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._journal_path = path / STATE_DIRECTORY / "outputs.jsonl"
        self._journal: IO[bytes] | None = None
        self._previous_records: dict[str, list[CompletionRecord]] = {}
        self._previous_records_by_key: dict[str, CompletionRecord] = {}
        self._current_records: dict[str, list[CompletionRecord]] = {}
        self._relative_directories: dict[str, str] = {}
        for line in self._journal_path.read_bytes().splitlines() if self._journal_path.exists() else ():
            with suppress(ValueError, TypeError):  # an interruption can truncate a line
                record = CompletionRecord(*json.loads(line))
                record = record._replace(rejects=tuple(map(Reject._make, record.rejects)))
                self._previous_records.setdefault(record.output_name, []).append(record)
                self._previous_records_by_key[record.key] = record

    def get_input_name(self, source: Source) -> str:
        """Return the path of `source` relative to this directory, which is unchanged if both are moved together."""
        directory, name = os.path.split(source.path)
        if directory not in self._relative_directories:
            self._relative_directories[directory] = os.path.relpath(Path(directory).resolve(), self.path.resolve())
        return f"{self._relative_directories[directory]}/{name}"

    def find_record(self, key: str) -> CompletionRecord | None:
        """Return the record for `key`, if its output is still as it was written."""
        record = self._previous_records_by_key.get(key)
        with suppress(OSError):
            if record and hash_file(self.path / record.output_name) == record.output_digest:
                return record
        return None

    def check_replaceable(self, record: CompletionRecord) -> None:
        """Raise `GumunError` unless the existing output of `record` is an unedited output of the same job."""
        path = self.path / record.output_name
        digest = hash_file(path)
        previous_records = self._previous_records.get(record.output_name, [])
        matching_records = [previous for previous in previous_records if previous.output_digest == digest]
        for previous in matching_records:
            has_same_input = previous.input_name == record.input_name or previous.input_digest == record.input_digest
            if has_same_input and previous.job_kind == record.job_kind:
                return
        if matching_records:
            problem = "it is the output of another input or command"
        elif previous_records:
            problem = "it was edited after gumun wrote it"
        else:
            problem = "gumun has no record of writing it"
        raise GumunError(f"{path}: not replaced, because {problem}; pass `force=True` to replace it")

    def append_record(self, record: CompletionRecord) -> None:
        """Record an output that is about to be renamed into place."""
        if self._journal is None:
            self._journal_path.parent.mkdir(exist_ok=True)
            self._journal = self._journal_path.open("ab")
        self._journal.write(b"\n" + json.dumps(record).encode())
        self._journal.flush()
        self.retain_record(record)

    def retain_record(self, record: CompletionRecord) -> None:
        """Make `record` the only one for its output when the journal is compacted."""
        self._current_records[record.output_name] = [record]

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def compact_journal(self) -> None:
        """Rewrite the journal without the records that this run has superseded."""
        records_by_name = self._previous_records | self._current_records
        if self._current_records:
            with open_output(self._journal_path) as journal:
                for name in sorted(records_by_name):
                    journal.writelines(json.dumps(record).encode() + b"\n" for record in records_by_name[name])


@contextmanager
def open_output_directory(path: Path) -> Iterator[OutputDirectory]:
    """Create and lock the directory `path`.

    Raises:
        GumunError: Another job is writing to it.
    """
    path.mkdir(parents=True, exist_ok=True)
    with lock_path(path):
        with closing(OutputDirectory(path)) as directory:
            yield directory
        directory.compact_journal()


def compute_output_stems(sources: Sequence[Source]) -> list[str]:
    """Return each input's relative path without its suffixes, or with them if another input would have the same stem.

    Raises:
        UsageError: Two inputs have the same relative path.
    """
    stems = [strip_compression_suffix(source.relative_path).with_suffix("").as_posix() for source in sources]
    stem_counts = Counter(stem.casefold() for stem in stems)  # some file systems ignore case
    stems = [
        source.relative_path.as_posix() if stem_counts[stem.casefold()] > 1 else stem
        for source, stem in zip(sources, stems, strict=True)
    ]
    for stem, count in Counter(stems).items():
        if count > 1:
            raise UsageError(f"two inputs would both be written as {stem}; name the directory that contains them both")
    return stems
