"""The parser's backend for the exported int8 graphs, on a CPU. It does not import PyTorch."""

from pathlib import Path

import numpy as np

from gumun.decoding.trees import ScoredBatch, decode_trees
from gumun.document.trees import TreeBatch
from gumun.features.featurizer import Featurizer
from gumun.inference.backend import FEATURE_IDS, ArrayBatch
from gumun.inference.onnx_backend import EncoderGraph, open_session
from gumun.parsers.backend import ParserOptions
from gumun.parsers.config import get_graph_names
from gumun.parsers.outputs import build_result
from gumun.taggers.morphology.backend import needs_morphology
from gumun.taggers.morphology.onnx_backend import MorphologyGraph


class OnnxParserBackend:
    uses_all_cores = False

    def __init__(self, model_directory: Path, featurizer: Featurizer, options: ParserOptions) -> None:
        arc_graph_name, label_graph_name = get_graph_names(options.treebank_index)
        self._options = options
        self._arc_graph = EncoderGraph(model_directory, arc_graph_name, featurizer.features.size)
        self._label_session = open_session((model_directory / label_graph_name).read_bytes())
        self._state_size = self._label_session.get_inputs()[0].shape[1]
        self._morphology_graph = None
        if featurizer.characters:
            self._morphology_graph = MorphologyGraph(
                model_directory, options.treebank_index, featurizer.characters.size
            )

    def predict_batch(self, request: ArrayBatch) -> ArrayBatch:
        lengths = request.sentence_lengths
        label_states = np.empty((request.token_count, self._state_size), np.float32)
        morphology_graph = self._morphology_graph if needs_morphology(request) else None
        states = np.empty((request.token_count, morphology_graph.state_size if morphology_graph else 0), np.float32)
        scored_batches = []
        for batch in self._arc_graph.run_batches(request[FEATURE_IDS], lengths):
            arc_scores, label_states[batch.token_indices] = batch.outputs[:2]
            if morphology_graph:
                states[batch.token_indices.T] = batch.outputs[2]
            scored_batches.append(ScoredBatch(batch.sentence_indices, arc_scores))
        trees = TreeBatch(decode_trees(scored_batches, lengths, self._options.constraint), lengths)
        (label_logits,) = self._label_session.run(None, {"states": label_states, "parents": trees.parents})
        result = build_result(trees, scored_batches, label_logits, self._options)
        return morphology_graph.add_predictions(result, request, states) if morphology_graph else result
