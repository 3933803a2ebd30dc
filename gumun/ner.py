"""Named entities in Python: the `gumun ner` commands as functions, on paths or on passages in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

from gumun.api_arguments import (
    Device,
    File,
    Files,
    TokenList,
    batch_items,
    build_training_options,
    check_items,
    convert_token_lists,
    get_optional_path,
    read_corpus,
    resolve_sources,
    write_corpus,
)
from gumun.document.batch import DocumentBatch
from gumun.document.entities import Entity, Passage, validate_entities
from gumun.document.layers import Layer
from gumun.document.sentence import Sentence
from gumun.errors import OnReject, raise_on_reject
from gumun.evaluation.entities import score_entities
from gumun.formats.base import ReadOptions
from gumun.formats.reader import read_batches, report_rejects
from gumun.pipeline.config import PipelineConfig
from gumun.pipeline.pipeline import Pipeline

__all__ = ["Entity", "Passage", "Tagger", "evaluate", "load", "read", "train", "write"]

type Corpus = Files | Iterable[Passage]
type Text = str | Passage | Sentence | TokenList

_TEXT_OPTIONS = ReadOptions(layer=Layer.ENTITIES, accepts_text=True)
_ANNOTATED_OPTIONS = replace(_TEXT_OPTIONS, is_annotated=True)


def _create_validated_batch(passages: Sequence[Passage]) -> DocumentBatch:
    validated_passages = [
        replace(passage, entities=passage.entities and validate_entities(passage.text, passage.entities))
        for passage in passages
    ]
    return DocumentBatch(passages=validated_passages)


def _read_corpus(corpus: Corpus, format: str | None = None, encoding: str | None = None) -> Iterator[DocumentBatch]:
    options = replace(_ANNOTATED_OPTIONS, format=format)
    return read_corpus(corpus, options, _create_validated_batch, (Passage,), encoding)


def read(
    files: Files, format: str | None = None, encoding: str | None = None, on_reject: OnReject = raise_on_reject
) -> Iterator[Passage]:
    """Yield the passages that are not blank, as they are read.

    Args:
        files: Files or directories, in any format that has entities or text.
        format: The name of the input format, or None to detect it.
        encoding: The name of the input encoding, or None to detect it.
        on_reject: Receives each invalid record. The default raises.

    Raises:
        GumunError: During iteration, if an input cannot be read.
    """
    for batch in report_rejects(_read_corpus(files, format, encoding), on_reject):
        source_paths = frozenset({batch.path})
        for passage in batch.passages or ():
            if passage.text.strip():
                passage.source_paths = source_paths
                yield passage


def write(
    corpus: Corpus, file: File, format: str = "jsonl", on_reject: OnReject = raise_on_reject, *, force: bool = False
) -> int:
    """Write passages to `file` atomically, and return their number.

    Args:
        corpus: Paths, or passages in memory.
        format: `jsonl`, `inline`, `klue-ner`, or `bio`, which retains the columns that a passage was read from.
        on_reject: Receives each invalid record. The default raises.
        force: Whether to replace `file` even if it is in `corpus`, or `corpus` was read from it.

    Raises:
        GumunError: An input cannot be read or would be replaced, or an entity is invalid.
    """
    return write_corpus(corpus, file, format, _ANNOTATED_OPTIONS, _create_validated_batch, (Passage,), on_reject, force)


def evaluate(
    gold: Corpus, system: Corpus, on_reject: OnReject = raise_on_reject, *, klue: bool = False
) -> dict[str, Any]:
    """Return what `gumun ner evaluate --json` prints.

    Args:
        klue: Whether to add KLUE's macro F1 over entity types and over characters.

    Raises:
        GumunError: `gold` and `system` do not have the same text.
    """
    return score_entities(_read_corpus(gold), _read_corpus(system), on_reject, on_reject, klue=klue)


def train(
    corpus: Corpus,
    output_directory: File,
    dev: Corpus | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    *,
    init: File | None = None,
    teacher: File | None = None,
    unlabelled: Files | None = None,
    device: Device = "auto",
    resume: bool = False,
    force: bool = False,
    on_reject: OnReject = raise_on_reject,
) -> dict[str, float]:
    """Train an entity tagger, write it to `output_directory`, and return the best epoch's dev scores.

    Args:
        dev: The dev set. The default is a fraction of `corpus`.
        settings: Overrides of the preset, as for `--set`, such as `{"training.epochs": 5}`.
        init: The model to fine-tune.
        teacher: The model that labels `unlabelled` for distillation.
        resume: Whether to continue from a checkpoint.
        force: Whether to replace an existing model or checkpoint.

    Raises:
        GumunError: The settings or the data are unusable, or `output_directory` is in use.
    """
    from gumun.taggers.entities.recipe import EntityRecipe
    from gumun.training.driver import train_model
    from gumun.training.reporter import TrainingReporter

    options = build_training_options(
        output_directory, preset, settings, init, teacher, unlabelled, device=device, resume=resume, force=force
    )
    dev_batches = None if dev is None else _read_corpus(dev)
    unlabeled_batches = read_batches(resolve_sources(unlabelled), _TEXT_OPTIONS)
    recipe = EntityRecipe(_read_corpus(corpus), dev_batches, unlabeled_batches, on_reject)
    return train_model(recipe, options, TrainingReporter()).dev_scores


def _convert_to_passage(item: Text) -> Passage:
    if isinstance(item, str):
        return Passage(item)
    if isinstance(item, Passage):
        return item
    (sentence,) = convert_token_lists([item])
    return Passage(sentence.text, id=sentence.id or "")


class Tagger:
    """An entity tagger, as `load` returns it. Pass many texts in one call, because it batches them."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    @overload
    def __call__(self, texts: str | Passage | Sentence) -> Passage: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, texts: Iterable[Text]) -> list[Passage]: ...
    def __call__(self, texts: str | Passage | Sentence | Iterable[Text]) -> Passage | list[Passage]:
        """Return one passage for one text, or one for each item of an iterable. A sentence is tagged as its `text`.

        Raises:
            GumunError: An item has another type.
        """
        if isinstance(texts, str | Passage | Sentence):
            return self([texts])[0]
        items = check_items(texts, (str, Passage, Sentence, TokenList), "texts", allow_surrogates=True)
        batches = (DocumentBatch(passages=list(map(_convert_to_passage, batch))) for batch in batch_items(items))
        return [passage for batch in self._pipeline.annotate_batches(batches) for passage in batch.passages or ()]


def load(
    model: File | None = None, device: Device = "auto", jobs: int | None = None, user_dictionary: File | None = None
) -> Tagger:
    """Load an entity tagger.

    Args:
        model: A bundled model's name (`ko-ner` by default), a model directory or a Hugging Face repository id.
        jobs: The number of threads. The default is the number of available cores.
        user_dictionary: A file of additional words for Kiwi, for a model that uses Kiwi.

    Raises:
        GumunError: The model cannot be loaded.
    """
    config = PipelineConfig(
        layers=frozenset({Layer.ENTITIES}),
        entity_model=get_optional_path(model),
        device=device,
        user_dictionary=get_optional_path(user_dictionary),
    )
    return Tagger(Pipeline.load(config, jobs))
