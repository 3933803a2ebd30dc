"""The vocabulary and the arrays of a training set, built chunk by chunk so that temporary memory is bounded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.strings import StringArray, factorize_hashes
from gumun.arrays.types import FloatArray, IntArray
from gumun.decoding.viterbi import OUTSIDE_ID
from gumun.document.entities import Passage
from gumun.features.character_features import WORD_CONTEXT_FEATURES
from gumun.features.featurizer import Featurizer
from gumun.features.value_selection import select_vocabulary
from gumun.features.vocabulary import Vocabulary
from gumun.io.concurrency import count_available_cores, map_in_order
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.taggers.entities.config import EntitySettings
from gumun.taggers.entities.inputs import CharacterBatch, list_feature_names

_CHUNK_CHARACTERS = 400_000
_MAX_THREADS = 4  # each needs about 100 MB for its chunk
_MAX_PENDING_COUNTS = 16  # the number of chunks whose counts are merged at once


class EncodedPassages(NamedTuple):
    """A training set. Its tensors are on the training device, where batches are gathered."""

    feature_ids: torch.Tensor  # [position_count, feature_count], int32
    tag_ids: torch.Tensor  # [position_count], int16
    line_lengths: IntArray
    line_passage_indices: IntArray


class _ValueCounts(NamedTuple):
    """The distinct values of one feature, with their frequencies and their summed weights."""

    lines: bytes
    counts: FloatArray
    weights: FloatArray

    @classmethod
    def create(cls, values: StringArray, counts: np.ndarray | None, weights: np.ndarray) -> _ValueCounts:
        distinct_indices, codes = factorize_hashes(values.compute_hashes())
        summed_counts = np.bincount(codes, counts).astype(np.float32)
        return cls(values[distinct_indices].join_lines(), summed_counts, np.bincount(codes, weights).astype(np.float32))

    @classmethod
    def merge(cls, value_counts: Sequence[_ValueCounts]) -> _ValueCounts:
        lines, counts, weights = zip(*value_counts, strict=True)
        return cls.create(StringArray.from_lines(b"".join(lines)), np.concatenate(counts), np.concatenate(weights))


class _Chunk(NamedTuple):
    passages: slice
    cache: dict[str, Any]  # holds Kiwi's analysis between the two passes


class TrainingSetEncoder:
    """Two passes over a training set: `build_vocabulary`, then `encode_passages`."""

    def __init__(
        self, passages: Sequence[Passage], tag_names: Sequence[str], settings: EntitySettings, analyzer: KiwiAnalyzer
    ) -> None:
        self._passages = passages
        self._tag_names = tag_names
        self._settings = settings
        self._analyzer = analyzer
        self._thread_count = min(count_available_cores(), _MAX_THREADS)
        text_offsets = compute_offsets(compute_lengths([passage.text for passage in passages]))
        self._character_count = int(text_offsets[-1])
        chunk_starts = np.flatnonzero(np.diff(text_offsets[:-1] // _CHUNK_CHARACTERS, prepend=-1)).tolist()
        self._chunks = [_Chunk(slice(start, end), {}) for start, end in pairwise([*chunk_starts, len(passages)])]

    def _map_chunks[T](self, function: Callable[[_Chunk, CharacterBatch], T]) -> Iterator[T]:
        def process_chunk(chunk: _Chunk) -> T:
            return function(chunk, CharacterBatch(self._passages[chunk.passages], self._settings.encoder))

        return map_in_order(process_chunk, self._chunks, ThreadPoolExecutor(self._thread_count), self._thread_count)

    def build_vocabulary(self, passage_weights: np.ndarray, initial: Vocabulary | None) -> Vocabulary:
        """Return the values of `initial`, and those that occur `encoder.min_count` times.

        If that would exceed `training.max_features`, only the new values with the highest total weight are added. The
        weight of an occurrence is its passage's, multiplied by `training.entity_weight` inside an entity.
        """
        candidates = {}
        for name, (lines, counts, weights) in self._count_values(passage_weights).items():
            is_candidate = counts >= self._settings.encoder.min_count
            candidates[name] = StringArray.from_lines(lines)[is_candidate], weights[is_candidate]
        return select_vocabulary(candidates, self._settings.training.max_features, initial)

    def _count_values(self, passage_weights: np.ndarray) -> dict[str, _ValueCounts]:
        def count_chunk(chunk: _Chunk, batch: CharacterBatch) -> dict[str, _ValueCounts]:
            weights = np.repeat(passage_weights[chunk.passages], np.diff(batch.characters.offsets))
            weights[batch.encode_entities(self._tag_names) != OUTSIDE_ID] *= self._settings.training.entity_weight
            word_weights = weights[batch.characters.is_word_start]
            return {
                name: _ValueCounts.create(values, None, word_weights if name in WORD_CONTEXT_FEATURES else weights)
                for name, values in batch.extract_features(self._analyzer, chunk.cache).items()
            }

        pending: dict[str, list[_ValueCounts]] = {name: [] for name in list_feature_names(self._settings.encoder)}
        for chunk_counts in self._map_chunks(count_chunk):
            for name, counts in chunk_counts.items():
                pending[name].append(counts)
                if len(pending[name]) > _MAX_PENDING_COUNTS:
                    pending[name] = [_ValueCounts.merge(pending[name])]
        return {name: _ValueCounts.merge(counts) for name, counts in pending.items()}

    def encode_passages(
        self, featurizer: Featurizer, device: torch.device, on_feature_ids: Callable[[Any], None]
    ) -> EncodedPassages:
        """Return the training set on `device`. `on_feature_ids` receives each chunk's ids on the host."""

        def encode_chunk(chunk: _Chunk, batch: CharacterBatch) -> tuple[np.ndarray, ...]:
            line_starts = compute_offsets(batch.lengths)[:-1]
            passage_indices = np.searchsorted(batch.characters.offsets, line_starts, side="right") - 1
            return (
                batch.encode_features(featurizer, self._analyzer, chunk.cache),
                batch.encode_entities(self._tag_names).astype(np.int16),
                batch.lengths,
                passage_indices + chunk.passages.start,
            )

        feature_ids = None
        position_count = 0
        other_arrays = []
        for chunk_ids, *chunk_arrays in self._map_chunks(encode_chunk):
            if feature_ids is None:  # the character count is an upper bound on the position count
                feature_ids = torch.empty(self._character_count, chunk_ids.shape[1], dtype=torch.int32, device=device)
            on_feature_ids(chunk_ids)
            feature_ids[position_count : position_count + len(chunk_ids)] = torch.from_numpy(chunk_ids)
            position_count += len(chunk_ids)
            other_arrays.append(chunk_arrays)
        assert feature_ids is not None
        tag_ids, line_lengths, passage_indices = map(np.concatenate, zip(*other_arrays, strict=True))
        device_tag_ids = torch.from_numpy(tag_ids).to(device)
        return EncodedPassages(feature_ids[:position_count], device_tag_ids, line_lengths, passage_indices)
