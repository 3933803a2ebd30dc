"""The character layers of the `joint` preset, which predict morphemes and tags from an encoder's word states.

A character is the sum of its n-gram embeddings. A convolution of width 3 within the word, plus a projection of the
word's state, feeds one residual layer. The label is chosen by an adaptive softmax (Grave et al. 2017): the first
layer has the frequent labels and one logit for all the others, so the second runs on about 1% of characters.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad, relu6

from gumun.arrays.types import IntArray
from gumun.inference.backend import ArrayBatch
from gumun.model_store.config import WordEncoderSettings
from gumun.nn.bilstm_encoder import INPUT_LIMIT
from gumun.nn.layers import MASKED_SCORE, apply_dropout, embed_features, upload_array
from gumun.taggers.morphology.backend import CharacterLayout, add_morphology, compute_character_layout
from gumun.taggers.morphology.config import FREQUENT_LABEL_COUNT, MorphologyConfig

NO_TARGET = -1
ACTIVATION_LIMIT = 6.0  # of `relu6`, which gives int8 quantization a fixed range
_MAX_CPU_WORDS = 1 << 11
_MAX_GPU_WORDS = 1 << 19


class MorphologyBatch(NamedTuple):
    """The training inputs and targets of consecutive words. A column that a word lacks has `NO_TARGET`."""

    character_counts: IntArray
    character_feature_ids: np.ndarray  # [character_count, feature_count]
    is_auxiliary: np.ndarray  # [word_count]
    label_ids: np.ndarray  # [character_count]
    upos_ids: np.ndarray
    feats_ids: np.ndarray


class MorphologyNetwork(nn.Module):
    """The layers of one treebank.

    Attributes:
        auxiliary_offset: It is added to the words of files that follow other conventions than the treebank's, so that
            the network can tell them apart. Inference never adds it.
        forbidden_labels: `[is_first, label_count]`, with 1 where a label cannot be predicted.
    """

    forbidden_labels: Tensor

    def __init__(
        self, vocabulary_size: int, state_size: int, config: MorphologyConfig, settings: WordEncoderSettings
    ) -> None:
        super().__init__()
        self.settings = settings
        hidden_size = settings.character_hidden_size
        self.embedding = nn.EmbeddingBag(vocabulary_size, settings.character_size, mode="sum")
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.norm = nn.LayerNorm(settings.character_size)
        self.convolution = nn.Linear(3 * settings.character_size, hidden_size)
        self.project = nn.Linear(state_size, 2 * hidden_size)
        self.auxiliary_offset = nn.Parameter(torch.zeros(2 * hidden_size))
        self.residual = nn.Linear(hidden_size, hidden_size)
        # The first logit stands for all rare labels. The second layer has one for every label, to keep their ids.
        self._frequent_count = FREQUENT_LABEL_COUNT
        self.frequent_labels = nn.Linear(hidden_size, 1 + self._frequent_count)
        self.labels = nn.Linear(hidden_size, len(config.labels))
        self.upos = nn.Linear(3 * hidden_size, len(config.upos))
        self.feats = nn.Linear(3 * hidden_size, len(config.feats))
        self.register_buffer("forbidden_labels", torch.zeros(2, len(config.labels)))

    def _encode(
        self, embedded: Tensor, states: Tensor, layout: CharacterLayout[Tensor], is_auxiliary: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the characters, `[character_count, size]`, and the words, `[word_count, 3 * size]`."""
        projected = self.project(states)
        if is_auxiliary is not None:
            projected = projected + is_auxiliary[:, None] * self.auxiliary_offset
        contexts, word_vectors = projected.chunk(2, 1)
        characters = self.norm(embedded).clamp(-INPUT_LIMIT, INPUT_LIMIT)
        continues_word = (1 - layout.is_first[:, None]).to(characters.dtype)
        previous = pad(characters, (0, 0, 1, 0))[:-1] * continues_word
        following = pad(characters * continues_word, (0, 0, 0, 1))[1:]
        hidden = self.convolution(torch.cat([previous, characters, following], 1))
        hidden = relu6(hidden + contexts.index_select(0, layout.word_indices))
        hidden = apply_dropout(hidden, self.settings.dropout, self.training)
        hidden = hidden + relu6(self.residual(hidden))
        edges = [hidden.index_select(0, indices) for indices in (layout.first_indices, layout.last_indices)]
        return hidden, torch.cat([relu6(word_vectors), *edges], 1)

    def compute_loss(self, states: Tensor, batch: MorphologyBatch) -> Tensor:
        """Return the summed loss for the words whose `states` are `[word_count, state_size]`."""

        def upload(array: np.ndarray) -> Tensor:
            return upload_array(array, states.device).long()

        def compute_cross_entropy(logits: Tensor, target_ids: np.ndarray) -> Tensor:
            return cross_entropy(logits.float(), upload(target_ids), ignore_index=NO_TARGET, reduction="sum")

        layout = CharacterLayout(*map(upload, compute_character_layout(batch.character_counts)))
        feature_ids = upload(batch.character_feature_ids)
        embedded = embed_features(self.embedding, feature_ids, self.settings.feature_dropout)
        characters, words = self._encode(embedded, states, layout, upload(batch.is_auxiliary))
        is_rare = batch.label_ids >= self._frequent_count
        frequent_ids = np.where(batch.label_ids == NO_TARGET, NO_TARGET, np.where(is_rare, 0, batch.label_ids + 1))
        rare_logits = self.labels(characters.index_select(0, upload(np.flatnonzero(is_rare))))
        return (
            compute_cross_entropy(self.frequent_labels(characters), frequent_ids)
            + compute_cross_entropy(rare_logits, batch.label_ids[is_rare])
            + compute_cross_entropy(self.upos(words), batch.upos_ids)
            + compute_cross_entropy(self.feats(words), batch.feats_ids)
        )

    def forward(
        self,
        embedded: Tensor,
        states: Tensor,
        word_indices: Tensor,
        is_first: Tensor,
        first_indices: Tensor,
        last_indices: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the label id of each character, and the UPOS id and the FEATS id of each word."""
        layout = CharacterLayout(word_indices, is_first, first_indices, last_indices)
        characters, words = self._encode(embedded, states, layout)
        label_masks = MASKED_SCORE * self.forbidden_labels
        frequent_masks = label_masks[:, : self._frequent_count]
        unused_count = self._frequent_count - frequent_masks.shape[1]
        frequent_masks = pad(pad(frequent_masks, (0, unused_count), value=MASKED_SCORE), (1, 0))
        label_ids = (self.frequent_labels(characters) + frequent_masks.index_select(0, is_first)).argmax(1) - 1
        rare_indices = (label_ids < 0).nonzero()[:, 0]
        rare_logits = self.labels(characters.index_select(0, rare_indices))
        rare_logits = rare_logits + label_masks.index_select(0, is_first.index_select(0, rare_indices))
        label_ids = label_ids.scatter(0, rare_indices, rare_logits.argmax(1))
        return label_ids, self.upos(words).argmax(1), self.feats(words).argmax(1)

    def add_predictions(self, result: ArrayBatch, request: ArrayBatch, states: Tensor) -> ArrayBatch:
        """Return `result` with the morphology that `request` asks for. `states` are those of all its words."""

        def predict(
            word_indices: IntArray, feature_ids: np.ndarray, layout: CharacterLayout[IntArray]
        ) -> list[np.ndarray]:
            arrays = (word_indices, feature_ids, *layout)
            indices, ids, *layout_tensors = (upload_array(array, states.device).long() for array in arrays)
            outputs = self(self.embedding(ids), states.index_select(0, indices), *layout_tensors)
            return [output.short().cpu().numpy() for output in outputs]

        return add_morphology(result, request, predict, _MAX_GPU_WORDS if states.is_cuda else _MAX_CPU_WORDS)
