"""The network of an entity tagger: a character encoder, a linear layer and a CRF."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from gumun.features.featurizer import Featurizer
from gumun.inference.weights import read_weights, serialize_weights
from gumun.model_store.directory import WEIGHTS
from gumun.nn.bilstm_encoder import BiLSTMEncoder
from gumun.nn.character_attention import CharacterAttentionEncoder
from gumun.nn.crf import CRF
from gumun.nn.packing import PackedBatch
from gumun.nn.pretrained_modules import PretrainedModules
from gumun.taggers.entities.config import GRAPH_FILE, EntityConfig, EntitySettings


class _TagScorer(nn.Module):
    def __init__(self, input_size: int, tag_count: int) -> None:
        super().__init__()
        self.project = nn.Linear(input_size, tag_count)

    def forward(self, states: Tensor) -> Tensor:
        return self.project(states)


class EntityNetwork(nn.Module):
    encoder: BiLSTMEncoder | CharacterAttentionEncoder

    def __init__(
        self,
        featurizer: Featurizer,
        pretrained_modules: PretrainedModules,
        tag_names: Sequence[str],
        settings: EntitySettings,
    ) -> None:
        super().__init__()
        self.featurizer = featurizer
        self.pretrained_modules = pretrained_modules
        self.settings = settings
        if settings.encoder.kind == "char-attention":
            self.encoder = CharacterAttentionEncoder(featurizer.features.size, len(tag_names), settings.encoder)
        else:
            self.encoder = BiLSTMEncoder(featurizer, pretrained_modules, settings.encoder)
        self.scorer = _TagScorer(self.encoder.output_size, len(tag_names))
        self.crf = CRF(tag_names)

    @classmethod
    def load(cls, model_directory: Path, config: EntityConfig, featurizer: Featurizer) -> EntityNetwork:
        """Return the saved network, in evaluation mode."""
        pretrained_modules = PretrainedModules.rebuild(model_directory, featurizer.subwords)
        network = cls(featurizer, pretrained_modules, config.tags, config.settings)
        network.load_state_dict(read_weights(model_directory))
        return network.eval()

    def forward(self, feature_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map `[length, batch_size, feature_count]` to emission scores, `[length, batch_size, tag_count]`."""
        return self.scorer(self.encoder(self.encoder.embed(feature_ids, lengths), lengths))

    def score_packed(self, batch: PackedBatch) -> Tensor:
        """Return emission scores, `[character_count, tag_count]`."""
        return self.scorer(self.encoder.encode_packed(batch))

    def serialize_files(self) -> dict[str, bytes]:
        """Return the content of each model file except the config and the card, by name."""
        files = {WEIGHTS: serialize_weights(self)}
        files |= self.featurizer.serialize_files()
        files |= self.pretrained_modules.serialize_files()
        if self.settings.has_graph:
            from gumun.inference.onnx_export import export_encoder_graph

            assert isinstance(self.encoder, BiLSTMEncoder)
            files[GRAPH_FILE] = export_encoder_graph(self.encoder, self.scorer)
        return files
