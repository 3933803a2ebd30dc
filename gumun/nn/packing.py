"""Many sentences on one device, without padding. This is how a GPU takes hundreds of thousands of tokens at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from gumun.arrays.batching import batch_by_length
from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import IntArray
from gumun.nn.layers import upload_array

if TYPE_CHECKING:
    from gumun.features.subword_windows import SubwordWindows

_MAX_BUCKET_PADDING = 0.5  # a GPU's time depends more on the number of buckets than on their size


class LengthBucket(NamedTuple):
    """Sentences of similar length, in descending order, for the layers that need a padded batch."""

    token_indices: Tensor  # [batch_size, max_length]. Padding repeats a sentence's last token.
    lengths: Tensor
    host_lengths: Tensor


class PackedBatch:
    """Consecutive sentences. A token tensor is `[token_count, ...]`, in the order of the text.

    The host computes only values for whole sentences, and no method waits for the device.

    Attributes:
        feature_ids: The token tensor of the network's inputs.
        windows: The input of the network's transformer, if it has one.
        positions: The token tensor of each token's index in its sentence.
    """

    def __init__(
        self,
        feature_ids: Tensor,
        sentence_lengths: IntArray,
        max_bucket_tokens: int,
        windows: SubwordWindows | None = None,
    ) -> None:
        self.feature_ids = feature_ids
        self.windows = windows
        device = feature_ids.device
        bucket_sentences = batch_by_length(sentence_lengths, max_bucket_tokens, _MAX_BUCKET_PADDING)
        order = np.concatenate(bucket_sentences)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        sorted_lengths = sentence_lengths[order]
        step_sizes = np.searchsorted(-sorted_lengths, -np.arange(sorted_lengths[0]))
        self._step_sizes = torch.from_numpy(step_sizes)
        # Where each sentence starts in the flattened buckets, concatenated.
        padded_lengths = np.concatenate([np.full(len(rows), sentence_lengths[rows[0]]) for rows in bucket_sentences])
        padded_starts = compute_offsets(padded_lengths)[ranks]
        starts = compute_offsets(sentence_lengths)[:-1]

        def upload(*arrays: IntArray) -> Tensor:
            return upload_array(np.stack(arrays), device)

        token_indices = torch.arange(len(feature_ids), device=device)
        sentence_values = upload(sentence_lengths, starts, ranks, padded_starts)
        token_starts, token_ranks, token_padded_starts = sentence_values[1:].repeat_interleave(
            sentence_values[0], 1, output_size=len(feature_ids)
        )
        self.positions = token_indices - token_starts
        self._padded_indices = token_padded_starts + self.positions
        self._packed_indices = upload(compute_offsets(step_sizes))[0, self.positions] + token_ranks
        self._source_indices = torch.empty_like(token_indices).scatter_(0, self._packed_indices, token_indices)

        self.buckets = []
        bucket_sizes = [len(rows) for rows in bucket_sentences]
        bucket_values = upload(starts[order], sorted_lengths).split(bucket_sizes, 1)
        for rows, (bucket_starts, lengths) in zip(bucket_sentences, bucket_values, strict=True):
            positions = torch.arange(int(sentence_lengths[rows[0]]), device=device).minimum(lengths[:, None] - 1)
            host_lengths = torch.from_numpy(sentence_lengths[rows])
            self.buckets.append(LengthBucket(bucket_starts[:, None] + positions, lengths, host_lengths))

    def pack(self, values: Tensor) -> PackedSequence:
        """Return a token tensor as the input of a recurrent layer."""
        return PackedSequence(values.index_select(0, self._source_indices), self._step_sizes)

    def unpack(self, sequence: PackedSequence) -> Tensor:
        """Return the output of a recurrent layer as a token tensor."""
        return sequence.data.index_select(0, self._packed_indices)

    def merge_buckets(self, bucket_values: list[Tensor]) -> Tensor:
        """Return one `[batch_size, max_length, ...]` tensor for each of `buckets` as a token tensor."""
        return torch.cat([values.flatten(0, 1) for values in bucket_values]).index_select(0, self._padded_indices)

    def map_buckets(self, function: Callable[..., Tensor], *token_tensors: Tensor) -> Tensor:
        """Return `function(*padded_tensors, host_lengths)` for every bucket, as a token tensor.

        The function's padded arguments and its result are `[max_length, batch_size, ...]`.
        """
        results = []
        for bucket in self.buckets:
            padded_tensors = [values[bucket.token_indices.T] for values in token_tensors]
            results.append(function(*padded_tensors, bucket.host_lengths).transpose(0, 1))
        return self.merge_buckets(results)
