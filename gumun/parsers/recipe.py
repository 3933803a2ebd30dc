"""Training a parser on one or more treebanks."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from gumun.document.batch import DocumentBatch
from gumun.errors import OnReject
from gumun.features.featurizer import Featurizer
from gumun.features.word_vectors import read_vectors
from gumun.inference.weights import serialize_weights
from gumun.io.concurrency import count_available_cores
from gumun.korean import kiwi
from gumun.model_store.directory import WEIGHTS, translate_load_errors
from gumun.model_store.resolution import find_model
from gumun.nn.koelmo import LanguageModel
from gumun.nn.pretrained_modules import PretrainedModules
from gumun.parsers.backend import ParserOptions, load_parser_backend
from gumun.parsers.card import format_parser_card
from gumun.parsers.config import (
    DEFAULT_TREEBANK,
    TASK,
    ParserConfig,
    ParserSettings,
    TreebankConfig,
    read_parser_config,
)
from gumun.parsers.dataset import ParserTrainingData, TreebankSplit
from gumun.parsers.distillation import generate_pseudo_labels
from gumun.parsers.export import export_parser_graphs
from gumun.parsers.joint_dataset import JointTrainingData
from gumun.parsers.plan import check_treebank_names
from gumun.parsers.task import ParsingTask
from gumun.parsers.warm_start import InitialParser
from gumun.pretraining.language_model import adapt_language_model
from gumun.training.recipe import ExportedModel, TrainingPlan, TrainingRecipe, TrainingResult, TrainingStage


class ParserRecipe(TrainingRecipe[ParserSettings, ParserConfig]):
    """One encoder, with a decoder for each treebank.

    Args:
        treebanks: The training data, by treebank name.
        dev_sets: The dev data, by treebank name. A treebank that has none holds some of its sentences out.
        unlabeled_text: Passages or sentences, which the teacher labels for the first treebank's decoder.
        on_reject: Receives each record that cannot be used.
    """

    task = TASK
    preset_directory = ""
    default_preset = "fast"
    settings_type = ParserSettings
    config_type = ParserConfig

    _data: ParserTrainingData
    _parsing_task: ParsingTask

    def __init__(
        self,
        treebanks: Mapping[str, Iterable[DocumentBatch]],
        dev_sets: Mapping[str, Iterable[DocumentBatch]],
        unlabeled_text: Iterable[DocumentBatch],
        on_reject: OnReject,
    ) -> None:
        self._treebanks = treebanks
        self._dev_sets = dev_sets
        self._unlabeled_text = unlabeled_text
        self._on_reject = on_reject

    def check_settings(self, settings: ParserSettings) -> None:
        check_treebank_names(self._treebanks, self._dev_sets, settings.training.repeats)

    def build_stages(self, plan: TrainingPlan[ParserSettings]) -> list[TrainingStage]:
        settings = plan.settings
        device = plan.device
        initial = InitialParser(plan.init.directory) if plan.init else None
        if initial:
            pretrained_modules = initial.network.encoder.pretrained_modules
            language_model = None
        else:
            pretrained_modules, language_model = _fetch_pretrained_modules(settings)
        self._data = self._encode_corpora(plan, initial, pretrained_modules)

        for split, spec in zip(self._data.splits, self._data.decoder_specs, strict=True):
            summary = split.train.summary
            qualifier = "" if split.name == DEFAULT_TREEBANK else f" of {split.name}"
            plan.reporter.log_message(
                f"Training on {summary.sentences:,} sentences ({summary.words:,} words){qualifier} on {device.type}; "
                f"trees are {spec.constraint}, with {len(spec.labels)} labels."
            )
        if language_model and settings.encoder.language_model_tuning == "before":
            train_text, dev_text = self._data.adaptation_texts
            epoch_count = settings.training.language_model_epochs
            language_model.to(device)
            adapt_language_model(language_model, train_text, dev_text, settings.training, epoch_count, plan.reporter)
        network = self._data.build_network().to(device)
        self._parsing_task = self._data.create_task(network)
        return [TrainingStage(self._parsing_task, settings.training, self._data.compute_fingerprint())]

    def _encode_corpora(
        self, plan: TrainingPlan[ParserSettings], initial: InitialParser | None, pretrained_modules: PretrainedModules
    ) -> ParserTrainingData:
        training = plan.settings.training
        vectors = read_vectors(plan.settings.encoder)
        analyzer = kiwi.KiwiAnalyzer(count_available_cores())
        uses_kiwi = training.kiwi_probability > 0
        if uses_kiwi and not kiwi.is_installed():
            plan.reporter.log_message("Kiwi is not installed, so the model learns from the files' morphology alone.")
            uses_kiwi = False
        training_analyzer = analyzer if uses_kiwi else None
        splits = [
            TreebankSplit.read(
                name,
                batches,
                self._dev_sets.get(name),
                plan.settings,
                training_analyzer,
                self._on_reject,
                plan.reporter,
            )
            for name, batches in self._treebanks.items()
        ]
        silver = None
        if plan.teacher:
            silver = generate_pseudo_labels(
                plan.teacher,
                splits[0].name,
                splits[0].train,
                self._unlabeled_text,
                analyzer,
                plan.device_name,
                self._on_reject,
            )
        data_type = JointTrainingData if plan.settings.encoder.is_joint else ParserTrainingData
        return data_type(plan, splits, silver, initial, pretrained_modules, vectors, training_analyzer)

    def export_model(self, plan: TrainingPlan[ParserSettings], result: TrainingResult) -> ExportedModel[ParserConfig]:
        treebanks = [
            TreebankConfig(
                split.name,
                spec.labels,
                spec.constraint,
                split.train.detect_tokenization(),
                split.train.summary,
                split.dev.summary,
                self._parsing_task.fit_calibration(index),
                self._data.morphology_configs[index] if self._data.morphology_configs else None,
            )
            for index, (split, spec) in enumerate(zip(self._data.splits, self._data.decoder_specs, strict=True))
        ]
        config = ParserConfig(
            **plan.manifest_fields,
            tag_sets=self._data.tag_sets,
            treebanks=treebanks,
            best_epoch=result.best_epoch,
            dev_scores=result.dev_scores,
            unlabelled=self._data.silver.corpus.summary if self._data.silver else None,
        )
        network = self._parsing_task.network
        files = {WEIGHTS: serialize_weights(network, half_precision=plan.settings.encoder.is_joint)}
        files |= self._data.featurizer.serialize_files()
        files |= network.encoder.pretrained_modules.serialize_files()
        if plan.settings.has_graph:
            files |= export_parser_graphs(network)
        return ExportedModel(config, format_parser_card(config), files)

    def load_model(self, model_directory: Path) -> None:
        config = read_parser_config(model_directory)
        with translate_load_errors(model_directory):
            featurizer = Featurizer.load(model_directory, config.settings.encoder)
            # Each treebank has its own ONNX graphs, whereas a PyTorch network has every decoder.
            treebanks = config.treebanks if config.settings.has_graph else config.treebanks[:1]
            for index, treebank in enumerate(treebanks):
                options = ParserOptions(treebank.constraint, index)
                load_parser_backend(model_directory, config, featurizer, options, device="cpu")


def _fetch_pretrained_modules(settings: ParserSettings) -> tuple[PretrainedModules, LanguageModel | None]:
    """Return the encoder's pretrained modules, and the whole language model whose layers they include."""
    modules = PretrainedModules.fetch(settings.encoder, settings.training.seed)
    if not settings.encoder.language_model:
        return modules, None
    language_model, _ = LanguageModel.load(find_model(settings.encoder.language_model))
    return modules._replace(language_model=language_model.layers), language_model
