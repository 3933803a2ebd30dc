"""The training recipe of an entity tagger."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from gumun.decoding.viterbi import build_tag_names, extract_labels
from gumun.document.batch import DocumentBatch
from gumun.document.entities import Passage
from gumun.errors import OnReject, UsageError
from gumun.features.featurizer import Featurizer
from gumun.features.word_vectors import initialize_embeddings, read_vectors
from gumun.inference.backend import FEATURE_IDS
from gumun.io.concurrency import count_available_cores
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.model_store.directory import EMBEDDING, hash_weights, translate_load_errors
from gumun.model_store.manifest import read_config
from gumun.taggers.config import CRF_TRANSITIONS, format_tagger_card
from gumun.taggers.dataset import LabeledDataset, read_dataset, split_dev_set
from gumun.taggers.entities.config import TASK, EntityConfig, EntitySettings
from gumun.taggers.entities.distillation import generate_pseudo_labels
from gumun.taggers.entities.inputs import CharacterBatch, list_feature_names
from gumun.taggers.entities.predictor import EntityPredictor
from gumun.training.recipe import ExportedModel, TrainingPlan, TrainingRecipe, TrainingResult, TrainingStage

if TYPE_CHECKING:
    from gumun.nn.pretrained_modules import PretrainedModules
    from gumun.taggers.entities.network import EntityNetwork
    from gumun.taggers.entities.training_data import EncodedPassages

_HASHED_TAG_COUNT = 1 << 20  # at a time
_VOCABULARY_WEIGHTS = (EMBEDDING, "encoder.tag_distributions")
_TAG_AXES = {CRF_TRANSITIONS: (0, 1), "scorer.project.weight": (0,), "scorer.project.bias": (0,)}


class EntityRecipe(TrainingRecipe[EntitySettings, EntityConfig]):
    """One stage on the passages of `train`, and on those of `unlabeled` with a teacher's entities.

    PyTorch is imported only by `build_stages`, so that invalid options are reported quickly.
    """

    task = TASK
    preset_directory = TASK
    default_preset = "fast"
    settings_type = EntitySettings
    config_type = EntityConfig

    def __init__(
        self,
        train: Iterable[DocumentBatch],
        dev: Iterable[DocumentBatch] | None,
        unlabeled: Iterable[DocumentBatch],
        on_reject: OnReject,
    ) -> None:
        self._train_batches = train
        self._dev_batches = dev
        self._unlabeled_batches = unlabeled
        self._on_reject = on_reject
        self._analyzer = KiwiAnalyzer(count_available_cores())

    def build_stages(self, plan: TrainingPlan[EntitySettings]) -> Sequence[TrainingStage]:
        from gumun.nn.character_attention import CharacterAttentionEncoder
        from gumun.nn.pretrained_modules import PretrainedModules
        from gumun.taggers.entities.task import EntityTask
        from gumun.taggers.entities.training_data import TrainingSetEncoder

        settings = plan.settings
        device = plan.device
        initial = _load_network(plan.init.directory) if plan.init else None
        if initial:
            pretrained_modules = initial.pretrained_modules
        else:
            pretrained_modules = PretrainedModules.fetch(settings.encoder, settings.training.seed)
        gold, silver, dev, entity_types = self._read_datasets(plan)
        if initial:
            entity_types.update(extract_labels(initial.crf.tag_names))
        tag_names = build_tag_names(entity_types)

        passage_rates = _get_passage_rates(gold, silver, settings.training.repeats)
        encoder = TrainingSetEncoder(gold.items + silver.items, tag_names, settings, self._analyzer)
        vocabulary = encoder.build_vocabulary(passage_rates, initial.featurizer.features if initial else None)
        transformer = pretrained_modules.transformer
        featurizer = Featurizer(vocabulary, subwords=transformer.tokenizer if transformer else None)
        digest = hashlib.sha256(msgspec.json.encode([plan.fingerprint_settings, tag_names]))
        digest.update((hash_weights(plan.init.directory) if plan.init else b"") + vocabulary.text)
        train = encoder.encode_passages(featurizer, device, digest.update)
        dev_characters = CharacterBatch(dev.items, settings.encoder)
        dev_request = dev_characters.create_request(featurizer, self._analyzer)
        digest.update(dev_request[FEATURE_IDS].data)
        for tag_ids in train.tag_ids.split(_HASHED_TAG_COUNT):
            digest.update(tag_ids.long().cpu().numpy().data)
        digest.update(train.line_lengths.data)

        self._network = _create_network(featurizer, pretrained_modules, tag_names, plan, initial).to(device)
        if isinstance(self._network.encoder, CharacterAttentionEncoder) and not initial:
            self._network.encoder.count_tags(train.feature_ids.cpu().numpy(), train.tag_ids.cpu().numpy())
        line_rates = _get_line_rates(train, passage_rates, len(gold.items), settings.training.gold_fraction)
        task = EntityTask(self._network, train, line_rates, dev_characters, dev_request)
        gold_position_count = train.line_lengths[train.line_passage_indices < len(gold.items)].sum()
        description = (
            f"Training on {len(gold.items):,} sentences ({gold_position_count:,} characters) on {device.type}, "
            f"with {len(entity_types)} types."
        )
        return [TrainingStage(task, settings.training, digest.hexdigest(), description)]

    def _read_datasets(
        self, plan: TrainingPlan[EntitySettings]
    ) -> tuple[LabeledDataset[Passage], LabeledDataset[Passage], LabeledDataset[Passage], set[str]]:
        """Return the annotated, the teacher-labeled and the dev passages, and the entity types to learn."""
        gold = self._read_passages(self._train_batches, is_scored=self._dev_batches is None)
        entity_types = _collect_entity_types(gold)
        gold.check_labels(entity_types)
        dev = None if self._dev_batches is None else self._read_passages(self._dev_batches, is_scored=True)
        gold, dev = split_dev_set(gold, dev, plan.settings.training, plan.reporter)
        silver = LabeledDataset[Passage]([], [])
        if plan.teacher:
            jobs = count_available_cores()
            predictor = EntityPredictor(plan.teacher.model.directory, self._analyzer, plan.device_name, jobs)
            labeled_batches = generate_pseudo_labels(self._unlabeled_batches, predictor, plan.teacher, entity_types)
            silver = self._read_passages(labeled_batches, is_scored=False)
            entity_types |= _collect_entity_types(silver)
            gold.check_labels(entity_types)
        self._train_summary = gold.summarize()
        self._dev_summary = dev.summarize()
        self._unlabeled_summary = silver.summarize() if plan.teacher else None
        return gold, silver, dev, entity_types

    def _read_passages(self, batches: Iterable[DocumentBatch], *, is_scored: bool) -> LabeledDataset[Passage]:
        """Return only the fields that training needs. A passage that `is_scored` needs its token boundaries."""

        def strip_passages(batch: DocumentBatch) -> list[Passage]:
            return [
                Passage(
                    passage.text,
                    passage.entities,
                    line=passage.line,
                    source_rows=passage.source_rows if is_scored else None,
                    malformed_entities=passage.malformed_entities,
                )
                for passage in batch.add_passages().passages or ()
            ]

        return read_dataset(batches, strip_passages, self._on_reject)

    def export_model(self, plan: TrainingPlan[EntitySettings], result: TrainingResult) -> ExportedModel[EntityConfig]:
        config = EntityConfig(
            **plan.manifest_fields,
            tags=list(self._network.crf.tag_names),
            train=self._train_summary,
            dev=self._dev_summary,
            best_epoch=result.best_epoch,
            dev_scores=result.dev_scores,
            unlabelled=self._unlabeled_summary,
        )
        card = format_tagger_card("A named-entity tagger", "ner tag", config, config.settings.encoder)
        return ExportedModel(config, card, self._network.serialize_files())

    def load_model(self, model_directory: Path) -> EntityPredictor:
        return EntityPredictor(model_directory, self._analyzer, "cpu")


def _collect_entity_types(dataset: LabeledDataset[Passage]) -> set[str]:
    return {entity.type for passage in dataset.items for entity in passage.all_entities}


def _get_passage_rates(
    gold: LabeledDataset[Passage], silver: LabeledDataset[Passage], repeats: dict[str, float]
) -> np.ndarray:
    """Return the element of `training.repeats` for each passage's file."""
    file_names = [*gold.file_names, *silver.file_names]
    for name in repeats:
        if name not in file_names:
            raise UsageError(f"training.repeats names {name!r}, but the training files are {', '.join(file_names)}")
    return np.array([repeats.get(name, 1) for name in gold.item_file_names + silver.item_file_names], np.float64)


