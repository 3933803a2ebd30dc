"""The results of a search over a stream of batches: marked sentences, single matches, or frequencies."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import concatenate_ranges
from gumun.corpus.search.fields import read_field
from gumun.corpus.search.marks import write_marks
from gumun.corpus.search.matching import MatchBlock, find_match_blocks
from gumun.corpus.search.request import NodeField, Request
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import EMPTY, Sentence, Word
from gumun.document.word_table import WordTable
from gumun.errors import OnReject
from gumun.formats.reader import report_rejects


class Match(NamedTuple):
    """One assignment of a pattern's nodes to words. `word_ids` has each node's one-based ID in `sentence`."""

    sentence: Sentence
    word_ids: dict[str, int]

    @property
    def words(self) -> dict[str, Word]:
        """The word of each node."""
        return {node: self.sentence.words[word_id - 1] for node, word_id in self.word_ids.items()}


def select_matching_sentences(
    request: Request, batches: Iterable[DocumentBatch], limit: int | None = None
) -> Iterator[DocumentBatch]:
    """Yield the marked sentences and the rejects of each batch. Reading stops after `limit` matching sentences."""
    sentence_count = 0
    for batch in batches:
        words = _mark_matches(request, batch.get_words(), None if limit is None else limit - sentence_count)
        sentence_count += len(words)
        rejects = batch.all_rejects
        if sentence_count == limit:
            rejects = [reject for reject in rejects if reject.line <= words.line_numbers[-1]]
        yield DocumentBatch(batch.path, batch.format, words=words, rejects=tuple(rejects))
        if sentence_count == limit:
            return


def _mark_matches(request: Request, words: WordTable, limit: int | None) -> WordTable:
    nodes = list(request.pattern.nodes)
    dependents = {edge.dependent for edge in request.pattern.edges}
    flags = np.zeros(words.word_count, np.int64)
    has_match = np.zeros(len(words), bool)
    for block in find_match_blocks(request, words):
        has_match[block.sentence_indices] = True
        for bit, node in enumerate(nodes):
            arc_flag = 1 << len(nodes) if node in dependents else 0
            flags[block.word_indices[node]] |= 1 << bit | arc_flag
        # The block's last sentence may have more matches in the next block.
        if limit is not None and np.count_nonzero(has_match) > limit:
            break
    indices = np.flatnonzero(has_match)[:limit]
    word_indices = concatenate_ranges(words.word_offsets[indices], words.sentence_lengths[indices])
    marked_words = write_marks(words.select_sentences(indices), nodes, flags[word_indices])
    marked_words.source_paths = words.source_paths
    return marked_words


def iterate_matches(request: Request, batches: Iterable[DocumentBatch], on_reject: OnReject) -> Iterator[Match]:
    """Yield every match, in the order of the sentences."""
    nodes = list(request.pattern.nodes)
    for batch in report_rejects(batches, on_reject):
        words = batch.get_words()
        for block in find_match_blocks(request, words):
            sentence_starts = words.word_offsets[block.sentence_indices]
            id_columns = [(block.word_indices[node] - sentence_starts + 1).tolist() for node in nodes]
            for sentence_index, *word_ids in zip(block.sentence_indices.tolist(), *id_columns, strict=True):
                yield Match(Sentence.create_view(words, sentence_index), dict(zip(nodes, word_ids, strict=True)))


def count_matches(
    request: Request,
    batches: Iterable[DocumentBatch],
    node_fields: Sequence[NodeField],
    on_reject: OnReject,
    limit: int | None = None,
) -> Counter[tuple[str, ...]]:
    """Return the number of matches for the `limit` most frequent combinations of values of `node_fields`.

    They are in order of decreasing count, and then of their values. A missing value is `_`.
    """
    counts: Counter[tuple[str, ...]] = Counter()
    for batch in report_rejects(batches, on_reject):
        words = batch.get_words()
        for block in find_match_blocks(request, words):
            _add_counts(counts, words, block, node_fields)
    return Counter(dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:limit]))


def _add_counts(
    counts: Counter[tuple[str, ...]], words: WordTable, block: MatchBlock, node_fields: Sequence[NodeField]
) -> None:
    columns = [read_field(words, field, block.word_indices[node]) for node, field in node_fields]
    row_codes = np.zeros(len(block.sentence_indices), np.int64)
    for values, codes in columns:
        _, first_rows, row_codes = np.unique(row_codes * len(values) + codes, return_index=True, return_inverse=True)
    distinct_columns = [[values[code] or (EMPTY,) for code in codes[first_rows].tolist()] for values, codes in columns]
    for row_count, *row in zip(np.bincount(row_codes).tolist(), *distinct_columns, strict=True):
        for combination in product(*row):
            counts[combination] += row_count
