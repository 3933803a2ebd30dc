"""From treebanks, pseudo-labels and an initial model to a parser's vocabularies, encoded data and network."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Buffer, Iterable, Iterator, Sequence
from itertools import islice, pairwise, starmap
from typing import NamedTuple

import msgspec
import numpy as np
import torch

from gumun.arrays.segments import compute_lengths, compute_offsets
from gumun.arrays.types import IntArray
from gumun.corpus.statistics import count_tags
from gumun.corpus.validation import CorpusValidator
from gumun.document.batch import DocumentBatch
from gumun.document.trees import TreeConstraint
from gumun.errors import GumunError, OnReject, Reject, UsageError
from gumun.features.featurizer import Featurizer
from gumun.features.morpheme_features import UNITS, MorphemeVocabularies
from gumun.features.morphology import find_missing_morphology, reanalyze_sentences
from gumun.features.word_columns import WordColumns
from gumun.features.word_features import build_feature_vocabulary
from gumun.features.word_vectors import WordVectors, initialize_embeddings
from gumun.inference.backend import ArrayBatch
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.korean.tagsets import detect_tag_set
from gumun.nn.pretrained_modules import PretrainedModules
from gumun.parsers.config import DEFAULT_TREEBANK, ParserSettings, TreebankConfig
from gumun.parsers.distillation import SilverDataset
from gumun.parsers.network import ParserNetwork
from gumun.parsers.targets import ArcTargets, DecoderSpec
from gumun.parsers.task import ParsingTask
from gumun.parsers.treebank import Treebank
from gumun.parsers.warm_start import InitialParser
from gumun.pretraining.text import AnalyzedText
from gumun.taggers.morphology.config import MorphologyConfig
from gumun.training.recipe import TrainingPlan, compute_fingerprint
from gumun.training.reporter import TrainingReporter

# The sources of morphology, as they prefix the names of dev scores.
GOLD_PREFIX = ""
KIWI_PREFIX = "Kiwi "


class TreebankSplit(NamedTuple):
    name: str
    train: Treebank
    dev: Treebank

    @classmethod
    def read(
        cls,
        name: str,
        train_batches: Iterable[DocumentBatch],
        dev_batches: Iterable[DocumentBatch] | None,
        settings: ParserSettings,
        analyzer: KiwiAnalyzer | None,
        on_reject: OnReject,
        reporter: TrainingReporter,
    ) -> TreebankSplit:
        """Read a treebank and report the first warning of each kind. Without `dev_batches`, hold out a dev set."""
        validator = CorpusValidator()
        warnings_by_code = defaultdict[str, list[Reject]](list)

        def collect_warnings(batches: Iterable[DocumentBatch]) -> Iterator[DocumentBatch]:
            for batch in batches:
                for problem in validator.validate_batch(batch):
                    if not problem.is_error:
                        warnings_by_code[problem.reject.code].append(problem.reject)
                yield batch

        is_joint = settings.encoder.is_joint
        train = Treebank.read(
            collect_warnings(train_batches), on_reject, is_joint=is_joint, analyzer=analyzer if is_joint else None
        )
        dev = None if dev_batches is None else Treebank.read(collect_warnings(dev_batches), on_reject)
        for first_warning, *other_warnings in warnings_by_code.values():
            suffix = f" (and {len(other_warnings):,} more, which `gumun check` reports)" if other_warnings else ""
            reporter.log_message(f"Warning: {first_warning}{suffix}")
        if dev is None:
            train, dev = train.split_dev_set(settings.training.dev_fraction, settings.training.seed)
            qualifier = "" if name == DEFAULT_TREEBANK else f" for {name}"
            reporter.log_message(
                f"There is no dev set{qualifier}, so {dev.summary.sentences:,} of the sentences are held out as dev."
            )
        return cls(name, train, dev)


def _build_morphology_variants(treebank: Treebank, analyzer: KiwiAnalyzer | None) -> dict[str, WordColumns]:
    """Return the words with the treebank's morphology, which Kiwi completes, and with Kiwi's, by score prefix."""
    words = treebank.word_types.get_word_columns(treebank.type_ids)
    lengths = treebank.sentence_lengths
    if analyzer is None:
        if words.tags.is_empty().all():
            raise GumunError("the treebank has no LEMMA and XPOS, so it needs Kiwi and a training.kiwi_share above 0")
        return {GOLD_PREFIX: words}
    is_missing = find_missing_morphology(words, lengths)
    kiwi_words = reanalyze_sentences(words, lengths, np.ones_like(is_missing), analyzer)
    if is_missing.all():
        return {KIWI_PREFIX: kiwi_words}
    return {GOLD_PREFIX: reanalyze_sentences(words, lengths, is_missing, analyzer), KIWI_PREFIX: kiwi_words}


class EncodedInputs(NamedTuple):
    """The network's inputs for all corpora.

    Attributes:
        feature_table: `[row_count, feature_count]`.
        row_index_variants: For each corpus and each source of morphology, Kiwi last, the row of each word.
        dev_requests: For each decoder, the dev set with each source of morphology, by the prefix of its scores' names.
    """

    featurizer: Featurizer
    tag_sets: set[str]
    feature_table: np.ndarray
    row_index_variants: list[list[IntArray]]
    dev_requests: list[dict[str, ArrayBatch]]


class ParserTrainingData:
    """The encoded corpora of one run. Treebank `i` trains decoder `i`, and `silver` trains decoder 0.

    Attributes:
        corpora: The training set of each treebank, followed by that of `silver`.
        decoder_indices: The decoder that each corpus trains.
        sampling_rates: For each corpus, the expected occurrences of each sentence in an epoch.
        decoder_specs: The labels, constraint and dev set of each decoder.
        tag_sets: The tag sets that the model will know.
        morphology_configs: The morphology classes of each decoder of a joint model.
    """

    def __init__(
        self,
        plan: TrainingPlan[ParserSettings],
        splits: Sequence[TreebankSplit],
        silver: SilverDataset | None,
        initial: InitialParser | None,
        pretrained_modules: PretrainedModules,
        vectors: dict[str, WordVectors],
        analyzer: KiwiAnalyzer | None,
    ) -> None:
        self.splits = splits
        self.silver = silver
        self._plan = plan
        self._settings = plan.settings
        self._initial = initial
        self._pretrained_modules = pretrained_modules
        self._vectors = vectors
        self._analyzer = analyzer

        self.corpora = [split.train for split in splits]
        self.decoder_indices = list(range(len(splits)))
        self.sampling_rates = self._compute_sampling_rates()
        if silver:
            self._add_silver_dataset(silver)
        self._initial_decoders: list[TreebankConfig | None] = [
            initial.find_decoder(split.name, split.train) if initial else None for split in splits
        ]
        self.decoder_specs = [self._build_decoder_spec(index) for index in range(len(splits))]
        self.morphology_configs: list[MorphologyConfig] = []
        self.inputs = self._encode_inputs()
        self.featurizer = self.inputs.featurizer
        self.tag_sets = sorted(self.inputs.tag_sets.union(initial.config.tag_sets if initial else ()))

    def _compute_sampling_rates(self) -> list[np.ndarray]:
        """Return the product of the `training.repeats` of each sentence's treebank and file."""
        repeats = self._settings.training.repeats
        names = [name for split in self.splits for name in (split.name, *split.train.file_names)]
        if unknown_names := [name for name in repeats if name not in names]:
            raise UsageError(f"training.repeats names no treebank or file to train on: {unknown_names[0]}")
        sampling_rates = []
        for split in self.splits:
            file_rates = np.array([repeats.get(name, 1.0) for name in split.train.file_names])
            sampling_rates.append(repeats.get(split.name, 1) * file_rates[split.train.file_indices])
        return sampling_rates

    def _add_silver_dataset(self, silver: SilverDataset) -> None:
        """Append `silver`, and oversample the first treebank until it is `gold_fraction` of its decoder's words."""
        gold_fraction = self._settings.training.gold_fraction
        target_word_count = gold_fraction / (1 - gold_fraction) * silver.corpus.summary.words
        self.sampling_rates[0] *= max(
            1, target_word_count / (self.sampling_rates[0] @ self.corpora[0].sentence_lengths)
        )
        self.corpora.append(silver.corpus)
        self.decoder_indices.append(0)
        self.sampling_rates.append(np.ones(len(silver.corpus.sentence_lengths)))

    def _encode_inputs(self) -> EncodedInputs:
        corpora = [list(_build_morphology_variants(split.train, self._analyzer).values()) for split in self.splits]
        dev_variants = [_build_morphology_variants(split.dev, self._analyzer) for split in self.splits]
        # A language model is adapted on the first treebank's training and dev sentences.
        self.adaptation_texts = (
            AnalyzedText(corpora[0][0], self.splits[0].train.sentence_lengths),
            AnalyzedText(next(iter(dev_variants[0].values())), self.splits[0].dev.sentence_lengths),
        )
        if self.silver:
            analyzer = self._analyzer if self.silver.is_teacher_joint else None  # any other teacher has read Kiwi's
            corpora.append(list(_build_morphology_variants(self.silver.corpus, analyzer).values()))
        featurizer = self._build_featurizer(corpora)
        tables = [featurizer.encode_words(words) for variants in corpora for words in variants]
        row_ranges = starmap(np.arange, pairwise(compute_offsets(compute_lengths(tables))))
        return EncodedInputs(
            featurizer,
            tag_sets={detect_tag_set(count_tags(words.tags)) for variants in corpora for words in variants},
            feature_table=np.concatenate(tables, dtype=np.int32),
            row_index_variants=[list(islice(row_ranges, len(variants))) for variants in corpora],
            dev_requests=[
                {
                    prefix: ArrayBatch.create(split.dev.sentence_lengths, feature_ids=featurizer.encode_words(words))
                    for prefix, words in variants.items()
                }
                for split, variants in zip(self.splits, dev_variants, strict=True)
            ],
        )

    def _build_featurizer(self, corpora: list[list[WordColumns]]) -> Featurizer:
        encoder = self._settings.encoder
        previous = self._initial.featurizer if self._initial else None
        morphemes = None
        if encoder.morphemes != "none":
            required_values = {unit: list(vectors.indices) for unit, vectors in self._vectors.items()}
            if previous and previous.morphemes:
                required_values = {unit: list(previous.morphemes[unit].get_value_ids(unit)) for unit in UNITS}
            morphemes = MorphemeVocabularies.build(corpora, encoder.min_count, required_values)
        transformer = self._pretrained_modules.transformer
        language_model = self._pretrained_modules.language_model
        return Featurizer(
            build_feature_vocabulary(corpora, encoder.min_count, previous.features if previous else None),
            morphemes,
            transformer.tokenizer if transformer else None,
            language_model.vocabularies if language_model else None,
        )

    def _build_decoder_spec(self, index: int) -> DecoderSpec:
        split = self.splits[index]
        labels = set(split.train.count_labels())
        constraints = [split.train.find_tightest_constraint()]
        if initial_decoder := self._initial_decoders[index]:  # a small corpus may lack a label, or any crossing arc
            labels.update(initial_decoder.labels)
            constraints.append(initial_decoder.constraint)
        if self.silver and index == 0:
            labels.update(self.silver.label_names)
        if self._settings.decoder.constraint == "auto":
            constraint = max(constraints, key=list(TreeConstraint).index)
        else:
            constraint = TreeConstraint(self._settings.decoder.constraint)
        return DecoderSpec(split.name, sorted(labels), constraint, split.dev)

    def create_arc_targets(self) -> list[ArcTargets]:
        """Return the targets of each corpus."""
        pairs = zip(self.splits, self.decoder_specs, strict=True)
        targets = [ArcTargets.from_treebank(split.train, spec.labels) for split, spec in pairs]
        if self.silver:
            label_ids = np.array([self.decoder_specs[0].labels.index(label) for label in self.silver.label_names])
            targets.append(self.silver.targets._replace(labels=label_ids[self.silver.targets.labels].astype(np.int16)))
        return targets

    def build_network(self) -> ParserNetwork:
        """Return a network on the CPU, initialized from the word vectors or the initial model if there are any."""
        torch.manual_seed(self._settings.training.seed)
        label_counts = [len(spec.labels) for spec in self.decoder_specs]
        network = ParserNetwork(
            self.featurizer, self._pretrained_modules, label_counts, self._settings, self.morphology_configs
        )
        if self._vectors:
            weights = network.encoder.state_dict()
            embedding_count = sum(
                initialize_embeddings(weights[name].numpy(), vocabulary, self._vectors)
                for name, vocabulary in self.featurizer.get_embedding_vocabularies().items()
                if name in weights
            )
            source = self._settings.encoder.vectors
            self._plan.reporter.log_message(f"{embedding_count:,} embeddings start from {source}.")
        if self._initial:
            self._initial.copy_encoder(network, self.featurizer)
            for index, initial_decoder in enumerate(self._initial_decoders):
                if initial_decoder:
                    self._initial.copy_decoder(initial_decoder, network, index, self.decoder_specs[index].labels)
            for index, config in enumerate(self.morphology_configs):
                self._initial.copy_morphology(self._initial_decoders[index], network, index, config, self.featurizer)
        return network

    def create_task(self, network: ParserNetwork) -> ParsingTask:
        return ParsingTask(network, self, self._settings.training)

    def _iterate_fingerprint_parts(self) -> Iterator[Buffer]:
        return (treebank.conllu for split in self.splits for treebank in (split.train, split.dev))

    def compute_fingerprint(self) -> str:
        """Return a digest of everything that a resumed run must have in common with the run that it continues."""
        parts = list(self._iterate_fingerprint_parts())
        parts += [split.name.encode() for split in self.splits if split.name != DEFAULT_TREEBANK]
        parts += [source.digest for source in (self.silver, self._initial) if source]
        parts += self.featurizer.serialize_files().values()
        return compute_fingerprint([b"\0".join(parts), msgspec.json.encode(self._plan.fingerprint_settings)])
