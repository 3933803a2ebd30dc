"""The loss and the dev score of an entity tagger, for the training loop."""

import numpy as np
import torch

from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import IntArray
from gumun.evaluation.entities import normalize_entity_spans
from gumun.evaluation.span_metrics import SpanCounts
from gumun.inference.backend import TAG_IDS, ArrayBatch
from gumun.inference.torch_backend import create_tagger_backend
from gumun.nn.layers import upload_array
from gumun.taggers.entities.inputs import CharacterBatch
from gumun.taggers.entities.network import EntityNetwork
from gumun.taggers.entities.training_data import EncodedPassages
from gumun.training.loop import Task


class EntityTask(Task):
    """For the loop, a sentence is a line of a passage, and a word is a character.

    Args:
        sampling_rates: The expected number of occurrences of each line in an epoch.
    """

    network: EntityNetwork

    def __init__(
        self,
        network: EntityNetwork,
        train: EncodedPassages,
        sampling_rates: np.ndarray,
        dev: CharacterBatch,
        dev_request: ArrayBatch,
    ) -> None:
        self.network = network
        self._train = train
        self._sampling_rates = sampling_rates
        self._dev = dev
        self._dev_request = dev_request
        self._line_offsets = compute_offsets(train.line_lengths)
        self.sentence_lengths = train.line_lengths.clip(max=network.settings.training.max_length or None)
        self.words_per_epoch = max(1, round(self.sentence_lengths @ sampling_rates))

    def sample_epoch(self, epoch: int, rng: np.random.Generator) -> IntArray:
        repeat_counts = (self._sampling_rates + rng.random(len(self.sentence_lengths))).astype(np.int64)
        return rng.permutation(np.repeat(np.arange(len(self.sentence_lengths)), repeat_counts))

    def compute_loss(self, sentence_indices: IntArray, rng: np.random.Generator) -> torch.Tensor:
        device = self._train.feature_ids.device
        line_starts = upload_array(self._line_offsets[sentence_indices], device)
        length = int(self.sentence_lengths[sentence_indices[0]])  # of every line in the batch
        positions = torch.arange(length, device=device)[:, None] + line_starts
        scores = self.network(self._train.feature_ids[positions].long())
        return self.network.crf.compute_loss(scores, self._train.tag_ids[positions].long())

    def evaluate(self) -> tuple[float, dict[str, float]]:
        crf = self.network.crf
        backend = create_tagger_backend(self.network, self.network.settings.encoder, crf.create_decoder())
        predictions = self._dev.decode_entities(backend.predict_batch(self._dev_request)[TAG_IDS], crf.tag_names)
        counts = SpanCounts()
        for passage, entities in zip(self._dev.passages, predictions, strict=True):
            gold_spans = normalize_entity_spans(passage, passage.all_entities)
            counts.add_spans(gold_spans, normalize_entity_spans(passage, entities))
        return counts.compute_dev_scores()
