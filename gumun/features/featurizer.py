"""A model's conversion of words to the integer ids that its encoder takes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.features.morpheme_features import MorphemeVocabularies
from gumun.features.syllable_features import WORD_FEATURE_NAMES, EncodedForms, encode_forms
from gumun.features.vocabulary import Vocabulary
from gumun.features.word_columns import WordColumns
from gumun.features.word_features import FEATURE_NAMES, encode_word_features
from gumun.model_store.config import EncoderSettings

if TYPE_CHECKING:
    from gumun.features.subwords import SubwordTokenizer

FEATURES_FILE = "features.txt"
_CHARACTERS_FILE = "characters.txt"
_LANGUAGE_MODEL_PREFIX = "language-model-"


class Featurizer(NamedTuple):
    """The vocabularies of a model. A word's ids are the concatenation of each field's ids, in this order.

    Every model has `features`, even if its encoder ignores them, because they identify the tags that it knows.
    A joint model's are features of the form alone, and it also has `characters`, which its character layers read.
    """

    features: Vocabulary
    morphemes: MorphemeVocabularies | None = None
    subwords: SubwordTokenizer | None = None
    language_model: MorphemeVocabularies | None = None
    characters: Vocabulary | None = None

    @classmethod
    def load(
        cls, model_directory: Path, settings: EncoderSettings, feature_names: list[str] = FEATURE_NAMES
    ) -> Featurizer:
        """Read the vocabularies that `settings` uses.

        Raises:
            ValueError: The stored features are not `feature_names`.
        """
        features = Vocabulary((model_directory / FEATURES_FILE).read_bytes())
        characters = None
        if settings.is_joint:
            feature_names = WORD_FEATURE_NAMES
            characters = Vocabulary((model_directory / _CHARACTERS_FILE).read_bytes())
        if features.names != feature_names:
            raise ValueError(f"{FEATURES_FILE} does not list the features {', '.join(feature_names)}")
        morphemes = None
        subwords = None
        language_model = None
        if settings.morphemes != "none":
            morphemes = MorphemeVocabularies.load(model_directory)
        if settings.model_name:
            from gumun.features.subwords import SubwordTokenizer

            subwords = SubwordTokenizer.load(model_directory, settings)
        if settings.language_model:
            language_model = MorphemeVocabularies.load(model_directory, _LANGUAGE_MODEL_PREFIX)
        return cls(features, morphemes, subwords, language_model, characters)

    def serialize_files(self) -> dict[str, bytes]:
        """Return the content of each file that `load` reads, by name."""
        files = {FEATURES_FILE: self.features.text}
        if self.characters:
            files[_CHARACTERS_FILE] = self.characters.text
        if self.morphemes:
            files |= self.morphemes.serialize_files()
        if self.subwords:
            files |= self.subwords.serialize_files()
        if self.language_model:
            files |= self.language_model.serialize_files(_LANGUAGE_MODEL_PREFIX)
        return files

    def get_embedding_vocabularies(self) -> dict[str, Vocabulary]:
        """Return the vocabularies that training builds, by the name of their table among the encoder's weights."""
        vocabularies = {"embedding.weight": self.features}
        for unit, vocabulary in (self.morphemes or {}).items():
            vocabularies[f"composer.tables.{unit}.weight"] = vocabulary
        return vocabularies

    def encode_words(self, words: WordColumns, feature_ids: IntArray | None = None) -> IntArray:
        """Return `[word_count, input_count]`. `feature_ids` is the result of `encode_word_features`, if it is known."""
        if feature_ids is None:
            feature_ids = encode_word_features(self.features, words)
        encoders = (self.morphemes, self.subwords, self.language_model)
        other_ids = [encoder.encode_words(words) for encoder in encoders if encoder]
        return np.concatenate([feature_ids, *other_ids], 1, dtype=np.int32) if other_ids else feature_ids

    def encode_forms(self, forms: StringArray, analysis_mask: BoolArray) -> EncodedForms:
        """Return a joint model's inputs, which include the characters of the words in `analysis_mask`."""
        assert self.characters is not None
        encoded = encode_forms(forms, self.features, self.characters, analysis_mask)
        return encoded._replace(feature_ids=self.add_encoder_inputs(encoded.feature_ids, forms))

    def add_encoder_inputs(self, feature_ids: IntArray, forms: StringArray) -> IntArray:
        """Return a joint model's `feature_ids`, followed by the subword ids of `forms` if it has a transformer."""
        return self.encode_words(WordColumns(forms, forms, forms), feature_ids)
