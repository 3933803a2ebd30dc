"""The models of Kim, Kim, Whang and Lee (2021), "Hierarchical Learning for Semantic Role Labeling with Syntax
Information".

They depart from the paper in three ways. One pretrained encoder serves all three stages, where the paper has a second
one for the roles. The predicate is marked by the tokenizer's separator, not by a new token. A position is an eojeol,
not a subword.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from gumun.features.subwords import SubwordTokenizer
from gumun.inference.weights import read_weights, serialize_weights
from gumun.model_store.directory import WEIGHTS
from gumun.nn.crf import CRF
from gumun.nn.huggingface import PretrainedTransformer
from gumun.nn.layers import apply_dropout, fill_lengths
from gumun.nn.packing import PackedBatch
from gumun.nn.pretrained_modules import PretrainedModules
from gumun.nn.transformer_embedder import TransformerEmbedder
from gumun.taggers.semantic_roles.config import RoleConfig, RoleSettings
from gumun.taggers.semantic_roles.inputs import PREDICATE_COLUMN

_MAX_ARC_DISTANCE = 16  # longer arcs share one bias
_DISTANCE_BIAS_SCALE = 4
_RELATION_COUNT = 5  # to the predicate: itself, child, parent, grandchild and sibling
_RELATION_SCALE = 2
_MASKED_SCORE = -1e4
_MIN_CANDIDATE_LOGIT = -1.5  # below 0, so that the CRF decides on uncertain words too


class EncodedInstances(NamedTuple):
    states: Tensor  # [batch_size, length, size]
    is_padding: Tensor  # [batch_size, length]
    is_predicate: Tensor  # [batch_size, length]


class RoleOutput(NamedTuple):
    tag_scores: Tensor  # [length, batch_size, tag_count]
    position_logits: Tensor | None  # [batch_size, length]: whether each word is the predicate or its argument


class _TransformerStack(nn.ModuleList):
    def __init__(self, layer_count: int, settings: RoleSettings) -> None:
        size = settings.encoder.embedding_size
        super().__init__(
            nn.TransformerEncoderLayer(
                size,
                settings.decoder.attention_heads,
                dim_feedforward=2 * size,
                dropout=settings.encoder.dropout,
                activation="gelu",
                batch_first=True,
                norm_first=True,
            )
            for _ in range(layer_count)
        )

    def forward(self, states: Tensor, is_masked: Tensor) -> Tensor:
        for layer in self:
            states = layer(states, src_key_padding_mask=is_masked)
        return layer_norm(states, states.shape[2:])


class ArgumentIdentifier(nn.Module):
    """A parser with separate layers for heads and dependents, and a classifier of argument positions on its arcs."""

    def __init__(self, settings: RoleSettings) -> None:
        super().__init__()
        size = settings.encoder.embedding_size
        self.head_encoder = _TransformerStack(1, settings)
        self.dependent_encoder = _TransformerStack(1, settings)
        self.bilinear = nn.Linear(size, size)
        nn.init.zeros_(self.bilinear.weight)
        self.distance_bias = nn.Parameter(torch.zeros(2 * _MAX_ARC_DISTANCE + 1))
        self.word_projection = nn.Linear(3 * size, size)
        self.relation_projection = nn.Linear(_RELATION_COUNT, size)
        self.position_scorer = nn.Linear(size, 1)
        nn.init.constant_(self.position_scorer.bias, -2)  # few words are arguments

    def score_arcs(self, instances: EncodedInstances) -> tuple[Tensor, Tensor, Tensor]:
        """Return arc scores, and each word's states as a dependent and as a head.

        The scores are `[batch_size, dependent, head]`. Those of roots are on the diagonal.
        """
        states, is_padding, _ = instances
        dependents = self.dependent_encoder(states, is_padding)
        heads = self.head_encoder(states, is_padding)
        positions = torch.arange(states.shape[1], device=states.device)
        distances = (positions - positions[:, None]).clamp(-_MAX_ARC_DISTANCE, _MAX_ARC_DISTANCE)
        scores = self.bilinear(dependents) @ heads.transpose(1, 2) / states.shape[2] ** 0.5
        scores = scores + _DISTANCE_BIAS_SCALE * self.distance_bias[distances + _MAX_ARC_DISTANCE]
        return scores.masked_fill(is_padding[:, None], _MASKED_SCORE), dependents, heads

    def forward(self, instances: EncodedInstances) -> Tensor:
        """Return the logit that each word is the predicate or its argument, `[batch_size, length]`."""
        arc_scores, dependents, heads = self.score_arcs(instances)
        arcs = arc_scores.softmax(2).to(heads.dtype)
        predicate = instances.is_predicate[..., None].to(heads.dtype)
        child = arcs @ predicate
        parent = arcs.transpose(1, 2) @ predicate
        relation_features = torch.cat([predicate, child, parent, arcs @ child, arcs @ parent], 2)
        predicate_states = (predicate.transpose(1, 2) @ heads).expand_as(heads)
        word_features = torch.cat([dependents, arcs @ heads, predicate_states], 2)
        hidden = self.word_projection(word_features) + _RELATION_SCALE * self.relation_projection(relation_features)
        return self.position_scorer(gelu(hidden))[..., 0]


class RoleNetwork(nn.Module):
    """The paper's pipeline or, without `decoder.finds_arguments`, its baseline."""

    def __init__(
        self, pretrained_transformer: PretrainedTransformer, tag_names: Sequence[str], settings: RoleSettings
    ) -> None:
        super().__init__()
        self.pretrained_transformer = pretrained_transformer
        self.settings = settings
        size = settings.encoder.embedding_size
        self.transformer = TransformerEmbedder(pretrained_transformer, settings.encoder)
        self.norm = nn.LayerNorm(size)
        self.argument_identifier = ArgumentIdentifier(settings) if settings.decoder.identify_arguments else None
        if self.argument_identifier:
            self.argument_encoder = _TransformerStack(settings.decoder.layers, settings)
            self.predicate_embedding = nn.Parameter(torch.randn(size))
        self.dense = nn.Linear(2 * size if self.argument_identifier else size, size)
        self.project = nn.Linear(size, len(tag_names))
        self.crf = CRF(tag_names)

    @classmethod
    def load(cls, model_directory: Path, config: RoleConfig) -> RoleNetwork:
        """Return the saved network, in evaluation mode."""
        tokenizer = SubwordTokenizer.load(model_directory, config.settings.encoder)
        pretrained_transformer = PretrainedModules.rebuild(model_directory, tokenizer).transformer
        assert pretrained_transformer
        network = cls(pretrained_transformer, config.tags, config.settings)
        network.load_state_dict(read_weights(model_directory))
        return network.eval()

    def serialize_files(self) -> dict[str, bytes]:
        """Return the content of each model file except the config and the card, by name."""
        files = {WEIGHTS: serialize_weights(self)}
        files |= self.pretrained_transformer.tokenizer.serialize_files()
        return files | PretrainedModules(self.pretrained_transformer).serialize_files()

    def encode_instances(self, feature_ids: Tensor, lengths: Tensor | None = None) -> EncodedInstances:
        """Encode `[length, batch_size, feature_count]`. A padded batch needs its `lengths`, on the CPU."""
        embedded = self.transformer(feature_ids[..., :PREDICATE_COLUMN], lengths)
        return self._build_instances(embedded, feature_ids, fill_lengths(lengths, feature_ids))

    def _build_instances(self, embedded: Tensor, feature_ids: Tensor, lengths: Tensor) -> EncodedInstances:
        states = self.norm(embedded).transpose(0, 1)
        is_padding = (torch.arange(len(embedded)) >= lengths[:, None]).to(feature_ids.device, non_blocking=True)
        return EncodedInstances(states, is_padding, (feature_ids[..., PREDICATE_COLUMN].T > 0) & ~is_padding)

    def compute_scores(self, feature_ids: Tensor, lengths: Tensor | None = None) -> RoleOutput:
        """Score the positions, and then the tags. Training also uses the predicted positions, not the gold ones."""
        return self._score_instances(self.encode_instances(feature_ids, lengths))

    def score_packed(self, batch: PackedBatch) -> Tensor:
        """Return emission scores, `[word_count, tag_count]`."""

        def score_bucket(embedded: Tensor, feature_ids: Tensor, lengths: Tensor) -> Tensor:
            return self._score_instances(self._build_instances(embedded, feature_ids, lengths)).tag_scores

        assert batch.windows is not None
        return batch.map_buckets(score_bucket, self.transformer.embed_windows(batch.windows), batch.feature_ids)

    def _score_instances(self, instances: EncodedInstances) -> RoleOutput:
        states, is_padding, is_predicate = instances
        position_logits = None
        if self.argument_identifier:
            position_logits = self.argument_identifier(instances)
            is_candidate = ((position_logits > _MIN_CANDIDATE_LOGIT) & ~is_padding) | is_predicate
            marked_states = states + is_predicate[..., None] * self.predicate_embedding
            candidate_states = self.argument_encoder(marked_states, ~is_candidate) * is_candidate[..., None]
            states = torch.cat([states, candidate_states], 2)
        hidden = apply_dropout(gelu(self.dense(states)), self.settings.encoder.dropout, self.training)
        return RoleOutput(self.project(hidden).transpose(0, 1), position_logits)

    def forward(self, feature_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map `[length, batch_size, feature_count]` to emission scores, `[length, batch_size, tag_count]`."""
        return self.compute_scores(feature_ids, lengths).tag_scores