def _get_line_rates(
    train: EncodedPassages, passage_rates: np.ndarray, gold_passage_count: int, gold_fraction: float
) -> np.ndarray:
    """Return each line's sampling rate. The first passages are repeated until they are `gold_fraction` of an epoch."""
    line_rates = passage_rates[train.line_passage_indices]
    is_gold = train.line_passage_indices < gold_passage_count
    line_sizes = line_rates * train.line_lengths
    silver_ratio = line_sizes[~is_gold].sum() / line_sizes[is_gold].sum()
    line_rates[is_gold] *= max(1, round(gold_fraction / (1 - gold_fraction) * silver_ratio))
    return line_rates


def _load_network(model_directory: Path) -> EntityNetwork:
    from gumun.taggers.entities.network import EntityNetwork

    config = read_config(model_directory, EntityConfig, TASK)
    with translate_load_errors(model_directory):
        featurizer = Featurizer.load(
            model_directory, config.settings.encoder, list_feature_names(config.settings.encoder)
        )
        return EntityNetwork.load(model_directory, config, featurizer)


def _create_network(
    featurizer: Featurizer,
    pretrained_modules: PretrainedModules,
    tag_names: list[str],
    plan: TrainingPlan[EntitySettings],
    initial: EntityNetwork | None,
) -> EntityNetwork:
    """Return a network that starts from `initial`, from `encoder.vectors`, or from random weights."""
    import torch

    from gumun.taggers.entities.network import EntityNetwork
    from gumun.training.warm_start import LabelMapping, copy_weights

    encoder_settings = plan.settings.encoder
    torch.manual_seed(plan.settings.training.seed)
    network = EntityNetwork(featurizer, pretrained_modules, tag_names, plan.settings)
    if vectors := read_vectors(encoder_settings):
        embeddings = network.encoder.embedding.weight.detach().numpy()
        row_count = initialize_embeddings(embeddings, featurizer.features, vectors)
        plan.reporter.log_message(f"{row_count:,} embeddings start from {encoder_settings.vectors}.")
    if initial:
        if encoder_settings.kind == "char-attention" and len(initial.crf.tag_names) < len(tag_names):
            raise UsageError("`init` cannot add entity types to a char-attention model, whose inputs include its tags")
        copy_weights(
            initial,
            network,
            vocabularies=dict.fromkeys(_VOCABULARY_WEIGHTS, (initial.featurizer.features, featurizer.features)),
            labels=[LabelMapping(initial.crf.tag_names, tag_names, _TAG_AXES)],
        )
    return network
