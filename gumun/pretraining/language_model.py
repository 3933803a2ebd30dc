"""Training the language model on raw text, and adapting it to a treebank's text."""

import math
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
import safetensors.torch
import torch

from gumun import __version__
from gumun.arrays.batching import batch_by_length, compute_padded_indices
from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import IntArray
from gumun.document.batch import DocumentBatch
from gumun.errors import GumunError, OnReject
from gumun.features.morpheme_features import MorphemeVocabularies
from gumun.features.word_vectors import initialize_embeddings, read_vectors
from gumun.model_store.config import LanguageModelSettings, TrainingSettings
from gumun.model_store.directory import WEIGHTS
from gumun.model_store.manifest import FORMAT_VERSION, LANGUAGE_MODEL_TASK, LanguageModelConfig
from gumun.nn.koelmo import LanguageModel
from gumun.pretraining.text import AnalyzedText, analyze_batches
from gumun.training.loop import Task, train_task
from gumun.training.recipe import (
    ExportedModel,
    TrainingPlan,
    TrainingRecipe,
    TrainingResult,
    TrainingStage,
    compute_fingerprint,
)
from gumun.training.reporter import TrainingReporter

_MAX_DEV_SENTENCES = 5000
_DEV_BATCH_WORDS = 2000
_MAX_LOG_PERPLEXITY = 50


class LanguageModelTask(Task):
    """Next-word and previous-word prediction. Feature ids are large, so they are computed for one batch at a time."""

    def __init__(self, network: LanguageModel, train: AnalyzedText, dev: AnalyzedText) -> None:
        self.network: LanguageModel = network
        self._train = train.select_sentences(np.flatnonzero(train.sentence_lengths > 1))
        self._dev = dev.select_sentences(np.flatnonzero(dev.sentence_lengths > 1))
        if not (self._train.word_count and self._dev.word_count):
            raise GumunError("there are too few sentences of two or more words to train a language model")
        self.sentence_lengths = self._train.sentence_lengths
        self.words_per_epoch = self._train.word_count
        self._word_offsets = compute_offsets(self.sentence_lengths)

    def sample_epoch(self, epoch: int, rng: np.random.Generator) -> IntArray:
        return rng.permutation(len(self.sentence_lengths))

    def _compute_log_probabilities(
        self, text: AnalyzedText, word_offsets: IntArray, sentence_indices: IntArray
    ) -> torch.Tensor:
        """Return `[direction, seq_len - 1, batch_size, first or last morpheme]`."""
        word_indices = compute_padded_indices(word_offsets, sentence_indices)[0].T
        feature_ids = self.network.layers.vocabularies.encode_words(text.words.select(word_indices.ravel()))
        inputs = torch.from_numpy(feature_ids.reshape(*word_indices.shape, -1))
        return self.network(inputs.to(self.network.softmax.head.weight.device, torch.int64))

    def compute_loss(self, sentence_indices: IntArray, rng: np.random.Generator) -> torch.Tensor:
        return -self._compute_log_probabilities(self._train, self._word_offsets, sentence_indices).mean((0, 3)).sum()

    @torch.inference_mode()
    def evaluate(self) -> tuple[float, dict[str, float]]:
        word_offsets = compute_offsets(self._dev.sentence_lengths)
        log_probabilities = [
            self._compute_log_probabilities(self._dev, word_offsets, sentence_indices).ravel()
            for sentence_indices in batch_by_length(self._dev.sentence_lengths, _DEV_BATCH_WORDS)
        ]
        mean_log_probability = float(torch.cat(log_probabilities).mean())
        perplexity = math.exp(min(-mean_log_probability, _MAX_LOG_PERPLEXITY))
        return math.exp(mean_log_probability), {"perplexity": round(perplexity, 2)}


