"""Running a PyTorch network over many sentences in small padded batches, which is fastest on a CPU."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gumun.arrays.batching import batch_by_length, compute_padded_indices
from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import FloatArray, IntArray
from gumun.io.concurrency import SHUTDOWN_EVENT
from gumun.model_store.config import EncoderSettings, TransformerSettings

_MIN_LARGE_HIDDEN_SIZE = 256


class PaddedBatch(NamedTuple):
    sentence_indices: IntArray
    feature_ids: Tensor  # [max_length, batch_size, feature_count]
    lengths: Tensor | None  # on the CPU and in descending order; None if there is no padding
    token_indices: Tensor  # of its tokens, among those of all sentences
    padded_indices: Tensor  # of the same tokens, in the flattened [batch_size, max_length]


def _choose_batch_limits(settings: TransformerSettings) -> tuple[int, float]:
    """Return the maximum number of tokens in a batch, and the fraction of them that may be padding."""
    if settings.model_name:  # the transformer takes most of the time, and regroups a batch by subword count
        return 4096 if settings.pooling == "covering" else 1024, 0.2
    # A small LSTM is much faster without padding. A large one reads all its weights at each step, so it needs full
    # batches.
    is_large = isinstance(settings, EncoderSettings) and settings.hidden_size >= _MIN_LARGE_HIDDEN_SIZE
    return 2048, 0.3 if is_large else 0


class BatchRunner:
    """With `jobs`, that many batches run at once, each on one thread, so that no result depends on `jobs`."""

    def __init__(self, network: nn.Module, settings: TransformerSettings, jobs: int | None = None) -> None:
        self.device = next(network.parameters()).device
        self.max_batch_tokens, self._max_padding = _choose_batch_limits(settings)
        self.uses_all_cores = bool(jobs)
        torch.get_num_threads()  # fixes this thread's setting before the workers change theirs
        self._executor = ThreadPoolExecutor(jobs, initializer=torch.set_num_threads, initargs=(1,)) if jobs else None

    def map_batches[T](
        self, function: Callable[[PaddedBatch], T], feature_ids: IntArray, sentence_lengths: IntArray
    ) -> list[T]:
        """Return `function(batch)` for each batch of consecutive sentences, computed in inference mode."""
        offsets = compute_offsets(sentence_lengths)

        def run_batch(sentence_indices: IntArray) -> T:
            return function(self._build_batch(feature_ids, offsets, sentence_indices))

        batches = batch_by_length(sentence_lengths, self.max_batch_tokens, self._max_padding)
        return self._run_tasks(partial(run_batch, sentence_indices) for sentence_indices in batches)

    def predict_token_scores(
        self, function: Callable[..., Tensor], feature_ids: IntArray, sentence_lengths: IntArray, size: int
    ) -> FloatArray:
        """Return `[token_count, size]`. `function(feature_ids, lengths)` returns `[max_length, batch_size, size]`."""
        scores = torch.empty(len(feature_ids), size, device=self.device)

        def score_batch(batch: PaddedBatch) -> None:
            padded_scores = function(batch.feature_ids, batch.lengths).transpose(0, 1).flatten(0, 1)
            scores[batch.token_indices] = padded_scores[batch.padded_indices].float()

        self.map_batches(score_batch, feature_ids, sentence_lengths)
        return scores.cpu().numpy()

    def run_task[T](self, task: Callable[[], T]) -> T:
        """Return `task()`, computed on a thread and in the mode that a batch would be."""
        return self._run_tasks([task])[0]

    def _run_tasks[T](self, tasks: Iterable[Callable[[], T]]) -> list[T]:
        map_tasks = self._executor.map if self._executor else map
        return list(map_tasks(_run_in_inference_mode, tasks))

    def _build_batch(self, feature_ids: IntArray, offsets: IntArray, sentence_indices: IntArray) -> PaddedBatch:
        token_indices, is_token = compute_padded_indices(offsets, sentence_indices)
        lengths = None if is_token.all() else torch.from_numpy(is_token.sum(1))
        batch_ids = torch.from_numpy(feature_ids.take(token_indices.T, 0)).to(self.device).long()
        indices = torch.from_numpy(np.stack([token_indices[is_token], np.flatnonzero(is_token)])).to(self.device)
        return PaddedBatch(sentence_indices, batch_ids, lengths, *indices)


def _run_in_inference_mode[T](task: Callable[[], T]) -> T:
    if SHUTDOWN_EVENT.is_set():
        raise CancelledError
    with torch.inference_mode():
        return task()
