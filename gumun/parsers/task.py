"""Parsing as a task of the training loop: sampling, the loss, and the dev scores."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gumun.arrays.batching import compute_padded_indices, sort_by_subword_count
from gumun.arrays.segments import compute_lengths, compute_offsets, compute_segment_ids, compute_segment_positions
from gumun.arrays.types import BoolArray, IntArray
from gumun.evaluation.attachment import compute_attachment_scores, match_arcs
from gumun.features.vocabulary import PADDING_ID
from gumun.inference.backend import ArrayBatch
from gumun.nn.layers import upload_array
from gumun.parsers.backend import ARC_PROBABILITIES, HEAD_PROBABILITIES, HEADS, LABEL_IDS, ParserOptions
from gumun.parsers.confidence import fit_platt_scaling
from gumun.parsers.config import Calibration, ParserTrainingSettings
from gumun.parsers.network import ParserNetwork
from gumun.parsers.targets import ArcTargets
from gumun.parsers.torch_backend import create_parser_backend
from gumun.training.loop import Task

if TYPE_CHECKING:
    from gumun.parsers.dataset import ParserTrainingData


class _DevPrediction(NamedTuple):
    score_prefix: str
    result: ArrayBatch
    correct_masks: BoolArray  # [2, word_count]: the head is correct; the head and the label are


def select_sentence_states(states: Tensor, positions: IntArray) -> Tensor:
    """Return the sentences at `positions` of a batch's states, `[seq_len, batch_size, size]`."""
    if len(positions) == states.shape[1]:
        return states
    return states.index_select(1, upload_array(positions, states.device))