class LanguageModelRecipe(TrainingRecipe[LanguageModelSettings, LanguageModelConfig]):
    """The language model of the `koelmo` preset.

    Args:
        batches: Passages or sentences.
        splits_punctuation: Whether plain text is tokenized as a UD treebank is, instead of by eojeol.
        on_reject: Receives each record that cannot be used.
    """

    task = LANGUAGE_MODEL_TASK
    preset_directory = "pretraining"
    default_preset = "lm"
    settings_type = LanguageModelSettings
    config_type = LanguageModelConfig

    _modeling_task: LanguageModelTask

    def __init__(self, batches: Iterable[DocumentBatch], splits_punctuation: bool, on_reject: OnReject) -> None:
        self._batches = batches
        self._splits_punctuation = splits_punctuation
        self._on_reject = on_reject

    def build_stages(self, plan: TrainingPlan[LanguageModelSettings]) -> list[TrainingStage]:
        settings = plan.settings
        device = plan.device
        vectors = read_vectors(settings.encoder)
        text, vocabularies = self._read_text(settings.encoder.min_count)

        torch.manual_seed(settings.training.seed)
        network = LanguageModel(vocabularies, settings.encoder)
        weights = network.state_dict()
        for unit, vocabulary in vocabularies.items():
            initialize_embeddings(weights[f"layers.composer.tables.{unit}.weight"].numpy(), vocabulary, vectors)

        rng = np.random.default_rng(settings.training.seed)
        sentence_indices = rng.permutation(np.flatnonzero(text.sentence_lengths > 1))
        dev_count = min(math.ceil(settings.training.dev_fraction * len(sentence_indices)), _MAX_DEV_SENTENCES)
        train = text.select_sentences(sentence_indices[dev_count:])
        dev = text.select_sentences(sentence_indices[:dev_count])
        self._modeling_task = LanguageModelTask(network.to(device), train, dev)

        data = [text.sentence_lengths.data, *(column.buffer.data for column in text.words)]
        fingerprint = compute_fingerprint([msgspec.json.encode(plan.fingerprint_settings), *data])
        morpheme_count = vocabularies["morpheme"].size
        description = f"Training on {train.word_count:,} words on {device.type}, with {morpheme_count:,} morphemes."
        return [TrainingStage(self._modeling_task, settings.training, fingerprint, description)]

    def _read_text(self, min_count: int) -> tuple[AnalyzedText, MorphemeVocabularies]:
        chunks = list(analyze_batches(self._batches, self._splits_punctuation, self._on_reject))
        if not chunks:
            raise GumunError("there is no sentence to learn from")
        vocabularies = MorphemeVocabularies.build([[chunk.words] for chunk in chunks], min_count)
        return AnalyzedText.concatenate(chunks), vocabularies

    def export_model(
        self, plan: TrainingPlan[LanguageModelSettings], result: TrainingResult
    ) -> ExportedModel[LanguageModelConfig]:
        network = self._modeling_task.network
        word_count = self._modeling_task.words_per_epoch
        config = LanguageModelConfig(
            FORMAT_VERSION, self.task, __version__, plan.settings.strip_paths(), word_count, result.dev_scores
        )
        card = (
            f"# A Korean language model\n\nTrained by gumun {__version__} on {word_count:,} words. Its perplexity for "
            f"a morpheme of the next or previous eojeol is {result.dev_scores['perplexity']} on held-out text.\n"
            "Use it with `gumun train --preset koelmo --set encoder.language_model=DIR`.\n"
        )
        weights = {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}
        files = {WEIGHTS: safetensors.torch.save(weights), **network.layers.vocabularies.serialize_files()}
        return ExportedModel(config, card, files)

    def load_model(self, model_directory: Path) -> None:
        LanguageModel.load(model_directory)


def adapt_language_model(
    network: LanguageModel,
    train: AnalyzedText,
    dev: AnalyzedText,
    settings: TrainingSettings,
    epoch_count: int,
    reporter: TrainingReporter,
) -> None:
    """Train `network` alone on a treebank's text. It has no checkpoint, so a resumed run repeats it."""
    task = LanguageModelTask(network, train, dev)
    _, initial_scores = task.evaluate()
    settings = msgspec.structs.replace(settings, epochs=epoch_count, learning_rate=settings.pretrained_learning_rate)
    final_scores = train_task(task, settings, TrainingReporter()).best_scores
    reporter.log_message(
        "On the treebank's text, the language model's dev perplexity went from "
        f"{initial_scores['perplexity']} to {final_scores['perplexity']}."
    )
