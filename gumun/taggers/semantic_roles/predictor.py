"""The pipeline component that labels semantic roles."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gumun.document.batch import DocumentBatch
from gumun.document.frames import Frame
from gumun.document.layers import Layer
from gumun.document.word_table import WordTable
from gumun.features.subwords import SubwordTokenizer
from gumun.inference.backend import TAG_IDS, ArrayBatch, Backend
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.model_store.directory import translate_load_errors
from gumun.model_store.manifest import read_config
from gumun.taggers.semantic_roles.config import TASK, RoleConfig
from gumun.taggers.semantic_roles.inputs import (
    MAX_SENTENCE_LENGTH,
    TOO_LONG_MESSAGE,
    PredicateInstances,
    fill_missing_frames,
    reject_long_sentences,
)


class RolePredictor:
    """A trained semantic role labeler.

    Args:
        model_directory: The model.
        analyzer: The source of morphology for sentences that have none.
        device: `auto`, `cpu` or `cuda`.
        jobs: The number of CPU threads.
        backend: Runs the network in another process, so that none is loaded here.

    Raises:
        GumunError: The model is damaged or has another task.
    """

    requires = frozenset({Layer.TOKENS})
    provides = frozenset({Layer.FRAMES})
    can_replicate_per_process = False
    needs_kiwi_for_text = True

    def __init__(
        self,
        model_directory: Path,
        analyzer: KiwiAnalyzer,
        device: str = "auto",
        jobs: int | None = None,
        backend: Backend | None = None,
    ) -> None:
        self.config = read_config(model_directory, RoleConfig, TASK)
        self.splits_punctuation = self.config.splits_punctuation
        self._analyzer = analyzer
        with translate_load_errors(model_directory):
            self._tokenizer = SubwordTokenizer.load(model_directory, self.config.settings.encoder)
            self.backend = backend or self._load_backend(model_directory, device, jobs)
        self.uses_all_cores = self.backend.uses_all_cores

    @staticmethod
    def has_graph(model_directory: Path) -> bool:
        return False

    def _load_backend(self, model_directory: Path, device: str, jobs: int | None) -> Backend:
        from gumun.inference.torch_backend import create_tagger_backend
        from gumun.inference.weights import prepare_for_inference
        from gumun.taggers.semantic_roles.network import RoleNetwork

        network = RoleNetwork.load(model_directory, self.config)
        decoder = network.crf.create_decoder()
        network = prepare_for_inference(network, device, quantize=True)
        return create_tagger_backend(network, self.config.settings.encoder, decoder, jobs)

    def annotate_batch(self, batch: DocumentBatch) -> DocumentBatch:
        """Return `batch` with the arguments of its frames replaced. Unmarked predicates are identified first.

        A sentence that is too long is reported, and gets an `# error` comment and no frames.
        """
        words = batch.get_words()
        is_too_long = words.sentence_lengths > MAX_SENTENCE_LENGTH
        usable_indices = np.flatnonzero((words.sentence_lengths > 0) & ~is_too_long)
        frames: list[list[Frame] | None] = [[] for _ in range(len(words))]
        if len(usable_indices):
            input_frames = [batch.frames[index] if batch.frames else None for index in usable_indices.tolist()]
            predictions = self._predict_frames(words.select_sentences(usable_indices), input_frames)
            for index, sentence_frames in zip(usable_indices, predictions, strict=True):
                frames[index] = sentence_frames
        errors = dict.fromkeys(np.flatnonzero(is_too_long).tolist(), TOO_LONG_MESSAGE)
        return replace(reject_long_sentences(batch), words=words.replace_columns({}, errors), frames=frames)

    def _predict_frames(self, words: WordTable, input_frames: list[list[Frame] | None]) -> list[list[Frame]]:
        frames = fill_missing_frames(words, input_frames, self._analyzer)
        if not any(frames):
            return frames
        instances = PredicateInstances(words, frames, self._tokenizer, self._analyzer)
        result = self.backend.predict_batch(ArrayBatch.create(instances.lengths, feature_ids=instances.feature_ids))
        return instances.decode_frames(result[TAG_IDS], self.config.tags)
