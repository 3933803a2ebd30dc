"""Semantic roles in Python: the `gumun srl` commands as functions, on paths or on sentences in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gumun.api_arguments import (
    Device,
    File,
    Files,
    LineBreaks,
    TokenList,
    annotate_sentences,
    build_training_options,
    get_optional_path,
    read_corpus,
    resolve_sources,
    write_corpus,
)
from gumun.document.batch import DocumentBatch
from gumun.document.frames import Argument, Frame, Propositions, validate_frames
from gumun.document.layers import Layer
from gumun.document.sentence import Sentence
from gumun.errors import OnReject, check_choice, raise_on_reject
from gumun.evaluation.roles import score_roles
from gumun.formats.base import ReadOptions
from gumun.formats.reader import read_batches, report_rejects
from gumun.formats.registry import LINE_BREAK_MODES
from gumun.pipeline.config import PipelineConfig
from gumun.pipeline.pipeline import Pipeline

__all__ = ["Argument", "Frame", "Labeller", "Propositions", "evaluate", "load", "read", "train", "write"]

type Corpus = Files | Iterable[Propositions]

_READ_OPTIONS = ReadOptions(layer=Layer.FRAMES)


def _convert_to_propositions(item: Sentence | Propositions) -> Propositions:
    if isinstance(item, Sentence):
        return Propositions(item)
    return replace(item, frames=item.frames and validate_frames(item.sentence, item.frames).frames)


def _create_batch(items: Sequence[Sentence | Propositions]) -> DocumentBatch:
    return DocumentBatch.from_propositions(list(map(_convert_to_propositions, items)))


def _read_corpus(
    corpus: Corpus, options: ReadOptions = _READ_OPTIONS, encoding: str | None = None
) -> Iterator[DocumentBatch]:
    return read_corpus(corpus, options, _create_batch, (Propositions,), encoding)


def read(
    files: Files,
    format: str | None = None,
    encoding: str | None = None,
    words: Files | None = None,
    on_reject: OnReject = raise_on_reject,
) -> Iterator[Propositions]:
    """Yield each sentence with its frames, as they are read.

    Args:
        files: Files or directories, in any corpus format.
        format: The name of the input format, or None to detect it.
        encoding: The name of the input encoding, or None to detect it.
        words: CoNLL-U with the words that a Universal Propositions file omits.
        on_reject: Receives each invalid record. The default raises.

    Raises:
        GumunError: During iteration, if an input cannot be read.
    """
    word_paths = tuple(source.path for source in resolve_sources(words))
    batches = _read_corpus(files, replace(_READ_OPTIONS, format=format, word_paths=word_paths), encoding)
    return (item for batch in report_rejects(batches, on_reject) for item in batch.get_propositions())


def write(
    corpus: Corpus, file: File, format: str = "conllup", on_reject: OnReject = raise_on_reject, *, force: bool = False
) -> int:
    """Write sentences with their frames to `file` atomically, and return their number.

    Args:
        corpus: Paths, or `Propositions` in memory.
        format: `conllup`, `conll09` or `jsonl`.
        on_reject: Receives each invalid record. The default raises.
        force: Whether to replace `file` even if it is in `corpus`, or `corpus` was read from it.

    Raises:
        GumunError: An input cannot be read or would be replaced, or a frame is invalid.
    """
    return write_corpus(corpus, file, format, _READ_OPTIONS, _create_batch, (Propositions,), on_reject, force)


def evaluate(gold: Corpus, system: Corpus, on_reject: OnReject = raise_on_reject) -> dict[str, Any]:
    """Return what `gumun srl evaluate --json` prints.

    Raises:
        GumunError: `gold` and `system` do not have the same words.
    """
    return score_roles(_read_corpus(gold), _read_corpus(system), on_reject, on_reject)


def train(
    corpus: Corpus,
    output_directory: File,
    dev: Corpus | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    *,
    trees: Files | None = None,
    init: File | None = None,
    device: Device = "auto",
    resume: bool = False,
    force: bool = False,
    on_reject: OnReject = raise_on_reject,
) -> dict[str, float]:
    """Train a role labeler, write it to `output_directory`, and return the best epoch's dev scores.

    Args:
        dev: The dev set. The default is a fraction of `corpus`.
        settings: Overrides of the preset, as for `--set`, such as `{"training.epochs": 5}`.
        trees: The treebank of the parsing stage. The default is the trees of `corpus`.
        init: The labeler to fine-tune, or a parser whose transformer becomes the encoder.
        resume: Whether to continue from a checkpoint.
        force: Whether to replace an existing model or checkpoint.

    Raises:
        GumunError: The settings or the data are unusable, or `output_directory` is in use.
    """
    from gumun.taggers.semantic_roles.recipe import RoleRecipe
    from gumun.training.driver import train_model
    from gumun.training.reporter import TrainingReporter

    options = build_training_options(
        output_directory, preset, settings, init, device=device, resume=resume, force=force
    )
    dev_batches = None if dev is None else _read_corpus(dev)
    tree_batches = read_batches(resolve_sources(trees), ReadOptions()) if trees else None
    recipe = RoleRecipe(_read_corpus(corpus), dev_batches, tree_batches, on_reject)
    return train_model(recipe, options, TrainingReporter()).dev_scores


class Labeller:
    """A role labeler, as `load` returns it. Pass many sentences in one call, because it batches them."""

    def __init__(self, pipeline: Pipeline, line_breaks: LineBreaks = "auto") -> None:
        check_choice("line_breaks", line_breaks, LINE_BREAK_MODES)
        self._pipeline = pipeline
        self._line_breaks = line_breaks

    def __call__(self, sentences: str | Iterable[str | Sentence | TokenList | Propositions]) -> list[Propositions]:
        """Label running text, or an iterable in which each item is one sentence and has one result.

        Raises:
            GumunError: An item has another type or an invalid frame, or cannot be represented in CoNLL-U.
        """
        results = []
        for batch in annotate_sentences(self._pipeline, sentences, _create_batch, (Propositions,), self._line_breaks):
            words = batch.get_words()
            source_columns = batch.source_columns or [None] * len(words)
            for index, (frames, line) in enumerate(zip(batch.frames or (), words.line_numbers.tolist(), strict=True)):
                results.append(Propositions(Sentence.create_view(words, index), frames, line, source_columns[index]))
        return results


def load(
    model: File,
    device: Device = "auto",
    jobs: int | None = None,
    user_dictionary: File | None = None,
    *,
    line_breaks: LineBreaks = "auto",
) -> Labeller:
    """Load a role labeler.

    Args:
        model: A model directory or a Hugging Face repository id.
        jobs: The number of threads. The default is the number of available cores.
        user_dictionary: A file of additional words for Kiwi.
        line_breaks: Which line breaks in running text end a sentence, as for `gumun parse --line-breaks`.

    Raises:
        GumunError: The model cannot be loaded.
    """
    config = PipelineConfig(
        layers=frozenset({Layer.FRAMES}),
        role_model=get_optional_path(model),
        device=device,
        user_dictionary=get_optional_path(user_dictionary),
    )
    return Labeller(Pipeline.load(config, jobs), line_breaks)
