"""The pipeline component that finds named entities."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import safe_open

from gumun.decoding.viterbi import ViterbiDecoder
from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.features.featurizer import Featurizer
from gumun.inference.backend import TAG_IDS, Backend
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.model_store.directory import WEIGHTS, translate_load_errors
from gumun.model_store.manifest import read_config
from gumun.taggers.config import CRF_TRANSITIONS
from gumun.taggers.entities.config import GRAPH_FILE, TASK, EntityConfig
from gumun.taggers.entities.inputs import CharacterBatch, list_feature_names


class EntityPredictor:
    """A trained entity tagger.

    Args:
        model_directory: The model.
        analyzer: The source of morphemes, for a model with `encoder.kiwi`.
        device: `auto`, `cpu` or `cuda`. With `auto`, a model that has an ONNX graph runs on the CPU.
        jobs: The number of CPU threads for PyTorch.
        pytorch: Whether to run in PyTorch and float32, even where int8 is available.
        backend: Runs the network in another process, so that none is loaded here.

    Raises:
        GumunError: The model is damaged or has another task.
    """

    requires = frozenset({Layer.TEXT})
    provides = frozenset({Layer.ENTITIES})

    def __init__(
        self,
        model_directory: Path,
        analyzer: KiwiAnalyzer,
        device: str = "auto",
        jobs: int | None = None,
        pytorch: bool = False,
        backend: Backend | None = None,
    ) -> None:
        self.config = read_config(model_directory, EntityConfig, TASK)
        self._analyzer = analyzer
        encoder_settings = self.config.settings.encoder
        uses_graph = self.config.settings.has_graph and device != "cuda" and not pytorch
        with translate_load_errors(model_directory):
            self._featurizer = Featurizer.load(model_directory, encoder_settings, list_feature_names(encoder_settings))
            if backend:
                self.backend = backend
            elif uses_graph:
                self.backend = self._load_onnx_backend(model_directory)
            else:
                self.backend = self._load_torch_backend(model_directory, device, jobs, quantize=not pytorch)
        self.can_replicate_per_process = uses_graph
        self.uses_all_cores = self.backend.uses_all_cores

    @staticmethod
    def has_graph(model_directory: Path) -> bool:
        return read_config(model_directory, EntityConfig, TASK).settings.has_graph

    def _load_onnx_backend(self, model_directory: Path) -> Backend:
        from gumun.inference.onnx_backend import EncoderGraph, OnnxTaggerBackend

        with safe_open(model_directory / WEIGHTS, "np") as weights:
            decoder = ViterbiDecoder(self.config.tags, weights.get_tensor(CRF_TRANSITIONS))
        return OnnxTaggerBackend(EncoderGraph(model_directory, GRAPH_FILE, self._featurizer.features.size), decoder)

    def _load_torch_backend(self, model_directory: Path, device: str, jobs: int | None, quantize: bool) -> Backend:
        from gumun.inference.torch_backend import create_tagger_backend
        from gumun.inference.weights import prepare_for_inference
        from gumun.taggers.entities.network import EntityNetwork

        network = EntityNetwork.load(model_directory, self.config, self._featurizer)
        decoder = network.crf.create_decoder()
        network = prepare_for_inference(network, device, quantize)
        return create_tagger_backend(network, self.config.settings.encoder, decoder, jobs)

    def annotate_batch(self, batch: DocumentBatch) -> DocumentBatch:
        """Return `batch` with the entities of its passages replaced."""
        characters = CharacterBatch(batch.passages or (), self.config.settings.encoder)
        tag_ids = np.zeros(0, np.int64)
        if len(characters.lengths):
            request = characters.create_request(self._featurizer, self._analyzer, batch.cache)
            tag_ids = self.backend.predict_batch(request)[TAG_IDS]
        passage_entities = characters.decode_entities(tag_ids, self.config.tags)
        passages = [
            replace(passage, entities=entities, malformed_entities=())
            for passage, entities in zip(characters.passages, passage_entities, strict=True)
        ]
        return replace(batch, passages=passages)
