"""Splitting a corpus into train, dev and test files, with a manifest that can reproduce them."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gumun import __version__
from gumun.arrays.types import BoolArray, IntArray
from gumun.corpus.id_lists import find_id_lists, read_id_lists
from gumun.corpus.partitioning import apportion, assign_partitions, hash_sentence_texts, merge_connected_groups
from gumun.corpus.split_directory import PARTITIONS, Manifest, list_split_files, write_split
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import get_comment_value, starts_document
from gumun.document.trees import TreeBatch
from gumun.document.word_table import WordTable
from gumun.errors import GumunError, OnReject, Reject, UsageError, check_choice
from gumun.io.overwrite import is_same_file
from gumun.io.sources import Source, hash_file

_EXCLUDED = -1  # the partition index of a sentence that is in none
_DEFAULT_RATIO = (8, 1, 1)
_SENTENCE_NUMBER = re.compile(r"[-._]s?\d+$")


@dataclass(frozen=True)
class SplitOptions:
    """The options of `gumun split`. Without `ratio`, `dev`, `test`, `ids` and `folds`, the ratio is 8:1:1."""

    ratio: Sequence[float] | None = None
    dev: int | None = None
    test: int | None = None
    ids: str | None = None
    folds: int | None = None
    seed: int = 1
    min_words: int | None = None
    max_words: int | None = None
    by: str = "sentence"
    drop_invalid: bool = False

    def __post_init__(self) -> None:
        check_choice("by", self.by, ("sentence", "document"))
        methods = [self.ratio, self.test if self.dev is None else self.dev, self.ids, self.folds]
        if sum(method is not None for method in methods) > 1:
            raise UsageError("choose one of `ratio`, `dev` with `test`, `ids` and `folds`")
        if self.ratio and (len(self.ratio) != 3 or min(self.ratio) < 0 or not 0 < sum(self.ratio) < math.inf):
            ratio_text = ":".join(map(str, self.ratio))
            raise UsageError(f"`ratio` must be train:dev:test, such as 8:1:1, got {ratio_text}")
        if self.folds is not None and self.folds < len(PARTITIONS):
            raise UsageError(f"`folds` must be at least 3, one each for train, dev and test, got {self.folds}")
        if (self.min_words or 0) > (self.max_words or math.inf):
            raise UsageError(f"`min_words={self.min_words}` is greater than `max_words={self.max_words}`")


class _SentenceEntry(NamedTuple):
    data: bytes
    text_digest: bytes
    id: str
    document: bytes
    path: str
    line: int


def split_corpus(
    sources: Sequence[Source],
    batches: Iterable[DocumentBatch],
    output_directory: Path,
    options: SplitOptions,
    on_reject: OnReject,
    force: bool = False,
) -> Manifest:
    """Write the partitions and their manifest to `output_directory`, and return the manifest.

    Args:
        batches: The content of `sources`, whose rejects have not been reported.
        force: Replace files that are not the unedited output of an earlier split of the same input.

    Raises:
        UsageError: An input would be replaced.
        GumunError: The input cannot be split as `options` specify, or another file would be lost.
    """
    for path in [] if force else list_split_files(output_directory):
        if any(is_same_file(path, source.path) for source in sources):
            raise UsageError(f"the split would replace its input {path} with a part of it; choose another directory")
    id_lists = find_id_lists(Path(options.ids)) if options.ids else {}
    partition_by_id = read_id_lists(id_lists)

    collector = _SentenceCollector(options, on_reject)
    for batch in batches:
        collector.add_batch(batch)
    entries = collector.entries
    excluded_counts = collector.excluded_counts
    if not entries:
        reasons = "".join(f"; {count:,} {reason}" for reason, count in excluded_counts.items())
        raise GumunError(f"there is no sentence to split{reasons}")

    notes = {}
    if id_lists:
        partitions = _look_up_partitions(entries, partition_by_id)
        excluded_counts["not listed"] = int((partitions == _EXCLUDED).sum())
        notes = _count_id_list_anomalies(entries, partitions, partition_by_id)
    else:
        partitions = _assign_partitions(entries, options)
        for entry in compress(entries, partitions == _EXCLUDED):
            excluded_counts["also on another side"] += 1
            reason = "left out, because its text is in another partition"
            on_reject(Reject(entry.path, entry.line, reason, entry.data.decode(), "text-in-other-partition"))

    records = [entry.data for entry in entries]
    files = {name: list(compress(records, mask)) for name, mask in _build_file_masks(partitions, options).items()}
    manifest: Manifest = {
        "gumun": __version__,
        "command": _build_command(sources, options),
        "inputs": [
            {"path": source.name, "sha256": hash_file(source.path) if source.is_file else collector.digest.hexdigest()}
            for source in sources
        ],
        "options": asdict(options),
        "sentences": {name: len(file_records) for name, file_records in files.items()},
        "left_out": dict(+excluded_counts),
        "notes": notes,
    }
    if id_lists:
        manifest["ids"] = [{"path": str(path), "sha256": hash_file(path)} for path in id_lists.values()]
    write_split(output_directory, files, manifest, force)
    return manifest


def _build_file_masks(partitions: IntArray, options: SplitOptions) -> dict[str, BoolArray]:
    """Return which sentences each output file has. With folds, `partitions` are fold indices."""
    if not options.folds:
        return {f"{name}.conllu": partitions == index for index, name in enumerate(PARTITIONS)}
    masks = {}
    for fold in range(options.folds):
        is_test = partitions == fold
        is_dev = partitions == (fold + 1) % options.folds
        is_train = (partitions != _EXCLUDED) & ~is_test & ~is_dev
        for name, mask in zip(PARTITIONS, [is_train, is_dev, is_test], strict=True):
            masks[f"fold-{fold + 1}/{name}.conllu"] = mask
    return masks


def _build_command(sources: Sequence[Source], options: SplitOptions) -> list[str]:
    """Return the command line that reproduces the split, without its output directory."""
    command = ["gumun", "split", *(source.path for source in sources)]
    for name, value in (asdict(options) | {"encoding": sources[0].encoding}).items():
        if value is None or value == getattr(SplitOptions, name, None):
            continue
        command.append(f"--{name.replace('_', '-')}")
        if name == "ratio":
            command.append(":".join(map(str, value)))
        elif value is not True:
            command.append(str(value))
    return command


class _SentenceCollector:
    """Collects the sentences that pass the filters.

    Attributes:
        excluded_counts: The number of other sentences, by reason.
        digest: The hash of all records, which the manifest gives for an input that cannot be read again.
    """

    def __init__(self, options: SplitOptions, on_reject: OnReject) -> None:
        self.entries: list[_SentenceEntry] = []
        self.excluded_counts: Counter[str] = Counter()
        self.digest = hashlib.sha256()
        self._options = options
        self._on_reject = on_reject
        self._path = ""
        self._document_id: str | None = None
        self._pending_comments = b""

    def add_batch(self, batch: DocumentBatch) -> None:
        for reject in batch.all_rejects:
            self._on_reject(reject)
            self.excluded_counts["unreadable"] += 1
        if batch.path != self._path:
            self._path = batch.path
            self._document_id = None
        if batch.words:
            self._add_table(batch.words)

    def _add_table(self, table: WordTable) -> None:
        options = self._options
        data = table.to_conllu()
        self.digest.update(data)
        records = iter(data.split(b"\n\n"))
        needs_comments = options.ids or options.by == "document"
        tree_errors = TreeBatch(table.heads, table.sentence_lengths).find_tree_errors() if options.drop_invalid else {}
        rows = zip(
            table.sentence_lengths.tolist(), hash_sentence_texts(table), table.line_numbers.tolist(), strict=True
        )
        for index, (length, text_digest, line) in enumerate(rows):
            comments = table.get_comments(index) if needs_comments else []
            if starts_document(comments):
                self._document_id = get_comment_value(comments, "newdoc id") or str(line)
            if index in table.parse_errors:  # `data` omits it
                continue
            record = next(records)
            if not length:  # a record of comments, such as a file's header, stays with the next sentence
                self._pending_comments += record + b"\n"
            elif length < (options.min_words or 0):
                self.excluded_counts["too short"] += 1
            elif length > (options.max_words or length):
                self.excluded_counts["too long"] += 1
            elif index in tree_errors:
                self.excluded_counts["not a tree"] += 1
            else:
                sentence_id = get_comment_value(comments, "sent_id") or ""
                document = ascii(self._get_document_name(sentence_id)).encode()
                record = self._pending_comments + record + b"\n\n"
                self.entries.append(_SentenceEntry(record, text_digest, sentence_id, document, self._path, line))
                self._pending_comments = b""

    def _get_document_name(self, sentence_id: str) -> str:
        """Return the name of the current `newdoc`, or else the sentence id without its number, or else the path."""
        if self._document_id:
            return f"{self._path}\n{self._document_id}"
        if match := _SENTENCE_NUMBER.search(sentence_id):
            return sentence_id[: match.start()] or self._path
        return self._path


def _compute_partition_sizes(sentence_count: int, options: SplitOptions) -> list[int]:
    if options.folds:
        return apportion(sentence_count, [1] * options.folds)
    if options.dev is None and options.test is None:
        return apportion(sentence_count, options.ratio or _DEFAULT_RATIO)
    dev_size = options.dev or 0
    test_size = options.test or 0
    if dev_size + test_size >= sentence_count:
        raise GumunError(
            f"`dev={dev_size}` and `test={test_size}` leave none of the {sentence_count:,} sentences for training"
        )
    return [sentence_count - dev_size - test_size, dev_size, test_size]


def _assign_partitions(entries: Sequence[_SentenceEntry], options: SplitOptions) -> IntArray:
    """Return the index of each entry's partition or fold."""
    sizes = _compute_partition_sizes(len(entries), options)
    texts = [entry.text_digest for entry in entries]
    groups = texts
    min_group_count = options.folds or 1
    if options.by == "document":
        groups = [entry.document for entry in entries]
        min_group_count = options.folds or sum(size > 0 for size in sizes)
    if (group_count := len(set(groups))) < min_group_count:
        raise GumunError(
            f"{min_group_count} partitions need as many different {options.by}s, but the input has {group_count}"
        )
    if options.by == "sentence":
        return assign_partitions(texts, sizes, options.seed)

    # Documents with a sentence in common stay together, unless short replies such as "네." connect too many of them.
    clusters = merge_connected_groups(groups, texts)
    cluster_sizes = Counter(clusters)
    max_cluster_size = max(*sizes, *Counter(groups).values())
    if len(cluster_sizes) >= min_group_count and max(cluster_sizes.values()) <= max_cluster_size:
        return assign_partitions(clusters, sizes, options.seed)

    partitions = assign_partitions(groups, sizes, options.seed)
    partition_by_text: dict[bytes, int] = {}
    for text, partition in zip(texts, partitions.tolist(), strict=True):
        partition_by_text[text] = min(partition, partition_by_text.get(text, partition))
    return np.where(partitions == [partition_by_text[text] for text in texts], partitions, _EXCLUDED)


def _look_up_partitions(entries: Sequence[_SentenceEntry], partition_by_id: dict[str, int]) -> IntArray:
    """Return each entry's listed partition. A published split is reproduced even if it has a text in two."""
    partitions = np.array([partition_by_id.get(entry.id, _EXCLUDED) for entry in entries])
    if (partitions == _EXCLUDED).all():
        raise GumunError(f"no sentence has an id that `ids` lists; the first has the sent_id {entries[0].id!r}")
    return partitions


def _count_id_list_anomalies(
    entries: Sequence[_SentenceEntry], partitions: IntArray, partition_by_id: dict[str, int]
) -> dict[str, int]:
    pairs = set(zip((entry.text_digest for entry in entries), partitions.tolist(), strict=True))
    partition_counts = Counter(text for text, partition in pairs if partition != _EXCLUDED)
    counts = {
        "listed ids have no sentence": len(partition_by_id.keys() - {entry.id for entry in entries}),
        "texts are listed on more than one side": sum(count > 1 for count in partition_counts.values()),
    }
    return {note: count for note, count in counts.items() if count}
