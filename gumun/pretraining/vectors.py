"""Skip-gram vectors of morphemes, syllables and tags, or of characters, trained by fastText."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from gumun import __version__
from gumun.arrays.segments import compute_offsets
from gumun.document.batch import DocumentBatch
from gumun.document.entities import normalize_for_comparison
from gumun.errors import GumunError, OnReject
from gumun.features.character_features import CHARACTER
from gumun.features.morpheme_features import UNITS, split_morpheme_units
from gumun.features.word_vectors import get_vector_file_name, read_vector_file
from gumun.model_store.config import NonNegativeInt, PositiveInt, Section, Settings, Size
from gumun.model_store.manifest import FORMAT_VERSION, ModelHeader, read_config
from gumun.pretraining.text import AnalyzedText, analyze_batches
from gumun.training.recipe import ExportedModel, TrainingPlan, TrainingRecipe, TrainingResult, TrainingStage

_WINDOW_SIZE = 3  # a narrow window groups words by their grammar more than by their topic
_SUBSAMPLING_THRESHOLD = 1e-3  # word2vec's default; fastText's would discard most occurrences of every tag


class VectorSizeSettings(Section, frozen=True, kw_only=True):
    morpheme_size: Size
    syllable_size: Size
    tag_size: Size
    embedding_size: Size  # of a character
    min_count: PositiveInt


class VectorTrainingSettings(Section, frozen=True, kw_only=True):
    epochs: NonNegativeInt
    seed: NonNegativeInt


class VectorSettings(Settings, frozen=True, kw_only=True):
    encoder: VectorSizeSettings
    training: VectorTrainingSettings


class _TokenLines(NamedTuple):
    word_count: int
    sentences_by_unit: dict[str, list[str]]  # one line of space-separated tokens for each sentence


class VectorRecipe(TrainingRecipe[VectorSettings, ModelHeader]):
    """Vectors in word2vec's text format. fastText runs its own loop, so there are no stages and no checkpoint.

    Args:
        batches: Passages or sentences.
        characters: Whether to train vectors of characters, in any language, instead of the three Korean units.
        jobs: The number of threads. Only with 1 is the result reproducible.
        on_reject: Receives each record that cannot be used.
    """

    task = "vectors"
    preset_directory = "pretraining"
    default_preset = "vectors"
    settings_type = VectorSettings
    config_type = ModelHeader

    def __init__(self, batches: Iterable[DocumentBatch], characters: bool, jobs: int, on_reject: OnReject) -> None:
        self._batches = batches
        self._units = (CHARACTER,) if characters else UNITS
        self._jobs = jobs
        self._on_reject = on_reject

    def build_stages(self, plan: TrainingPlan[VectorSettings]) -> list[TrainingStage]:
        return []

    def export_model(self, plan: TrainingPlan[VectorSettings], result: TrainingResult) -> ExportedModel[ModelHeader]:
        if find_spec("fasttext") is None:
            raise GumunError("training vectors needs gumun's vectors extra: pip install fasttext-community")
        encoder = plan.settings.encoder
        sizes = {
            CHARACTER: encoder.embedding_size,
            "morpheme": encoder.morpheme_size,
            "syllable": encoder.syllable_size,
            "tag": encoder.tag_size,
        }
        files = {}
        with TemporaryDirectory() as temp_directory:
            corpus_paths = {unit: Path(temp_directory, unit) for unit in self._units}
            word_count = self._write_corpora(corpus_paths, plan.settings.training.seed)
            for unit, corpus_path in corpus_paths.items():
                vector_lines = _train_skip_gram(corpus_path, sizes[unit], plan.settings, self._jobs)
                header = f"{len(vector_lines)} {sizes[unit]}\n"
                files[get_vector_file_name(unit)] = "".join([header, *vector_lines]).encode()
                plan.reporter.log_message(f"Trained {len(vector_lines):,} {unit} vectors.")
        card = (
            f"# Vectors: {', '.join(self._units)}\n\nTrained by gumun {__version__} on {word_count:,} words, and in "
            "word2vec's text format.\nUse them with `--set encoder.vectors=DIR`.\n"
        )
        # `read_vectors` prefers character vectors, so those of a replaced model must be removed.
        return ExportedModel(ModelHeader(FORMAT_VERSION, self.task), card, files, [get_vector_file_name(CHARACTER)])

    def load_model(self, model_directory: Path) -> None:
        read_config(model_directory, ModelHeader, self.task)
        for unit in self._units:
            read_vector_file(str(model_directory / get_vector_file_name(unit)), max_vectors=1000)

    def _write_corpora(self, corpus_paths: dict[str, Path], seed: int) -> int:
        """Write each unit's tokens to its file, and return the number of words.

        fastText takes no seed, so `seed` shuffles the sentences of each batch.
        """
        rng = random.Random(seed)
        word_count = 0
        with ExitStack() as stack:
            corpus_files = {unit: stack.enter_context(path.open("wb")) for unit, path in corpus_paths.items()}
            for lines in self._iterate_token_lines():
                word_count += lines.word_count
                for unit, sentences in lines.sentences_by_unit.items():
                    rng.shuffle(sentences)
                    corpus_files[unit].write("".join(sentences).encode())
        return word_count

    def _iterate_token_lines(self) -> Iterator[_TokenLines]:
        if CHARACTER not in self._units:
            yield from map(_split_morphemes, analyze_batches(self._batches, False, self._on_reject))
            return
        for batch in self._batches:
            for reject in batch.all_rejects:
                self._on_reject(reject)
            texts = [passage.text for passage in batch.add_passages().passages or ()]
            lines = [" ".join(normalize_for_comparison(text)) + "\n" for text in texts]
            yield _TokenLines(sum(len(text.split()) for text in texts), {CHARACTER: lines})


def _split_morphemes(text: AnalyzedText) -> _TokenLines:
    units, morpheme_counts, syllable_counts = split_morpheme_units(text.words)
    morpheme_offsets = compute_offsets(morpheme_counts)[compute_offsets(text.sentence_lengths)]
    syllable_offsets = compute_offsets(syllable_counts)[morpheme_offsets]
    sentences_by_unit = {}
    for unit in UNITS:
        tokens = units[unit].tolist()
        sentence_offsets = (syllable_offsets if unit == "syllable" else morpheme_offsets).tolist()
        sentences_by_unit[unit] = [" ".join(tokens[start:end]) + "\n" for start, end in pairwise(sentence_offsets)]
    return _TokenLines(text.word_count, sentences_by_unit)


def _train_skip_gram(corpus_path: Path, size: int, settings: VectorSettings, jobs: int) -> list[str]:
    """Return one line for each token, most frequent first: the token and its vector."""
    import fasttext

    too_little_text = GumunError(f"there is too little text: nothing occurs {settings.encoder.min_count} times")
    try:
        model = fasttext.train_unsupervised(
            str(corpus_path),
            model="skipgram",
            dim=size,
            ws=_WINDOW_SIZE,
            epoch=max(1, settings.training.epochs),
            minCount=settings.encoder.min_count,
            t=_SUBSAMPLING_THRESHOLD,
            maxn=0,  # no character n-grams
            label=" ",  # no token starts with a space, so none is taken for a label
            thread=jobs,
            verbose=0,
        )
    except ValueError as error:  # the vocabulary is empty
        raise too_little_text from error
    vectors = zip(model.get_words(), model.get_input_matrix().tolist(), strict=True)
    lines = [
        f"{token} {' '.join(f'{value:.6g}' for value in vector)}\n"
        for token, vector in vectors
        if token != fasttext.EOS
    ]
    if not lines:
        raise too_little_text
    return lines
