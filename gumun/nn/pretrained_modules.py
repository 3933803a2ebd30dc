"""The pretrained networks inside an encoder, whose architecture the encoder's settings do not describe."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import torch

from gumun.features.morpheme_features import MorphemeVocabularies
from gumun.model_store.config import TransformerSettings, WordEncoderSettings
from gumun.model_store.migrations import migrate_language_model_encoder
from gumun.nn.koelmo import LanguageModelLayers

if TYPE_CHECKING:
    from gumun.features.subwords import SubwordTokenizer
    from gumun.nn.huggingface import PretrainedTransformer

_TRANSFORMER_CONFIG = "transformer.json"
_LANGUAGE_MODEL_CONFIG = "language-model.json"


class PretrainedModules(NamedTuple):
    transformer: PretrainedTransformer | None = None
    language_model: LanguageModelLayers | None = None

    @classmethod
    def fetch(cls, settings: TransformerSettings, seed: int) -> PretrainedModules:
        """Load the transformer that `settings` name, if any. `seed` initializes a pooler that its files lack."""
        torch.manual_seed(seed)
        if not settings.model_name:
            return cls()
        from gumun.nn.huggingface import fetch_transformer

        return cls(fetch_transformer(settings))

    @classmethod
    def rebuild(
        cls,
        model_directory: Path,
        subword_tokenizer: SubwordTokenizer | None,
        language_model_vocabularies: MorphemeVocabularies | None = None,
    ) -> PretrainedModules:
        """Construct the modules of a saved model. The caller loads their weights."""
        transformer = None
        if subword_tokenizer:
            from gumun.nn.huggingface import rebuild_transformer

            values = json.loads((model_directory / _TRANSFORMER_CONFIG).read_bytes())
            transformer = rebuild_transformer(values, subword_tokenizer)
        language_model = None
        if language_model_vocabularies:
            values = json.loads((model_directory / _LANGUAGE_MODEL_CONFIG).read_bytes())
            settings = msgspec.convert(migrate_language_model_encoder(values), WordEncoderSettings)
            language_model = LanguageModelLayers(language_model_vocabularies, settings)
        return cls(transformer, language_model)

    def serialize_files(self) -> dict[str, bytes]:
        """Return the files that `rebuild` reads."""
        configs = {}
        if self.transformer:
            configs[_TRANSFORMER_CONFIG] = self.transformer.export_config()
        if self.language_model:
            configs[_LANGUAGE_MODEL_CONFIG] = msgspec.to_builtins(self.language_model.settings)
        return {name: json.dumps(config, indent=2, sort_keys=True).encode() for name, config in configs.items()}
