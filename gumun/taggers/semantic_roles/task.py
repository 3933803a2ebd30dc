"""The losses and dev scores of a role labeler's three stages, for the training loop."""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from gumun.arrays.batching import compute_padded_indices, sort_by_subword_count
from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import IntArray
from gumun.decoding.viterbi import OUTSIDE_ID
from gumun.document.frames import Frame
from gumun.evaluation.span_metrics import SpanCounts
from gumun.features.vocabulary import PADDING_ID
from gumun.inference.batch_runner import BatchRunner
from gumun.nn.layers import upload_array
from gumun.taggers.semantic_roles.inputs import PREDICATE_COLUMN, PredicateInstances
from gumun.taggers.semantic_roles.network import ArgumentIdentifier, RoleNetwork
from gumun.training.loop import Task


class Examples(NamedTuple):
    feature_ids: IntArray  # [word_count, feature_count]
    sentence_lengths: IntArray
    targets: IntArray  # [word_count]

    @classmethod
    def from_instances(cls, instances: PredicateInstances, network: RoleNetwork) -> Examples:
        return cls(instances.feature_ids, instances.lengths, instances.encode_roles(network.crf.tag_names))


class _StageTask(Task):
    """Batching that the stages share."""

    network: RoleNetwork

    def __init__(self, network: RoleNetwork, train: Examples, dev: Examples) -> None:
        self.network = network
        self.sentence_lengths = train.sentence_lengths
        self.words_per_epoch = len(train.feature_ids)
        self._train = train
        self._dev = dev
        self._word_offsets = compute_offsets(train.sentence_lengths)
        self._runner = BatchRunner(network, network.settings.encoder)

    @property
    def _identifier(self) -> ArgumentIdentifier:
        assert self.network.argument_identifier
        return self.network.argument_identifier

    def sample_epoch(self, epoch: int, rng: np.random.Generator) -> IntArray:
        sentence_indices = rng.permutation(len(self.sentence_lengths))
        return sort_by_subword_count(sentence_indices, self._train.feature_ids != PADDING_ID, self._word_offsets, rng)

    def compute_loss(self, sentence_indices: IntArray, rng: np.random.Generator) -> Tensor:
        word_indices = compute_padded_indices(self._word_offsets, sentence_indices)[0].T
        feature_ids = upload_array(self._train.feature_ids[word_indices], self._runner.device).long()
        targets = upload_array(self._train.targets[word_indices], self._runner.device)
        return self._compute_batch_loss(feature_ids, targets)

    @abstractmethod
    def _compute_batch_loss(self, feature_ids: Tensor, targets: Tensor) -> Tensor:
        """Return the summed loss for `[length, batch_size, feature_count]` and `[length, batch_size]`."""

    @abstractmethod
    def _predict_batch(self, feature_ids: Tensor, lengths: Tensor | None) -> Tensor:
        """Return the values that `evaluate` needs, `[length, batch_size, value_count]`."""

    def _predict_dev_set(self, value_count: int) -> np.ndarray:
        feature_ids, sentence_lengths, _ = self._dev
        return self._runner.predict_token_scores(self._predict_batch, feature_ids, sentence_lengths, value_count)


def _compute_position_loss(position_logits: Tensor, feature_ids: Tensor, tag_ids: Tensor) -> Tensor:
    is_position = (tag_ids != OUTSIDE_ID) | (feature_ids[..., PREDICATE_COLUMN] > 0)
    return binary_cross_entropy_with_logits(position_logits.T.float(), is_position.float(), reduction="sum")


class ArcTask(_StageTask):
    """The target is the zero-based index of each word's head. A root's is its own index."""

    def _score_arcs(self, feature_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        arc_scores, _, _ = self._identifier.score_arcs(self.network.encode_instances(feature_ids, lengths))
        return arc_scores.transpose(0, 1)

    def _compute_batch_loss(self, feature_ids: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(self._score_arcs(feature_ids).flatten(0, 1).float(), targets.flatten(), reduction="sum")

    def _predict_batch(self, feature_ids: Tensor, lengths: Tensor | None) -> Tensor:
        return self._score_arcs(feature_ids, lengths).argmax(2, keepdim=True)

    def evaluate(self) -> tuple[float, dict[str, float]]:
        uas = 100 * float(np.mean(self._predict_dev_set(1)[:, 0] == self._dev.targets))
        return uas, {"UAS": round(uas, 2)}


class PositionTask(_StageTask):
    """The target is each word's tag id, of which only the difference from O is learned."""

    def _compute_batch_loss(self, feature_ids: Tensor, targets: Tensor) -> Tensor:
        position_logits = self._identifier(self.network.encode_instances(feature_ids))
        return _compute_position_loss(position_logits, feature_ids, targets)

    def _predict_batch(self, feature_ids: Tensor, lengths: Tensor | None) -> Tensor:
        return self._identifier(self.network.encode_instances(feature_ids, lengths)).T[..., None]

    def evaluate(self) -> tuple[float, dict[str, float]]:
        is_predicate = self._dev.feature_ids[:, PREDICATE_COLUMN] > 0

        def collect_positions(is_argument: np.ndarray) -> set[tuple[str, int]]:
            return {("", index) for index in np.flatnonzero(is_argument & ~is_predicate).tolist()}

        counts = SpanCounts()
        gold_positions = collect_positions(self._dev.targets != OUTSIDE_ID)
        counts.add_spans(gold_positions, collect_positions(self._predict_dev_set(1)[:, 0] > 0))
        return counts.compute_dev_scores()


class RoleTask(_StageTask):
    """The target is each word's tag id. The position loss continues, because the encoder continues to change."""

    def __init__(self, network: RoleNetwork, train: Examples, dev: Examples, dev_instances: PredicateInstances) -> None:
        super().__init__(network, train, dev)
        self._dev_instances = dev_instances

    def _compute_batch_loss(self, feature_ids: Tensor, targets: Tensor) -> Tensor:
        tag_scores, position_logits = self.network.compute_scores(feature_ids)
        loss = self.network.crf.compute_loss(tag_scores, targets)
        if position_logits is None:
            return loss
        return loss + _compute_position_loss(position_logits, feature_ids, targets)

    def _predict_batch(self, feature_ids: Tensor, lengths: Tensor | None) -> Tensor:
        return self.network(feature_ids, lengths)

    def evaluate(self) -> tuple[float, dict[str, float]]:
        crf = self.network.crf
        tag_ids = crf.create_decoder().decode(self._predict_dev_set(len(crf.tag_names)), self._dev.sentence_lengths)
        predictions = self._dev_instances.decode_frames(tag_ids, crf.tag_names)
        counts = SpanCounts()
        for gold_frames, predicted_frames in zip(self._dev_instances.sentence_frames, predictions, strict=True):
            counts.add_spans(_collect_arguments(gold_frames), _collect_arguments(predicted_frames))
        return counts.compute_dev_scores()


def _collect_arguments(frames: list[Frame]) -> set[tuple[str, tuple[int, int]]]:
    return {(role, (frame.predicate, word_id)) for frame in frames for word_id, role in frame.arguments}
