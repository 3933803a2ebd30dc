"""Running the exported character layers in ONNX Runtime. This module does not import PyTorch."""

from pathlib import Path

import numpy as np

from gumun.arrays.types import FloatArray, IntArray
from gumun.inference.backend import ArrayBatch
from gumun.inference.onnx_backend import QuantizedEmbedding, open_session
from gumun.taggers.morphology.backend import CharacterLayout, add_morphology
from gumun.taggers.morphology.config import get_character_embedding_name, get_morphology_graph_name

_MAX_BATCH_WORDS = 256  # a larger batch exceeds the CPU cache


class MorphologyGraph:
    def __init__(self, model_directory: Path, treebank_index: int, vocabulary_size: int) -> None:
        embedding_name = get_character_embedding_name(treebank_index)
        self._embedding = QuantizedEmbedding(model_directory, embedding_name, vocabulary_size)
        self._session = open_session((model_directory / get_morphology_graph_name(treebank_index)).read_bytes())
        self.state_size: int = self._session.get_inputs()[1].shape[1]

    def add_predictions(self, result: ArrayBatch, request: ArrayBatch, states: FloatArray) -> ArrayBatch:
        """Return `result` with the morphology that `request` asks for. `states` are those of all its words."""

        def predict(
            word_indices: IntArray, feature_ids: np.ndarray, layout: CharacterLayout[IntArray]
        ) -> list[np.ndarray]:
            inputs = {"embedded": self._embedding.sum_rows(feature_ids), "states": states.take(word_indices, 0)}
            return self._session.run(None, inputs | layout._asdict())

        return add_morphology(result, request, predict, _MAX_BATCH_WORDS)
