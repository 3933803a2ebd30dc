"""The parser that fine-tuning starts from."""

from collections.abc import Sequence
from pathlib import Path

from gumun.features.featurizer import Featurizer
from gumun.model_store.directory import hash_weights, translate_load_errors
from gumun.parsers.config import TreebankConfig, read_parser_config
from gumun.parsers.network import ParserNetwork
from gumun.parsers.treebank import Treebank
from gumun.taggers.morphology.config import MorphologyConfig
from gumun.training.warm_start import LabelMapping, copy_weights


def _get_axes(layer_name: str) -> dict[str, tuple[int]]:
    return {f"{layer_name}.weight": (0,), f"{layer_name}.bias": (0,)}


class InitialParser:
    def __init__(self, model_directory: Path) -> None:
        self.config = read_parser_config(model_directory)
        with translate_load_errors(model_directory):
            self.digest = hash_weights(model_directory)
            self.featurizer = Featurizer.load(model_directory, self.config.settings.encoder)
            self.network = ParserNetwork.load(model_directory, self.config, self.featurizer)

    def find_decoder(self, name: str, treebank: Treebank) -> TreebankConfig | None:
        """Of the decoders that have the label scheme of `treebank`, return the one called `name`, or else the first."""
        candidates = [decoder for decoder in self.config.treebanks if treebank.uses_label_scheme(decoder.labels)]
        return min(candidates, key=lambda decoder: decoder.name != name, default=None)

    def copy_encoder(self, network: ParserNetwork, featurizer: Featurizer) -> None:
        source_vocabularies = self.featurizer.get_embedding_vocabularies()
        vocabularies = {
            name: (source_vocabularies[name], vocabulary)
            for name, vocabulary in featurizer.get_embedding_vocabularies().items()
        }
        copy_weights(self.network.encoder, network.encoder, vocabularies=vocabularies)

    def find_morphology_source(self, decoder: TreebankConfig | None) -> TreebankConfig:
        """Return the treebank whose character layers a decoder starts from. They are useful with any label scheme."""
        return decoder or self.config.treebanks[0]

    def copy_morphology(
        self,
        decoder: TreebankConfig | None,
        network: ParserNetwork,
        decoder_index: int,
        config: MorphologyConfig,
        featurizer: Featurizer,
    ) -> None:
        source = self.find_morphology_source(decoder)
        assert source.morphology and self.featurizer.characters and featurizer.characters
        copy_weights(
            self.network.get_morphology_network(self.config.treebanks.index(source)),
            network.get_morphology_network(decoder_index),
            vocabularies={"embedding.weight": (self.featurizer.characters, featurizer.characters)},
            labels=[
                LabelMapping(source.morphology.labels, config.labels, _get_axes("labels") | {"forbidden_labels": (1,)}),
                LabelMapping(source.morphology.upos, config.upos, _get_axes("upos")),
                LabelMapping(source.morphology.feats, config.feats, _get_axes("feats")),
            ],
        )

    def copy_decoder(
        self, source: TreebankConfig, network: ParserNetwork, decoder_index: int, label_names: Sequence[str]
    ) -> None:
        copy_weights(
            self.network.get_decoder(self.config.treebanks.index(source)),
            network.get_decoder(decoder_index),
            labels=[LabelMapping(source.labels, label_names, _get_axes("label") | {"forbidden_labels": (1,)})],
        )
