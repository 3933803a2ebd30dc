"""The encoder of the parsers and the entity tagger: a BiLSTM over the sum of each token's input vectors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor, nn

from gumun.features.featurizer import Featurizer
from gumun.features.morpheme_features import MORPHEME_FEATURE_COUNT
from gumun.model_store.config import EncoderSettings, WordEncoderSettings
from gumun.nn.koelmo import LanguageModelEmbedder
from gumun.nn.layers import LSTMStack, apply_dropout, embed_features, run_packed_rnn
from gumun.nn.morpheme_encoder import MorphemeEncoder
from gumun.nn.packing import PackedBatch
from gumun.nn.pretrained_modules import PretrainedModules

if TYPE_CHECKING:
    from gumun.nn.transformer_embedder import TransformerEmbedder

INPUT_LIMIT = 5.0  # on the magnitude of the LSTM's input, which gives int8 quantization a fixed range


class BiLSTMEncoder(nn.Module):
    """The inputs that `settings` select are feature embeddings, morphemes, a transformer and a language model.

    Attributes:
        columns: For each input module other than `embedding`, by attribute name, the columns of the feature ids that
            it reads.
    """

    transformer: TransformerEmbedder

    def __init__(
        self, featurizer: Featurizer, pretrained_modules: PretrainedModules, settings: EncoderSettings
    ) -> None:
        super().__init__()
        self.settings = settings
        self.pretrained_modules = pretrained_modules
        self.output_size = 2 * settings.hidden_size
        self.columns: dict[str, slice] = {}
        self._feature_count = len(featurizer.features.names)
        # Checkpoints store optimizer state by parameter index, so the order of these modules must not change.
        if settings.features:
            self.embedding = nn.EmbeddingBag(featurizer.features.size, settings.embedding_size, mode="sum")
            nn.init.normal_(self.embedding.weight, std=0.1)
        if featurizer.morphemes:
            assert isinstance(settings, WordEncoderSettings)
            composer = MorphemeEncoder(featurizer.morphemes, settings.embedding_size, settings)
            self._add_input("composer", composer, MORPHEME_FEATURE_COUNT)
        if pretrained_modules.transformer:
            from gumun.features.subwords import MAX_SUBWORDS
            from gumun.nn.transformer_embedder import TransformerEmbedder

            self._add_input("transformer", TransformerEmbedder(pretrained_modules.transformer, settings), MAX_SUBWORDS)
        if pretrained_modules.language_model:
            assert isinstance(settings, WordEncoderSettings)
            language_model = LanguageModelEmbedder(pretrained_modules.language_model, settings)
            self._add_input("language_model", language_model, MORPHEME_FEATURE_COUNT)
        self.norm = nn.LayerNorm(settings.embedding_size)
        self.layers = LSTMStack(settings.embedding_size, settings.hidden_size, settings.layers, bidirectional=True)

    def _add_input(self, name: str, module: nn.Module, column_count: int) -> None:
        start = max((columns.stop for columns in self.columns.values()), default=self._feature_count)
        self.columns[name] = slice(start, start + column_count)
        self.add_module(name, module)

    def embed(self, feature_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map `[max_length, batch_size, feature_count]` to `[max_length, batch_size, embedding_size]`."""
        vectors = [
            self.get_submodule(name)(feature_ids[..., columns], lengths) for name, columns in self.columns.items()
        ]
        if self.settings.features:
            vectors.append(self._embed_features(feature_ids.flatten(0, 1)).unflatten(0, feature_ids.shape[:2]))
        return sum(vectors[1:], vectors[0])

    def forward(self, embedded: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Return `[max_length, batch_size, output_size]`. See `run_packed_rnn` for `lengths`."""
        states = apply_dropout(self._normalize(embedded), self.settings.input_dropout, self.training)
        for layer in self.layers:
            states = apply_dropout(run_packed_rnn(layer, states, lengths), self.settings.dropout, self.training)
        return states

    def encode_packed(self, batch: PackedBatch) -> Tensor:
        """Return `[token_count, output_size]`, with one call to each LSTM. This is for inference only."""
        vectors = []
        for name, columns in self.columns.items():
            if name == "transformer":
                assert batch.windows is not None
                vectors.append(self.transformer.embed_windows(batch.windows))
            else:
                vectors.append(batch.map_buckets(self.get_submodule(name), batch.feature_ids[:, columns]))
        if self.settings.features:
            vectors.append(self._embed_features(batch.feature_ids))
        states = batch.pack(self._normalize(sum(vectors[1:], vectors[0])))
        for layer in self.layers:
            states, _ = layer(states)
        return batch.unpack(states)

    def _embed_features(self, feature_ids: Tensor) -> Tensor:
        return embed_features(self.embedding, feature_ids[:, : self._feature_count], self.settings.feature_dropout)

    def _normalize(self, embedded: Tensor) -> Tensor:
        return self.norm(embedded).clamp(-INPUT_LIMIT, INPUT_LIMIT)
