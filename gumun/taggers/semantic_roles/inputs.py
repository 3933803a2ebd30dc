"""The input of a role network: one instance of a sentence for each predicate, with that predicate marked."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets, compute_segment_ids, concatenate_ranges
from gumun.arrays.types import IntArray
from gumun.decoding.viterbi import OUTSIDE_ID
from gumun.document.batch import DocumentBatch
from gumun.document.frames import Argument, Frame
from gumun.document.word_table import WordTable
from gumun.errors import Reject
from gumun.features.morphology import find_missing_morphology, get_word_columns, reanalyze_sentences
from gumun.features.subwords import SubwordTokenizer
from gumun.features.word_columns import TOO_LONG_CODE
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.taggers.semantic_roles.predicates import find_predicates

# An instance has at most this many words on each side of its predicate, so that time is linear in sentence length.
MAX_ARGUMENT_DISTANCE = 100
MAX_SENTENCE_LENGTH = 10_000  # in words; all instances of a sentence are in memory at once
TOO_LONG_MESSAGE = f"a sentence of over {MAX_SENTENCE_LENGTH:,} words"
PREDICATE_COLUMN = -1  # of the feature ids: 1 for the predicate, and 0 for any other word


def reject_long_sentences(batch: DocumentBatch) -> DocumentBatch:
    """Return `batch` with a reject for each sentence over `MAX_SENTENCE_LENGTH`. The sentence itself remains."""
    words = batch.get_words()
    line_numbers = words.line_numbers[words.sentence_lengths > MAX_SENTENCE_LENGTH].tolist()
    rejects = [Reject(batch.path, line, TOO_LONG_MESSAGE, "", TOO_LONG_CODE) for line in line_numbers]
    return replace(batch, rejects=(*batch.rejects, *rejects))


def encode_words(words: WordTable, tokenizer: SubwordTokenizer, analyzer: KiwiAnalyzer) -> IntArray:
    """Return each word's subword ids, followed by a `PREDICATE_COLUMN` of zeros."""
    columns = get_word_columns(words)
    if tokenizer.needs_morphemes:
        lacks_morphology = find_missing_morphology(columns, words.sentence_lengths)
        columns = reanalyze_sentences(columns, words.sentence_lengths, lacks_morphology, analyzer)
    return np.pad(tokenizer.encode_words(columns), ((0, 0), (0, 1)))


def fill_missing_frames(
    words: WordTable, frames: Sequence[list[Frame] | None], analyzer: KiwiAnalyzer
) -> list[list[Frame]]:
    """Return `frames`, with each None replaced by the predicates that the sentence's morphology shows."""
    is_unmarked = np.array([sentence_frames is None for sentence_frames in frames], bool)
    if not is_unmarked.any():
        return [sentence_frames or [] for sentence_frames in frames]
    columns = get_word_columns(words)
    needs_analysis = is_unmarked & find_missing_morphology(columns, words.sentence_lengths)
    columns = reanalyze_sentences(columns, words.sentence_lengths, needs_analysis, analyzer)
    cells = [column.tolist() for column in columns]
    return [
        find_predicates(*(column[start:end] for column in cells)) if sentence_frames is None else sentence_frames
        for sentence_frames, (start, end) in zip(frames, pairwise(words.word_offsets.tolist()), strict=True)
    ]


class PredicateInstances:
    """The instances of consecutive sentences, in the order of their frames.

    Attributes:
        sentence_frames: The frames of each sentence.
        frames: The frame of each instance.
        lengths: The number of words in each instance.
        feature_ids: `[word_count, feature_count]`. The predicate's subwords follow the tokenizer's marker.
    """

    def __init__(
        self,
        words: WordTable,
        sentence_frames: Sequence[list[Frame]],
        tokenizer: SubwordTokenizer,
        analyzer: KiwiAnalyzer,
    ) -> None:
        self.sentence_frames = sentence_frames
        self.frames = [frame for frames in sentence_frames for frame in frames]
        sentence_indices = compute_segment_ids(compute_lengths(sentence_frames))
        predicate_indices = np.array([frame.predicate - 1 for frame in self.frames], np.int64)
        self._window_starts = np.maximum(predicate_indices - MAX_ARGUMENT_DISTANCE, 0)
        window_ends = np.minimum(
            predicate_indices + MAX_ARGUMENT_DISTANCE + 1, words.sentence_lengths[sentence_indices]
        )
        self.lengths: IntArray = window_ends - self._window_starts
        self._offsets = compute_offsets(self.lengths)

        word_indices = concatenate_ranges(words.word_offsets[sentence_indices] + self._window_starts, self.lengths)
        self.feature_ids = encode_words(words, tokenizer, analyzer)[word_indices]
        predicate_rows = self._offsets[:-1] + predicate_indices - self._window_starts
        subword_ids = self.feature_ids[:, :PREDICATE_COLUMN]
        subword_ids[predicate_rows, 1:] = subword_ids[predicate_rows, :-1]
        subword_ids[predicate_rows, 0] = tokenizer.marker_id
        self.feature_ids[predicate_rows, PREDICATE_COLUMN] = 1

    def encode_roles(self, tag_names: Sequence[str]) -> IntArray:
        """Return each word's gold tag id. A role that is not in `tag_names` takes the last id."""
        tag_id_by_role = {tag.removeprefix("B-"): tag_id for tag_id, tag in enumerate(tag_names) if tag_id}
        tag_ids = np.full(len(self.feature_ids), OUTSIDE_ID, np.int64)
        sentence_origins = self._offsets[:-1] - self._window_starts
        for origin, frame in zip(sentence_origins.tolist(), self.frames, strict=True):
            for word_id, role in frame.arguments:
                if abs(word_id - frame.predicate) <= MAX_ARGUMENT_DISTANCE:
                    tag_ids[origin + word_id - 1] = tag_id_by_role.get(role, len(tag_names) - 1)
        return tag_ids

    def decode_frames(self, tag_ids: IntArray, tag_names: Sequence[str]) -> list[list[Frame]]:
        """Return each sentence's frames, with the arguments that `tag_ids` give them."""
        argument_rows = np.flatnonzero(tag_ids != OUTSIDE_ID)
        boundaries = np.searchsorted(argument_rows, self._offsets)
        word_ids = argument_rows - np.repeat(self._offsets[:-1] - self._window_starts, np.diff(boundaries)) + 1
        roles = [tag_names[tag_id].removeprefix("B-") for tag_id in tag_ids[argument_rows].tolist()]
        arguments = list(map(Argument, word_ids.tolist(), roles))
        frame_arguments = (tuple(arguments[start:end]) for start, end in pairwise(boundaries.tolist()))
        return [
            [frame._replace(arguments=next(frame_arguments)) for frame in frames] for frames in self.sentence_frames
        ]
