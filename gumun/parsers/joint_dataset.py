"""The training data of the `joint` preset, whose features are stored once for each distinct form."""

from __future__ import annotations

import os
from collections.abc import Buffer, Iterator, Sequence
from fnmatch import fnmatchcase

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.strings import StringArray, factorize_hashes
from gumun.arrays.types import BoolArray, IntArray
from gumun.features.featurizer import Featurizer
from gumun.features.syllable_features import FormCharacters, build_syllable_vocabulary, look_up_features
from gumun.inference.backend import ArrayBatch
from gumun.parsers.dataset import EncodedInputs, ParserTrainingData
from gumun.parsers.joint_task import JointTask
from gumun.parsers.network import ParserNetwork
from gumun.parsers.treebank import Treebank
from gumun.taggers.morphology.backend import add_characters
from gumun.taggers.morphology.dataset import CharacterFeatures, MorphologyCorpus, MorphologyTargets

_LARGE_CORPUS_WORDS = 1_000_000


class JointTrainingData(ParserTrainingData):
    """Each decoder also has morphology targets, from those of its words that have the column."""

    _morphology_targets: list[MorphologyTargets]

    def _encode_inputs(self) -> EncodedInputs:
        type_forms = [corpus.word_types.forms for corpus in self.corpora]
        forms = StringArray.concatenate(type_forms)
        distinct_indices, all_form_ids = factorize_hashes(forms.compute_hashes())
        form_ids: list[np.ndarray] = np.split(
            all_form_ids.astype(np.int32), compute_offsets(compute_lengths(type_forms))[1:-1]
        )
        forms = forms[distinct_indices]
        word_form_ids = [ids[corpus.type_ids] for ids, corpus in zip(form_ids, self.corpora, strict=True)]
        characters = FormCharacters(forms)
        featurizer = self._build_featurizer_from_forms(characters, word_form_ids)
        assert featurizer.characters is not None

        character_ids = look_up_features(featurizer.characters, characters.extract_character_features())
        self._encode_morphology(form_ids, CharacterFeatures(character_ids, characters.offsets))
        feature_ids = look_up_features(featurizer.features, characters.extract_word_features())
        return EncodedInputs(
            featurizer,
            tag_sets={targets.tag_set for targets in self._morphology_targets},
            feature_table=featurizer.add_encoder_inputs(feature_ids, forms),
            row_index_variants=[[ids] for ids in word_form_ids],
            dev_requests=[{"": _create_request(featurizer, split.dev)} for split in self.splits],
        )

    def _build_featurizer_from_forms(self, characters: FormCharacters, word_form_ids: Sequence[IntArray]) -> Featurizer:
        form_counts = np.zeros(len(characters.lengths))
        for ids, corpus, rates in zip(word_form_ids, self.corpora, self.sampling_rates, strict=True):
            # The words of a file that is repeated count for more, but less than in proportion.
            weights = np.repeat(np.sqrt(np.maximum(rates, 1)), corpus.sentence_lengths)
            form_counts += np.bincount(ids, weights, len(form_counts))
        min_count = self._settings.encoder.min_count
        training = self._settings.training
        previous = self._initial.featurizer if self._initial else None
        transformer = self._pretrained_modules.transformer
        return Featurizer(
            build_syllable_vocabulary(
                characters.extract_word_features(),
                form_counts,
                min_count,
                training.max_features,
                previous.features if previous else None,
            ),
            subwords=transformer.tokenizer if transformer else None,
            characters=build_syllable_vocabulary(
                characters.extract_character_features(),
                np.repeat(form_counts, characters.lengths),
                min_count,
                training.max_character_features,
                previous.characters if previous else None,
            ),
        )

    def _encode_morphology(self, form_ids: Sequence[IntArray], characters: CharacterFeatures) -> None:
        self._morphology_targets = []
        for decoder_index, initial_decoder in enumerate(self._initial_decoders):
            corpora = []
            for index in np.flatnonzero(np.array(self.decoder_indices) == decoder_index).tolist():
                corpus = self.corpora[index]
                is_auxiliary = self._find_auxiliary_sentences(corpus) | (index >= len(self.splits))
                word_mask = np.repeat(is_auxiliary, corpus.sentence_lengths)
                has_feats = _find_words_with_feats(corpus)
                corpora.append(
                    MorphologyCorpus(corpus.word_types, corpus.type_ids, form_ids[index], word_mask, has_feats)
                )
            if not any(
                corpus.count_types(~corpus.is_auxiliary)[~corpus.types.tags.is_empty()].any() for corpus in corpora
            ):
                corpora = [corpus._replace(is_auxiliary=np.zeros_like(corpus.is_auxiliary)) for corpus in corpora]
            if not any(corpus.has_feats.any() for corpus in corpora):  # an initial model must stop predicting FEATS
                corpora = [corpus._replace(has_feats=~corpus.has_feats) for corpus in corpora]
            initial = self._initial.find_morphology_source(initial_decoder).morphology if self._initial else None
            self._morphology_targets.append(MorphologyTargets(corpora, characters, initial))
        self.morphology_configs = [targets.config for targets in self._morphology_targets]

    def _find_auxiliary_sentences(self, corpus: Treebank) -> BoolArray:
        patterns = self._settings.training.auxiliary_morphology
        is_listed = [any(fnmatchcase(name, pattern) for pattern in patterns) for name in corpus.file_names]
        return corpus.is_kiwi_analyzed | np.array(is_listed)[corpus.file_indices]

    def create_task(self, network: ParserNetwork) -> JointTask:
        # oneDNN caches a kernel for each batch shape. A large corpus has thousands of shapes, which seldom recur, and
        # the default cache then fragments the heap by 2 GB.
        if sum(len(corpus.type_ids) for corpus in self.corpora) > _LARGE_CORPUS_WORDS:
            os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
        for index, targets in enumerate(self._morphology_targets):
            network.get_morphology_network(index).forbidden_labels.copy_(targets.forbidden_labels)
        return JointTask(network, self, self._settings.training, self._morphology_targets)

    def _iterate_fingerprint_parts(self) -> Iterator[Buffer]:
        for treebank in (treebank for split in self.splits for treebank in (split.train, split.dev)):
            yield from (column.compute_hashes().data for column in treebank.word_types)
            arrays = (treebank.type_ids, treebank.sentence_lengths, treebank.heads, treebank.label_ids)
            yield from (array.data for array in (*arrays, treebank.file_indices))
            yield "\t".join([*treebank.label_names, *treebank.file_names]).encode()


def _find_words_with_feats(corpus: Treebank) -> BoolArray:
    """Return which words are in a file that has any FEATS."""
    word_file_indices = np.repeat(corpus.file_indices.astype(np.int32), corpus.sentence_lengths)
    uses_feats = np.zeros(len(corpus.file_names), bool)
    uses_feats[word_file_indices[~corpus.word_types.feats.is_empty()[corpus.type_ids]]] = True
    return uses_feats[word_file_indices]


def _create_request(featurizer: Featurizer, treebank: Treebank) -> ArrayBatch:
    forms = featurizer.encode_forms(treebank.word_types.forms[treebank.type_ids], np.ones(len(treebank.type_ids), bool))
    return add_characters(ArrayBatch.create(treebank.sentence_lengths, feature_ids=forms.feature_ids), forms)