class ParsingTask(Task):
    """The sentences of all the corpora of `data`, with consecutive indices."""

    def __init__(self, network: ParserNetwork, data: ParserTrainingData, settings: ParserTrainingSettings) -> None:
        self.network: ParserNetwork = network
        self._data = data
        self._settings = settings
        corpus_lengths = [corpus.sentence_lengths for corpus in data.corpora]
        self.sentence_lengths = np.concatenate(corpus_lengths)
        self._sampling_rates = np.concatenate(data.sampling_rates)
        self.words_per_epoch = max(1, round(self._sampling_rates @ self.sentence_lengths))
        self._word_offsets = compute_offsets(self.sentence_lengths)
        self._corpus_indices = compute_segment_ids(compute_lengths(corpus_lengths))
        self._decoder_indices = np.array(data.decoder_indices)[self._corpus_indices]
        targets = data.create_arc_targets()
        for decoder_index, lengths, corpus_targets in zip(data.decoder_indices, corpus_lengths, targets, strict=True):
            self._allow_observed_labels(decoder_index, lengths, corpus_targets)
        self._targets = ArcTargets.concatenate(targets)
        # [2, word_count]: each word's row of the feature table, with the treebank's morphology and with Kiwi's
        self._row_indices = np.stack(
            [np.concatenate([rows[variant] for rows in data.inputs.row_index_variants]) for variant in (0, -1)]
        )

    def _allow_observed_labels(self, decoder_index: int, sentence_lengths: IntArray, targets: ArcTargets) -> None:
        is_root = targets.heads[:, :1] == compute_segment_positions(sentence_lengths)[:, None]
        forbidden_labels = self.network.get_decoder(decoder_index).forbidden_labels
        for row, word_mask in enumerate((~is_root, is_root)):
            forbidden_labels[row, np.unique(targets.labels[word_mask & (targets.label_weights > 0)]).tolist()] = 0

    def sample_epoch(self, epoch: int, rng: np.random.Generator) -> IntArray:
        samples = []
        for corpus_index, rates in enumerate(self._data.sampling_rates):
            first_index = np.searchsorted(self._corpus_indices, corpus_index)
            for rate in np.unique(rates).tolist():
                indices = first_index + np.flatnonzero(rates == rate)
                count = len(indices)
                # Each epoch continues through one fixed permutation, so that a fractional rate reaches every sentence.
                permutation = np.random.default_rng(self._settings.seed).permutation(count)
                positions = np.arange(round(epoch * count * rate), round((epoch + 1) * count * rate)) % count
                samples.append(indices[np.sort(permutation[positions])])
        sentence_indices = rng.permutation(np.concatenate(samples))
        if subword_columns := self.network.encoder.columns.get("transformer"):
            subword_mask = (self._data.inputs.feature_table[:, subword_columns] != PADDING_ID)[self._row_indices[0]]
            return sort_by_subword_count(sentence_indices, subword_mask, self._word_offsets, rng)
        return sentence_indices

    def compute_loss(self, sentence_indices: IntArray, rng: np.random.Generator) -> Tensor:
        word_indices, _ = compute_padded_indices(self._word_offsets, sentence_indices)  # [batch_size, seq_len]
        variant_indices = (rng.random(len(sentence_indices)) < self._settings.kiwi_probability).astype(int)
        feature_ids = self._data.inputs.feature_table.take(self._row_indices[variant_indices, word_indices.T], 0)
        states = self.network(self.network.get_decoder(0).to_tensor(feature_ids))
        return torch.stack(self._compute_decoder_losses(states, sentence_indices, word_indices)).sum()

    def _compute_decoder_losses(
        self, states: Tensor, sentence_indices: IntArray, word_indices: IntArray
    ) -> list[Tensor]:
        decoder_indices = self._decoder_indices[sentence_indices]
        losses = []
        for decoder_index in np.unique(decoder_indices).tolist():
            positions = np.flatnonzero(decoder_indices == decoder_index)
            targets = self._targets.select_words(word_indices[positions].ravel())
            decoder = self.network.get_decoder(decoder_index)
            losses.append(decoder.compute_loss(select_sentence_states(states, positions), targets))
        return losses

    def _predict_dev_set(self, decoder_index: int, *, probabilities: bool = False) -> Iterator[_DevPrediction]:
        """Parse a decoder's dev set once for each source of morphology."""
        spec = self._data.decoder_specs[decoder_index]
        options = ParserOptions(spec.constraint, decoder_index, probabilities=probabilities)
        backend = create_parser_backend(self.network, options)
        dev = spec.dev
        for score_prefix, request in self._data.inputs.dev_requests[decoder_index].items():
            result = backend.predict_batch(request)
            correct_masks = match_arcs(
                dev.heads, dev.label_ids, dev.label_names, result[HEADS], result[LABEL_IDS], spec.labels
            )
            yield _DevPrediction(score_prefix, result, correct_masks)

    def _score_morphology(self, decoder_index: int, result: ArrayBatch) -> dict[str, float]:
        return {}

    def evaluate(self) -> tuple[float, dict[str, float]]:
        """The mean LAS selects the best epoch. If there are morphology scores, their mean counts as much."""
        scores = {}
        selection_scores = []
        specs = self._data.decoder_specs
        for decoder_index, spec in enumerate(specs):
            treebank_prefix = f"{spec.name} " if len(specs) > 1 else ""
            for prediction in self._predict_dev_set(decoder_index):
                attachment_scores = compute_attachment_scores(prediction.correct_masks)
                morphology_scores = self._score_morphology(decoder_index, prediction.result)
                for metric, score in (attachment_scores | morphology_scores).items():
                    scores[f"{treebank_prefix}{prediction.score_prefix}{metric}"] = score
                selection_scores.append(attachment_scores["LAS"])
                if morphology_scores:
                    selection_scores.append(float(np.mean(list(morphology_scores.values()))))
        return float(np.mean(selection_scores)), scores

    def fit_calibration(self, decoder_index: int) -> Calibration:
        """Fit a decoder's probabilities to its accuracy on the dev set."""
        predictions = list(self._predict_dev_set(decoder_index, probabilities=True))
        result = ArrayBatch.concatenate([prediction.result for prediction in predictions])
        is_head_correct, is_arc_correct = np.hstack([prediction.correct_masks for prediction in predictions])
        return Calibration(
            head=fit_platt_scaling(result[HEAD_PROBABILITIES], is_head_correct),
            arc=fit_platt_scaling(result[ARC_PROBABILITIES], is_arc_correct),
        )
