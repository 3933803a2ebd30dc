"""The training recipe of a semantic role labeler: arcs, then argument positions, then roles."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from gumun.decoding.viterbi import build_tag_names, extract_labels
from gumun.document.batch import DocumentBatch
from gumun.document.frames import Propositions
from gumun.document.word_table import WordTable
from gumun.errors import GumunError, OnReject, UsageError
from gumun.features.featurizer import Featurizer
from gumun.io.concurrency import count_available_cores
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.model_store.directory import hash_weights, translate_load_errors
from gumun.model_store.manifest import ModelHeader, read_config
from gumun.model_store.resolution import ModelReference
from gumun.parsers import config as parser_config
from gumun.parsers.treebank import Treebank, has_split_punctuation
from gumun.taggers.config import CRF_TRANSITIONS, format_tagger_card
from gumun.taggers.dataset import LabeledDataset, read_dataset, split_dev_set
from gumun.taggers.semantic_roles.config import TASK, RoleConfig, RoleSettings, RoleTrainingSettings
from gumun.taggers.semantic_roles.inputs import (
    MAX_SENTENCE_LENGTH,
    PredicateInstances,
    encode_words,
    reject_long_sentences,
)
from gumun.training.recipe import (
    ExportedModel,
    TrainingPlan,
    TrainingRecipe,
    TrainingResult,
    TrainingStage,
    compute_fingerprint,
)

if TYPE_CHECKING:
    from gumun.nn.huggingface import PretrainedTransformer
    from gumun.taggers.semantic_roles.network import RoleNetwork
    from gumun.taggers.semantic_roles.task import ArcTask

_MAX_DEV_TREES = 300
_LATER_STAGE_LR_SCALE = 0.4  # so that the stages after the arcs retain more of the parser
_TAG_AXES = {CRF_TRANSITIONS: (0, 1), "project.weight": (0,), "project.bias": (0,)}


class RoleRecipe(TrainingRecipe[RoleSettings, RoleConfig]):
    """Trains on the frames of `train`. Arcs are learned from `trees`, or else from the trees that `train` has.

    PyTorch is imported only by `build_stages`, so that invalid options are reported quickly.
    """

    task = TASK
    preset_directory = TASK
    default_preset = "pipeline"
    settings_type = RoleSettings
    config_type = RoleConfig

    def __init__(
        self,
        train: Iterable[DocumentBatch],
        dev: Iterable[DocumentBatch] | None,
        trees: Iterable[DocumentBatch] | None,
        on_reject: OnReject,
    ) -> None:
        self._train_batches = train
        self._dev_batches = dev
        self._tree_batches = trees
        self._on_reject = on_reject
        self._analyzer = KiwiAnalyzer(count_available_cores())

    def get_transfer_settings(self, init: ModelReference, init_task: str) -> Sequence[tuple[str, object]] | None:
        """Accept a parser, whose transformer becomes the encoder."""
        if init_task != parser_config.TASK:
            return None
        encoder = parser_config.read_parser_config(init.directory).settings.encoder
        if not encoder.model_name:
            raise UsageError(f"`init`: {init.name} has no transformer; train a parser with `preset='transformer'`")
        return [
            ("encoder.name", encoder.model_name),
            ("encoder.kept_layers", encoder.layer_limit),
            ("encoder.pieces_of", encoder.subword_input),
        ]

    def check_settings(self, settings: RoleSettings) -> None:
        if self._tree_batches is not None and not settings.decoder.identify_arguments:
            raise UsageError("`trees` trains the parser of the pipeline preset, which the baseline does not have")

    def build_stages(self, plan: TrainingPlan[RoleSettings]) -> Sequence[TrainingStage]:
        from gumun.taggers.semantic_roles.task import Examples, PositionTask, RoleTask

        training = plan.settings.training
        device = plan.device
        train = self._read_propositions(self._train_batches)
        roles = {role for item in train.items for frame in item.frames or () for _, role in frame.arguments}
        train.check_labels(roles)
        dev = None if self._dev_batches is None else self._read_propositions(self._dev_batches)
        self._train, self._dev = split_dev_set(train, dev, training, plan.reporter)
        transformer, initial = _load_initial_modules(plan)
        needs_trees = plan.settings.decoder.identify_arguments and (initial is None or self._tree_batches is not None)
        self._trees = self._read_trees() if needs_trees else None
        if initial:
            roles.update(extract_labels(initial.crf.tag_names))
        tag_names = build_tag_names(roles, prefixes="B")
        network = _create_network(transformer, tag_names, plan.settings, initial).to(device)
        self._network = network

        train_instances = self._create_instances(self._train)
        dev_instances = self._create_instances(self._dev)
        train_examples = Examples.from_instances(train_instances, network)
        dev_examples = Examples.from_instances(dev_instances, network)
        fingerprint = compute_fingerprint(
            [
                msgspec.json.encode([plan.fingerprint_settings, tag_names]),
                hash_weights(plan.init.directory) if plan.init else b"",
                self._trees.conllu if self._trees else b"",
                *(array.data for array in (*train_examples, *dev_examples)),
            ]
        )

        stages = []
        if self._trees:
            arc_task = self._create_arc_task(self._trees, training)
            description = f"Learning arcs, from {len(arc_task.sentence_lengths):,} trees, on {device.type}."
            stages.append(
                TrainingStage(arc_task, replace(training, epochs=training.arc_epochs), fingerprint, description)
            )
        data_description = f"from {len(train_instances.frames):,} predicates, on {device.type}."
        if network.argument_identifier:
            training = replace(
                training,
                learning_rate=_LATER_STAGE_LR_SCALE * training.learning_rate,
                pretrained_learning_rate=_LATER_STAGE_LR_SCALE * training.pretrained_learning_rate,
            )
            position_task = PositionTask(network, train_examples, dev_examples)
            position_settings = replace(training, epochs=training.position_epochs)
            description = f"Learning positions, {data_description}"
            stages.append(TrainingStage(position_task, position_settings, fingerprint, description))
        role_task = RoleTask(network, train_examples, dev_examples, dev_instances)
        description = f"Learning {len(roles)} roles, {data_description}"
        return [*stages, TrainingStage(role_task, training, fingerprint, description)]

    def _read_propositions(self, batches: Iterable[DocumentBatch]) -> LabeledDataset[Propositions]:
        def get_items(batch: DocumentBatch) -> list[Propositions]:
            return [item for item in batch.get_propositions() if len(item.sentence.words) <= MAX_SENTENCE_LENGTH]

        return read_dataset(map(reject_long_sentences, batches), get_items, self._on_reject)

    def _read_trees(self) -> Treebank:
        if self._tree_batches is not None:
            return Treebank.read(self._tree_batches, self._on_reject)
        words = WordTable.from_sentences([item.sentence for item in self._train.items])
        try:
            return Treebank.read([DocumentBatch(self._train.file_names[0], words=words)], on_reject=lambda _: None)
        except GumunError:
            raise GumunError("the training data has no trees for the parser; `trees` names a treebank") from None

    def _create_instances(self, dataset: LabeledDataset[Propositions]) -> PredicateInstances:
        frames = [item.frames or [] for item in dataset.items]
        if not any(frames):
            raise GumunError("the training set and the dev set must each have a predicate")
        words = WordTable.from_sentences([item.sentence for item in dataset.items])
        return PredicateInstances(words, frames, self._network.pretrained_transformer.tokenizer, self._analyzer)

    def _create_arc_task(self, trees: Treebank, settings: RoleTrainingSettings) -> ArcTask:
        from gumun.taggers.semantic_roles.task import ArcTask, Examples

        def create_examples(treebank: Treebank) -> Examples:
            feature_ids = encode_words(treebank.table, self._network.pretrained_transformer.tokenizer, self._analyzer)
            return Examples(feature_ids, treebank.sentence_lengths, treebank.trees.local_head_indices)

        dev_fraction = min(settings.dev_fraction, _MAX_DEV_TREES / len(trees.sentence_lengths))
        return ArcTask(self._network, *map(create_examples, trees.split_dev_set(dev_fraction, settings.seed)))

    def export_model(self, plan: TrainingPlan[RoleSettings], result: TrainingResult) -> ExportedModel[RoleConfig]:
        forms = (word.form for item in self._train.items for word in item.sentence.words)
        config = RoleConfig(
            **plan.manifest_fields,
            tags=list(self._network.crf.tag_names),
            train=self._train.summarize(),
            dev=self._dev.summarize(),
            best_epoch=result.best_epoch,
            dev_scores=result.dev_scores,
            trees=self._trees.summary if self._trees else None,
            splits_punctuation=has_split_punctuation(forms),
        )
        card = format_tagger_card("A semantic role labeller", "srl label", config, config.settings.encoder)
        return ExportedModel(config, card, self._network.serialize_files())

    def load_model(self, model_directory: Path) -> object:
        from gumun.taggers.semantic_roles.predictor import RolePredictor

        return RolePredictor(model_directory, self._analyzer, "cpu")


def _load_initial_modules(plan: TrainingPlan[RoleSettings]) -> tuple[PretrainedTransformer, RoleNetwork | None]:
    """Return the published transformer or that of `plan.init`, and the network of `plan.init` if it is a labeler."""
    from gumun.nn.pretrained_modules import PretrainedModules
    from gumun.parsers.network import ParserNetwork
    from gumun.taggers.semantic_roles.network import RoleNetwork

    if plan.init is None:
        modules = PretrainedModules.fetch(plan.settings.encoder, plan.settings.training.seed)
    else:
        directory = plan.init.directory
        with translate_load_errors(directory):
            if read_config(directory, ModelHeader).task == TASK:
                initial = RoleNetwork.load(directory, read_config(directory, RoleConfig))
                return initial.pretrained_transformer, initial
            config = parser_config.read_parser_config(directory)
            parser = ParserNetwork.load(directory, config, Featurizer.load(directory, config.settings.encoder))
            modules = parser.encoder.pretrained_modules
    assert modules.transformer
    return modules.transformer, None


def _create_network(
    transformer: PretrainedTransformer, tag_names: list[str], settings: RoleSettings, initial: RoleNetwork | None
) -> RoleNetwork:
    import torch

    from gumun.taggers.semantic_roles.network import RoleNetwork
    from gumun.training.warm_start import LabelMapping, copy_weights

    torch.manual_seed(settings.training.seed)
    network = RoleNetwork(transformer, tag_names, settings)
    if initial:
        copy_weights(initial, network, labels=[LabelMapping(initial.crf.tag_names, tag_names, _TAG_AXES)])
    return network
