"""The encoder of Cheon, Kim, Park and Kim (2018), "Character-Aware Neural Networks with Multi-Head Attention
Mechanism for Multilingual Named Entity Recognition".

It departs from the paper in two ways: a space is not a position, but a vector added to the adjacent characters; and
each BiGRU's output is normalized, not its gates.
"""

import numpy as np
import torch
from torch import Tensor, nn

from gumun.arrays.types import IntArray
from gumun.model_store.config import CharacterEncoderSettings
from gumun.nn.layers import apply_dropout, apply_id_dropout, run_packed_rnn
from gumun.nn.packing import PackedBatch


class CharacterAttentionEncoder(nn.Module):
    """Each position has two feature ids: its character, and its spacing."""

    tag_distributions: Tensor  # [vocabulary_size, tag_count]: how the training data tags each character

    def __init__(self, vocabulary_size: int, tag_count: int, settings: CharacterEncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.output_size = 2 * settings.hidden_size
        self.embedding = nn.Embedding(vocabulary_size, settings.embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.register_buffer("tag_distributions", torch.zeros(vocabulary_size, tag_count))
        input_sizes = [settings.embedding_size + tag_count] + [self.output_size] * (settings.layers - 1)
        self.layers = nn.ModuleList(nn.GRU(size, settings.hidden_size, bidirectional=True) for size in input_sizes)
        self.norms = nn.ModuleList(nn.LayerNorm(self.output_size) for _ in input_sizes)
        if settings.attention_heads:
            self.attention = nn.MultiheadAttention(self.output_size, settings.attention_heads)
            self.last_norm = nn.LayerNorm(self.output_size)

    def count_tags(self, feature_ids: IntArray, tag_ids: IntArray) -> None:
        """Set `tag_distributions` from all the positions of the training data."""
        counts = np.zeros(self.tag_distributions.shape, np.float32)
        np.add.at(counts, (feature_ids[:, 0], tag_ids), 1)
        self.tag_distributions.copy_(torch.from_numpy(counts / counts.sum(1, keepdims=True).clip(1)))

    def embed(self, feature_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map `[max_length, batch_size, 2]` to `[max_length, batch_size, embedding_size + tag_count]`."""
        character_ids = apply_id_dropout(feature_ids[..., 0], self.settings.feature_dropout, self.training)
        embedded = self.embedding(character_ids) + self.embedding(feature_ids[..., 1])
        return torch.cat([embedded, self.tag_distributions[character_ids]], -1)

    def forward(self, embedded: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Return `[max_length, batch_size, output_size]`. See `run_packed_rnn` for `lengths`."""
        states = apply_dropout(embedded, self.settings.input_dropout, self.training)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            states = apply_dropout(norm(run_packed_rnn(layer, states, lengths)), self.settings.dropout, self.training)
        if not self.settings.attention_heads:
            return states
        is_padding = None if lengths is None else (torch.arange(len(states)) >= lengths[:, None]).to(states.device)
        attended, _ = self.attention(states, states, states, is_padding, need_weights=False)
        return self.last_norm(states + apply_dropout(attended, self.settings.dropout, self.training))

    def encode_packed(self, batch: PackedBatch) -> Tensor:
        """Return `[token_count, output_size]`. This is for inference only."""
        return batch.map_buckets(self, self.embed(batch.feature_ids))
