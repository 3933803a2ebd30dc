"""Small layers that several networks share."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

MASKED_SCORE = -1e4  # a logit whose probability is 0, and that float16 can hold


def upload_array(array: np.ndarray, device: torch.device) -> Tensor:
    """Return `array` on `device`, without waiting for the work that is queued there."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def embed_features(embedding: nn.EmbeddingBag, feature_ids: Tensor, dropout_rate: float) -> Tensor:
    """Return the summed embeddings of each row of `feature_ids`. In training, random features are left out."""
    if not embedding.training:
        return embedding(feature_ids)
    dropout_mask = torch.rand(feature_ids.shape, device=feature_ids.device) >= dropout_rate
    return embedding(feature_ids, per_sample_weights=dropout_mask.float())


def apply_dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Apply dropout. On a CPU, uniform noise is several times faster to sample than PyTorch's Bernoulli noise."""
    if not training or not rate:
        return values
    mask = torch.rand(values.shape, device=values.device) >= rate
    return values * (mask.to(values.dtype) / (1 - rate))


def apply_id_dropout(ids: Tensor, rate: float, training: bool) -> Tensor:
    """Replace random ids with 0, which is the id of an unknown value."""
    if not training:
        return ids
    return ids * (torch.rand(ids.shape, device=ids.device) >= rate)


def run_packed_rnn(rnn: nn.Module, inputs: Tensor, lengths: Tensor | None) -> Tensor:
    """Return a recurrent layer's outputs for `inputs`, `[max_length, batch_size, input_size]`.

    A padded batch needs its `lengths`, in descending order and on the CPU. An unpadded batch passes None.
    """
    if lengths is None:
        return rnn(inputs)[0]
    if not isinstance(rnn, nn.RNNBase):  # a quantized layer takes padded inputs
        return rnn(inputs, lengths=lengths)[0]
    return pad_packed_sequence(rnn(pack_padded_sequence(inputs, lengths))[0])[0]


def fill_lengths(lengths: Tensor | None, batch: Tensor) -> Tensor:
    """Return `lengths`, or for None those of the unpadded `batch`, `[length, batch_size, ...]`."""
    return torch.full(batch.shape[1:2], len(batch)) if lengths is None else lengths


def bucket_distances(distances: Tensor, max_distance: int) -> Tensor:
    """Map signed distances to indices from 0 to `2 * max_distance`."""
    return distances.clamp(-max_distance, max_distance) + max_distance


class LSTMStack(nn.ModuleList):
    """One-layer LSTMs, each reading the previous one's output. Inference may replace them with quantized layers."""

    def __init__(self, input_size: int, hidden_size: int, layer_count: int, bidirectional: bool) -> None:
        output_size = 2 * hidden_size if bidirectional else hidden_size
        input_sizes = [input_size] + [output_size] * (layer_count - 1)
        super().__init__(nn.LSTM(size, hidden_size, bidirectional=bidirectional) for size in input_sizes)


class ScalarMix(nn.Module):
    """A learned weighted mean of layers, each normalized first (Peters et al. 2018)."""

    def __init__(self, layer_count: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(layer_count))

    def forward(self, layers: Sequence[Tensor]) -> Tensor:
        stacked = torch.stack(list(layers))
        normalized = layer_norm(stacked, stacked.shape[-1:])
        return torch.tensordot(self.weights.softmax(0).to(normalized.dtype), normalized, 1)
