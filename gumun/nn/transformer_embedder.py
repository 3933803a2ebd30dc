"""One vector for each token, pooled from a pretrained transformer's states for its subwords."""

from __future__ import annotations

import re
from contextlib import nullcontext
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from gumun.arrays.batching import batch_by_length, compute_padded_indices
from gumun.arrays.segments import compute_offsets, compute_segment_ids, concatenate_ranges
from gumun.arrays.types import IntArray
from gumun.features.subword_windows import SubwordWindower, SubwordWindows
from gumun.features.vocabulary import PADDING_ID
from gumun.model_store.config import TransformerSettings
from gumun.nn.layers import ScalarMix, apply_dropout, upload_array
from gumun.nn.sample_text import build_calibration_words

if TYPE_CHECKING:
    from gumun.nn.huggingface import PretrainedTransformer

_MAX_POSITIONS = 512  # attention's cost is quadratic, and few encoders were trained on more
_RESERVED_POSITIONS = 2  # RoBERTa numbers positions from 2
_LAYER_INDEX = re.compile(r"\.(\d+)\.")
_GPU_BATCH_SUBWORDS = 1 << 15
_CPU_BATCH_SUBWORDS = 1 << 11
# cuDNN's attention is omitted, because it compiles a plan for each new shape, and nearly every batch has one.
_GPU_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TransformerEmbedder(nn.Module):
    def __init__(self, transformer: PretrainedTransformer, settings: TransformerSettings) -> None:
        super().__init__()
        self.settings = settings
        self._tokenizer = transformer.tokenizer
        # The name `pretrained` selects the pretrained learning rate, and float16 storage.
        self.pretrained = transformer.model.requires_grad_(not settings.frozen)
        self._freeze_lower_layers()
        config = self.pretrained.config
        self.scalar_mix = ScalarMix(config.num_hidden_layers) if settings.mix_layers else None
        pooled_sizes = {"ends": 2 * config.hidden_size, "sum": config.hidden_size, "covering": config.hidden_size + 1}
        self.projection = nn.Linear(pooled_sizes[settings.pooling], settings.embedding_size)

        prefix_ids = self._tokenizer.prefix_token_ids
        suffix_ids = self._tokenizer.suffix_token_ids
        position_count = getattr(config, "max_position_embeddings", _MAX_POSITIONS) - _RESERVED_POSITIONS
        width = min(position_count, _MAX_POSITIONS) - len(prefix_ids) - len(suffix_ids)
        self.windower = SubwordWindower(width, prefix_ids, suffix_ids)

    def _freeze_lower_layers(self) -> None:
        """Freeze the first `frozen_layers` layers, and the subword embeddings, few of which a treebank covers."""
        self.pretrained.get_input_embeddings().requires_grad_(False)
        if not self.settings.frozen_layers:
            return
        for name, parameter in self.pretrained.named_parameters():
            match = _LAYER_INDEX.search(name)
            if match and int(match[1]) >= self.settings.frozen_layers:
                break
            parameter.requires_grad_(False)

    def embed_sample(self) -> Tensor:
        """Embed some ordinary text, so that a quantizer can observe the activations."""
        return self(torch.from_numpy(self._tokenizer.encode_words(build_calibration_words()))[:, None])

    def forward(self, subword_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map `[max_length, batch_size, MAX_SUBWORDS]` to `[max_length, batch_size, embedding_size]`."""
        max_length, batch_size, _ = subword_ids.shape
        host_ids = subword_ids.transpose(0, 1).cpu().numpy()
        if lengths is not None:
            is_token = np.arange(max_length) < lengths.numpy()[:, None]
            host_ids = np.where(is_token[..., None], host_ids, PADDING_ID)
        token_ids = host_ids.reshape(batch_size * max_length, -1)
        windows = self.windower.build_windows(token_ids, np.full(batch_size, max_length))
        return self.embed_windows(windows).unflatten(0, (batch_size, max_length)).transpose(0, 1)

    def embed_windows(self, windows: SubwordWindows) -> Tensor:
        """Return `[token_count, embedding_size]`."""
        if self.settings.frozen:
            self.pretrained.eval()
        states, state_indices = self._encode_windows(windows)
        pooled = self._pool_subwords(states, state_indices[windows.is_selected], windows.subword_counts)
        return self.projection(apply_dropout(pooled, self.settings.input_dropout, self.training))

    def _encode_windows(self, windows: SubwordWindows) -> tuple[Tensor, IntArray]:
        """Return the states of padded batches as `[row_count, hidden_size]`, and the row of each window position."""
        if self.projection.weight.is_cuda:  # the number of calls costs more than padding does
            batches = batch_by_length(windows.window_lengths, _GPU_BATCH_SUBWORDS, 0.5)
        else:
            batches = batch_by_length(windows.window_lengths, _CPU_BATCH_SUBWORDS, 0.25 if self.training else 0.1)
        window_offsets = compute_offsets(windows.window_lengths)
        first_rows = np.empty_like(windows.window_lengths)
        states = []
        row_count = 0
        for window_indices in batches:
            positions, mask = compute_padded_indices(window_offsets, window_indices)
            input_ids = np.where(mask, windows.input_ids[positions], self.pretrained.config.pad_token_id or 0)
            with sdpa_kernel(_GPU_ATTENTION_BACKENDS) if self.projection.weight.is_cuda else nullcontext():
                states.append(self._run_transformer(*self._upload(np.stack([input_ids, mask]))).flatten(0, 1))
            first_rows[window_indices] = row_count + np.arange(0, mask.size, mask.shape[1])
            row_count += mask.size
        return torch.cat(states), concatenate_ranges(first_rows, windows.window_lengths)

    def _run_transformer(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        if self.scalar_mix is None:
            return self.pretrained(input_ids, attention_mask=attention_mask)[0]
        outputs = self.pretrained(input_ids, attention_mask=attention_mask, output_hidden_states=True)
        return self.scalar_mix(outputs.hidden_states[1:])

    def _pool_subwords(self, states: Tensor, subword_rows: IntArray, subword_counts: IntArray) -> Tensor:
        """Return one vector for each token. `subword_rows` has the row of `states` for each subword."""
        if self.settings.pooling == "sum":
            rows, token_indices = self._upload(np.stack([subword_rows, compute_segment_ids(subword_counts)]))
            return states.new_zeros(len(subword_counts), states.shape[1]).index_add(0, token_indices, states[rows])
        offsets = compute_offsets(subword_counts)
        last_rows = subword_rows.take(offsets[1:] - 1, mode="clip")
        if self.settings.pooling == "ends":
            first_rows = subword_rows.take(offsets[:-1], mode="clip")
            return states[self._upload(np.stack([first_rows, last_rows], 1))].flatten(1)
        # A token is a character, and has the subwords that start at it. The last subword so far covers it.
        starts_subword = self._upload(subword_counts[:, None] > 0).to(states.dtype)
        return torch.cat([states.index_select(0, self._upload(last_rows)), starts_subword], 1)

    def _upload(self, array: np.ndarray) -> Tensor:
        return upload_array(array, self.projection.weight.device)
