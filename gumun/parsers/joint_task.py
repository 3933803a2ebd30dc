"""Parsing with morphological analysis, as a task of the training loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.types import IntArray
from gumun.document.word_table import Column
from gumun.evaluation.morphology import score_morphology
from gumun.features.syllable_features import FormCharacters
from gumun.inference.backend import ArrayBatch
from gumun.parsers.config import ParserTrainingSettings
from gumun.parsers.network import ParserNetwork
from gumun.parsers.task import ParsingTask, select_sentence_states
from gumun.taggers.morphology.dataset import MorphologyTargets
from gumun.taggers.morphology.predictor import MorphologyPredictor

if TYPE_CHECKING:
    from gumun.parsers.dataset import ParserTrainingData

_COLUMN_METRICS = {"UPOS": Column.UPOS, "XPOS": Column.XPOS, "Lemmas": Column.LEMMA}


class JointTask(ParsingTask):
    def __init__(
        self,
        network: ParserNetwork,
        data: ParserTrainingData,
        settings: ParserTrainingSettings,
        morphology_targets: Sequence[MorphologyTargets],
    ) -> None:
        super().__init__(network, data, settings)
        self._morphology_targets = morphology_targets
        self._corpus_word_offsets = compute_offsets(compute_lengths([corpus.type_ids for corpus in data.corpora]))

    def _compute_decoder_losses(
        self, states: Tensor, sentence_indices: IntArray, word_indices: IntArray
    ) -> list[Tensor]:
        losses = super()._compute_decoder_losses(states, sentence_indices, word_indices)
        corpus_indices = self._corpus_indices[sentence_indices]
        for corpus_index in np.unique(corpus_indices).tolist():
            positions = np.flatnonzero(corpus_indices == corpus_index)
            decoder_index = self._data.decoder_indices[corpus_index]
            batch = self._morphology_targets[decoder_index].create_batch(
                self._data.decoder_indices[:corpus_index].count(decoder_index),
                word_indices[positions].T.ravel() - self._corpus_word_offsets[corpus_index],
            )
            word_states = select_sentence_states(states, positions).flatten(0, 1)
            loss = self.network.get_morphology_network(decoder_index).compute_loss(word_states, batch)
            losses.append(self._settings.morphology_weight * loss)
        return losses

    def _score_morphology(self, decoder_index: int, result: ArrayBatch) -> dict[str, float]:
        """Return the accuracy of each column that every word of the dev set has."""
        gold = self._data.decoder_specs[decoder_index].dev.table
        characters = FormCharacters(gold.get_column(Column.FORM))
        predictor = MorphologyPredictor(self._morphology_targets[decoder_index].config)
        predicted = predictor.decode_result(characters.lengths, characters.code_points, result)
        columns = {Column.LEMMA: predicted.lemmas, Column.XPOS: predicted.tags, Column.UPOS: predicted.upos}
        counts = score_morphology(gold, gold.replace_columns(columns))
        return {
            metric: round(counts[metric].f1, 2)
            for metric, column in _COLUMN_METRICS.items()
            if np.mean(gold.get_column(column).is_empty()) < 0.01
        }
