"""KoELMo, of Hong, Na, Shin and Kim (2018), "KoELMo: Deep Contextualized Word Representations for Korean".

There are too many eojeols to predict, so each direction predicts the first and the last morpheme of the next one.
The paper specifies neither sizes nor a softmax; here one adaptive softmax serves all four predictions. A morpheme's
vector also encodes its tag and syllables.
"""

from __future__ import annotations

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from gumun.features.morpheme_features import MAX_MORPHEMES, MorphemeVocabularies
from gumun.features.vocabulary import PADDING_ID
from gumun.model_store.config import WordEncoderSettings
from gumun.model_store.directory import WEIGHTS, translate_load_errors
from gumun.model_store.manifest import LANGUAGE_MODEL_TASK, LanguageModelConfig, read_config
from gumun.model_store.migrations import migrate_weight_names
from gumun.nn.layers import ScalarMix, apply_dropout, fill_lengths
from gumun.nn.morpheme_encoder import MorphemeEncoder

_SOFTMAX_CUTOFFS = (1000, 8000)  # of the adaptive softmax's clusters, as frequency ranks of morphemes


class LanguageModelLayers(nn.Module):
    """The part of the language model that a parser retains."""

    def __init__(self, vocabularies: MorphemeVocabularies, settings: WordEncoderSettings) -> None:
        super().__init__()
        self.vocabularies = vocabularies
        self.settings = settings
        size = settings.hidden_size
        self.composer = MorphemeEncoder(vocabularies, size, settings)
        self.forward_lstms = nn.ModuleList(nn.LSTM(size, size) for _ in range(settings.layers))
        self.backward_lstms = nn.ModuleList(nn.LSTM(size, size) for _ in range(settings.layers))

    def forward(self, feature_ids: Tensor, lengths: Tensor | None = None) -> list[Tensor]:
        """Return the word vectors and each layer's states, as `[max_length, batch_size, 2 * hidden_size]`."""
        words = self.composer(feature_ids)
        max_length = len(feature_ids)
        reverse_indices = (fill_lengths(lengths, feature_ids) - 1 - torch.arange(max_length)[:, None]) % max_length
        reverse_indices = reverse_indices.to(words.device)[..., None].expand_as(words)
        layers = [torch.cat([words, words], 2)]
        forward_states = words
        backward_states = words.gather(0, reverse_indices)
        for forward_lstm, backward_lstm in zip(self.forward_lstms, self.backward_lstms, strict=True):
            forward_states = self._run_residual_lstm(forward_lstm, forward_states)
            backward_states = self._run_residual_lstm(backward_lstm, backward_states)
            layers.append(torch.cat([forward_states, backward_states.gather(0, reverse_indices)], 2))
        return layers

    def _run_residual_lstm(self, lstm: nn.Module, states: Tensor) -> Tensor:
        return states + lstm(apply_dropout(states, self.settings.dropout, self.training))[0]


class LanguageModel(nn.Module):
    def __init__(self, vocabularies: MorphemeVocabularies, settings: WordEncoderSettings) -> None:
        super().__init__()
        size = settings.hidden_size
        morpheme_count = max(2, vocabularies["morpheme"].size)
        self.layers = LanguageModelLayers(vocabularies, settings)
        self.output_projections = nn.ModuleList(nn.Sequential(nn.Linear(size, 2 * size), nn.GELU()) for _ in range(2))
        cutoffs = [cutoff for cutoff in _SOFTMAX_CUTOFFS if cutoff < morpheme_count] or [morpheme_count - 1]
        self.softmax = nn.AdaptiveLogSoftmaxWithLoss(size, morpheme_count, cutoffs, div_value=2.0, head_bias=True)

    @classmethod
    def load(cls, model_directory: Path) -> tuple[LanguageModel, LanguageModelConfig]:
        config = read_config(model_directory, LanguageModelConfig, LANGUAGE_MODEL_TASK)
        with translate_load_errors(model_directory):
            model = cls(MorphemeVocabularies.load(model_directory), config.settings.encoder)
            model.load_state_dict(migrate_weight_names(safetensors.torch.load_file(model_directory / WEIGHTS)))
        return model.eval(), config

    def forward(self, feature_ids: Tensor) -> Tensor:
        """Return the log probabilities of an unpadded batch, as `[2, length - 1, batch_size, 2]`.

        The first axis is the next or the previous word. The last axis is its first or its last morpheme.
        """
        morpheme_ids = feature_ids.unflatten(2, (MAX_MORPHEMES, -1))[..., 0]
        last_indices = (morpheme_ids != PADDING_ID).sum(2, keepdim=True) - 1
        boundary_ids = morpheme_ids.gather(2, torch.cat([torch.zeros_like(last_indices), last_indices], 2))
        forward_states, backward_states = self.layers(feature_ids)[-1].chunk(2, 2)
        next_projection, previous_projection = self.output_projections
        states = torch.stack([next_projection(forward_states[:-1]), previous_projection(backward_states[1:])])
        targets = torch.stack([boundary_ids[1:], boundary_ids[:-1]])
        with torch.autocast(feature_ids.device.type, enabled=False):  # the adaptive softmax would mix dtypes
            return self.softmax(states.float().reshape(targets.numel(), -1), targets.flatten()).output.view_as(targets)


class LanguageModelEmbedder(nn.Module):
    """A learned mix of a language model's layers, which are frozen unless they are trained jointly with the parser."""

    def __init__(self, layers: LanguageModelLayers, settings: WordEncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        # The name `pretrained` selects the pretrained learning rate, and float16 storage.
        self.pretrained = layers.requires_grad_(settings.language_model_tuning == "joint")
        self.scalar_mix = ScalarMix(layers.settings.layers + 1)
        self.projection = nn.Linear(2 * layers.settings.hidden_size, settings.embedding_size)

    def forward(self, feature_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        if self.settings.language_model_tuning != "joint":
            self.pretrained.eval()
        mixed = self.scalar_mix(self.pretrained(feature_ids, lengths))
        return self.projection(apply_dropout(mixed, self.settings.dropout, self.training))
