"""A tagger's PyTorch backends: one with small batches for a CPU, and one with packed batches for a GPU.

A tagger's network maps `(feature_ids, lengths)` to emission scores, `[max_length, batch_size, tag_count]`. Its method
`score_packed` maps a `PackedBatch` to `[token_count, tag_count]`. Both backends return `TAG_IDS`.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from torch import Tensor, nn

from gumun.decoding.packed_viterbi import decode_packed_viterbi
from gumun.decoding.viterbi import ViterbiDecoder
from gumun.inference.backend import CONTINUES_TOKEN, FEATURE_IDS, TAG_IDS, ArrayBatch, Backend
from gumun.inference.batch_runner import BatchRunner
from gumun.inference.packed_backend import PackedBackend, download_tensors
from gumun.model_store.config import TransformerSettings
from gumun.nn.layers import upload_array
from gumun.nn.packing import PackedBatch


def create_tagger_backend(
    network: nn.Module, settings: TransformerSettings, decoder: ViterbiDecoder, jobs: int | None = None
) -> Backend:
    """Return the backend that suits the device of `network`, which must be in evaluation mode when it is used."""
    if next(network.parameters()).is_cuda:
        return PackedTaggerBackend(network, decoder)
    return TorchTaggerBackend(network, settings, decoder, jobs)


class TorchTaggerBackend:
    """Scores small batches on `jobs` threads, and decodes the tags in NumPy."""

    def __init__(
        self, network: nn.Module, settings: TransformerSettings, decoder: ViterbiDecoder, jobs: int | None = None
    ) -> None:
        self.network = network
        self._decoder = decoder
        self._runner = BatchRunner(network, settings, jobs)
        self.uses_all_cores = self._runner.uses_all_cores

    def predict_batch(self, request: ArrayBatch) -> ArrayBatch:
        lengths = request.sentence_lengths
        tag_count = self._decoder.tag_count
        scores = self._runner.predict_token_scores(self.network, request[FEATURE_IDS], lengths, tag_count)
        tag_ids = self._decoder.decode(scores, lengths, request.arrays.get(CONTINUES_TOKEN))
        return ArrayBatch.create(lengths, tag_ids=tag_ids)


class PackedTaggerBackend(PackedBackend):
    """Scores and decodes a whole request at once, on the network's device."""

    def __init__(self, network: nn.Module, decoder: ViterbiDecoder) -> None:
        super().__init__(network)
        self.network = network
        self._score_packed = cast(Callable[[PackedBatch], Tensor], network.score_packed)
        self._transitions = upload_array(decoder.transitions, self.device)

    def predict_packed(self, batch: PackedBatch, request: ArrayBatch) -> ArrayBatch:
        host_mask = request.arrays.get(CONTINUES_TOKEN, np.zeros(request.token_count, bool))
        continues_token = upload_array(host_mask, self.device).long()
        scores = self._score_packed(batch).float()
        tag_ids = decode_packed_viterbi(batch.pack(scores), batch.pack(continues_token), self._transitions)
        return ArrayBatch.create(request.sentence_lengths, **download_tensors({TAG_IDS: batch.unpack(tag_ids)}))
