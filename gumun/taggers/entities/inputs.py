"""Conversions between passages and the per-character arrays of an entity network."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets, concatenate_ranges
from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.decoding.viterbi import OUTSIDE_ID, find_bio_spans
from gumun.document.entities import Entity, Passage
from gumun.features.character_features import CHARACTER, WORD_CONTEXT_FEATURES, CharacterSequences
from gumun.features.featurizer import Featurizer
from gumun.inference.backend import ArrayBatch, Level
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.taggers.entities.config import EntityEncoderSettings
from gumun.taggers.entities.normalization import normalize_texts, remove_entities_in_addresses

_SURFACE_FEATURES = [CHARACTER, "shape", "pair-left", "pair-right", "triple", "word-start", "word-rest"]
_KIWI_FEATURES = ["morpheme", "place"]


def list_feature_names(settings: EntityEncoderSettings) -> list[str]:
    """Return the features of a model, in the order of its vocabulary and of its input columns."""
    if settings.kind == "char-attention":
        return [CHARACTER, "spacing"]
    names = _SURFACE_FEATURES.copy()
    if settings.kiwi:
        names += _KIWI_FEATURES
    if settings.word_context:
        names += WORD_CONTEXT_FEATURES
    return names


class CharacterBatch:
    """Passages as lines of positions: their characters, except white space and any that normalization removes.

    Attributes:
        lengths: The number of positions in each line. A long passage has several lines, and a blank one has none.
    """

    def __init__(self, passages: Sequence[Passage], settings: EntityEncoderSettings) -> None:
        self.passages = passages
        self._settings = settings
        texts = [passage.text for passage in passages]
        self._text_offsets = compute_offsets(compute_lengths(texts) + 1)
        removed_offsets = np.zeros(0, np.int64)
        if settings.normalize_text:
            texts, removed_offsets = normalize_texts(texts)
        self.characters = CharacterSequences(texts, splits_sentences=settings.word_context)
        self.lengths = self.characters.lengths
        # The start and end of each position in the joined original texts.
        self._starts = self.characters.starts
        self._ends = self.characters.ends
        if len(removed_offsets):
            original_offsets = np.delete(np.arange(self._text_offsets[-1]), removed_offsets)
            self._starts = original_offsets[self._starts]
            self._ends = original_offsets[self._ends - 1] + 1

    def extract_features(self, analyzer: KiwiAnalyzer, cache: dict[str, Any] | None = None) -> dict[str, StringArray]:
        """Return the values of each feature: one for each word in `WORD_CONTEXT_FEATURES`, else for each position."""
        names = list_feature_names(self._settings)
        return self.characters.extract_features(names, analyzer if "morpheme" in names else None, cache)

    def encode_features(
        self, featurizer: Featurizer, analyzer: KiwiAnalyzer, cache: dict[str, Any] | None = None
    ) -> IntArray:
        """Return the network's input, `[position_count, feature_count]`."""
        columns = []
        for name, values in self.extract_features(analyzer, cache).items():
            ids = featurizer.features.look_up(name, values)[:, None]
            columns.append(ids[self.characters.word_indices] if name in WORD_CONTEXT_FEATURES else ids)
        if featurizer.subwords:
            columns.append(featurizer.subwords.encode_characters(self.characters))
        return np.concatenate(columns, 1, dtype=np.int32)

    def create_request(
        self, featurizer: Featurizer, analyzer: KiwiAnalyzer, cache: dict[str, Any] | None = None
    ) -> ArrayBatch:
        """Return a backend request, in which each token of a column file is inside one entity or outside all."""
        request = ArrayBatch.create(self.lengths, feature_ids=self.encode_features(featurizer, analyzer, cache))
        return request.add_arrays(Level.TOKEN, continues_token=self._find_token_continuations())

    def _find_positions(self, passage_indices: IntArray, offsets: IntArray) -> IntArray:
        """Return the first position at or after each of `offsets` in the corresponding passage."""
        return np.searchsorted(self._starts, self._text_offsets[passage_indices] + offsets)

    def _find_token_continuations(self) -> BoolArray:
        """Return which positions are in a token of a column file, but start neither that token nor a line."""
        token_starts = [
            (index, start)
            for index, passage in enumerate(self.passages)
            if passage.source_rows
            for start, _ in passage.source_rows.token_spans
        ]
        if not token_starts:
            return np.zeros(len(self._starts), bool)
        has_tokens = [bool(passage.source_rows) for passage in self.passages]
        # The extra element takes the assignments for offsets after the last position.
        continues_token = np.append(np.repeat(has_tokens, np.diff(self.characters.offsets)), False)
        continues_token[self._find_positions(*np.array(token_starts).T)] = False
        continues_token[compute_offsets(self.lengths)] = False
        return continues_token[:-1]

    def encode_entities(self, tag_names: Sequence[str]) -> IntArray:
        """Return each position's gold tag id. An entity that spans two lines becomes one entity in each."""
        tag_id_by_name = {tag: tag_id for tag_id, tag in enumerate(tag_names)}
        spans = [
            (index, start, end, tag_id_by_name[f"B-{entity_type}"])
            for index, passage in enumerate(self.passages)
            for start, end, entity_type in passage.all_entities
        ]
        passage_indices, start_offsets, end_offsets, begin_tag_ids = np.array(spans, np.int64).reshape(-1, 4).T
        span_starts = self._find_positions(passage_indices, start_offsets)
        span_lengths = self._find_positions(passage_indices, end_offsets) - span_starts
        continues_span = np.ones(len(self._starts), bool)
        continues_span[span_starts[span_lengths > 0]] = False
        continues_span[compute_offsets(self.lengths)[:-1]] = False
        positions = concatenate_ranges(span_starts, span_lengths)
        tag_ids = np.full(len(self._starts), OUTSIDE_ID, np.int64)
        tag_ids[positions] = np.repeat(begin_tag_ids, span_lengths) + continues_span[positions]  # I-X follows B-X
        return tag_ids

    def decode_entities(self, tag_ids: IntArray, tag_names: Sequence[str]) -> list[list[Entity]]:
        """Convert one BIO tag id for each position into a list of entities for each passage."""
        span_starts, span_ends = find_bio_spans(tag_ids, tag_names)
        passage_boundaries = np.searchsorted(span_starts, self.characters.offsets)
        text_offsets = np.repeat(self._text_offsets[:-1], np.diff(passage_boundaries))
        start_offsets = self._starts[span_starts] - text_offsets
        end_offsets = self._ends[span_ends - 1] - text_offsets
        type_by_tag_id = [tag.removeprefix("B-") for tag in tag_names]
        entity_types = [type_by_tag_id[tag_id] for tag_id in tag_ids[span_starts].tolist()]
        entities = list(map(Entity, start_offsets.tolist(), end_offsets.tolist(), entity_types))
        passage_entities = [entities[start:end] for start, end in pairwise(passage_boundaries.tolist())]
        if not self._settings.normalize_text:
            return passage_entities
        texts = (passage.text for passage in self.passages)
        return list(map(remove_entities_in_addresses, texts, passage_entities))
