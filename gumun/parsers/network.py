"""A parser's network: one encoder, and a decoder for each treebank."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from torch import Tensor, nn

from gumun.features.featurizer import Featurizer
from gumun.inference.weights import read_weights
from gumun.nn.bilstm_encoder import BiLSTMEncoder
from gumun.nn.pretrained_modules import PretrainedModules
from gumun.parsers.biaffine import BiaffineScorer
from gumun.parsers.config import ParserConfig, ParserSettings
from gumun.parsers.decoder import Decoder
from gumun.parsers.stack_pointer.decoder import StackPointer
from gumun.taggers.morphology.config import MorphologyConfig
from gumun.taggers.morphology.network import MorphologyNetwork


class ParserNetwork(nn.Module):
    """`label_counts` has the number of labels of each treebank, and a joint network has `morphology_configs` too."""

    def __init__(
        self,
        featurizer: Featurizer,
        pretrained_modules: PretrainedModules,
        label_counts: Sequence[int],
        settings: ParserSettings,
        morphology_configs: Sequence[MorphologyConfig] = (),
    ) -> None:
        super().__init__()
        self.encoder = BiLSTMEncoder(featurizer, pretrained_modules, settings.encoder)
        self.decoders = nn.ModuleList(
            _create_decoder(self.encoder.output_size, label_count, settings) for label_count in label_counts
        )
        vocabulary_size = featurizer.characters.size if featurizer.characters else 0
        self.morphology = nn.ModuleList(
            MorphologyNetwork(vocabulary_size, self.encoder.output_size, config, settings.encoder)
            for config in morphology_configs
        )

    @classmethod
    def load(cls, model_directory: Path, config: ParserConfig, featurizer: Featurizer) -> ParserNetwork:
        """Return a saved network on the CPU, in float32 and in evaluation mode."""
        pretrained_modules = PretrainedModules.rebuild(model_directory, featurizer.subwords, featurizer.language_model)
        label_counts = [len(treebank.labels) for treebank in config.treebanks]
        morphology_configs = [treebank.morphology for treebank in config.treebanks if treebank.morphology]
        network = cls(featurizer, pretrained_modules, label_counts, config.settings, morphology_configs)
        network.load_state_dict(read_weights(model_directory))
        return network.eval()

    def get_decoder(self, treebank_index: int) -> Decoder:
        return cast(Decoder, self.decoders[treebank_index])

    def get_morphology_network(self, treebank_index: int) -> MorphologyNetwork:
        return cast(MorphologyNetwork, self.morphology[treebank_index])

    def forward(self, feature_ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Map `[max_length, batch_size, feature_count]` to the encoder's states, which a decoder reads."""
        return self.encoder(self.encoder.embed(feature_ids, lengths), lengths)


def _create_decoder(input_size: int, label_count: int, settings: ParserSettings) -> Decoder:
    if settings.decoder.kind == "biaffine":
        return BiaffineScorer(input_size, label_count, settings.decoder)
    return StackPointer(input_size, label_count, settings.decoder, settings.encoder.dropout)
