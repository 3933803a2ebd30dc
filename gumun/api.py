"""The Python API: the commands as functions, on paths or on sentences in memory.

No function starts a process or prints. An invalid record raises `GumunError`, unless `on_reject` receives it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from gumun.api_arguments import (
    Device,
    File,
    Files,
    LineBreaks,
    TokenList,
    annotate_sentences,
    build_training_options,
    create_sentence_batch,
    get_optional_path,
    read_corpus,
    resolve_sources,
    write_corpus,
)
from gumun.converters.predicate_chains import ChainRules
from gumun.converters.sejong import ConversionOptions
from gumun.corpus.search.results import Match, count_matches, iterate_matches, select_matching_sentences
from gumun.corpus.split import SplitOptions, split_corpus
from gumun.corpus.split_directory import MANIFEST, list_split_files
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import Sentence
from gumun.document.word_table import Column, WordTable, create_empty_column
from gumun.errors import OnReject, UsageError, check_choice, raise_on_reject
from gumun.evaluation.results import evaluate_trees
from gumun.formats.base import ReadOptions
from gumun.formats.reader import read_batches, report_rejects
from gumun.formats.registry import LINE_BREAK_MODES
from gumun.pipeline.config import PipelineConfig
from gumun.pipeline.pipeline import Pipeline

type Corpus = Files | Iterable[Sentence | TokenList]

_SENTENCE_TYPES = (Sentence, TokenList)


def _read_corpus(
    corpus: Corpus, options: ReadOptions | None = None, encoding: str | None = None
) -> Iterator[DocumentBatch]:
    return read_corpus(corpus, options or ReadOptions(), create_sentence_batch, _SENTENCE_TYPES, encoding)


def _clear_invalid_heads(table: WordTable) -> WordTable:
    """Return `table` with `_` for each HEAD that is not a number, as a `Word` represents it."""
    if not table.has_invalid_head.any():
        return table
    cells = table.get_column(Column.HEAD)
    is_invalid = cells.parse_integers() < 0
    return table.replace_columns({Column.HEAD: cells.replace_at(is_invalid, create_empty_column(1))})


def _iterate_sentences(batches: Iterable[DocumentBatch], on_reject: OnReject) -> Iterator[Sentence]:
    for batch in report_rejects(batches, on_reject):
        for _, sentence in _clear_invalid_heads(batch.get_words()).iterate_sentences():
            yield sentence


def read(
    files: Files, format: str | None = None, encoding: str | None = None, on_reject: OnReject = raise_on_reject
) -> Iterator[Sentence]:
    """Yield the sentences of a corpus as they are read.

    Args:
        files: Files or directories, in any corpus format.
        format: The name of the input format, or None to detect it.
        encoding: The name of the input encoding, or None to detect it.
        on_reject: Receives each invalid record. The default raises.

    Raises:
        GumunError: During iteration, if an input cannot be read.
    """
    return _iterate_sentences(_read_corpus(files, ReadOptions(format), encoding), on_reject)


def convert(
    files: Files,
    heads: Literal["rigid", "non-rigid", "rightmost"] = "rigid",
    tokens: Literal["eojeol", "leaf"] = "eojeol",
    labels: Literal["sejong", "ud"] = "sejong",
    rules: File | None = None,
    format: str | None = None,
    encoding: str | None = None,
    on_reject: OnReject = raise_on_reject,
    quotations: Literal["separate", "inline"] = "separate",
) -> Iterator[Sentence]:
    """Yield the sentences of a corpus, converted as by `gumun convert`. The other arguments are as for `read`.

    Args:
        heads: The head rules for phrase-structure trees.
        tokens: Whether a word is an eojeol or a leaf of the tree.
        labels: The set of dependency labels.
        rules: A file that replaces the built-in rules for predicate chains.
        quotations: Whether quoted sentences stay separate records or replace their placeholders.
    """
    conversion = ConversionOptions(heads, tokens, labels, ChainRules(get_optional_path(rules)), quotations)
    return _iterate_sentences(_read_corpus(files, ReadOptions(format, conversion=conversion), encoding), on_reject)


def write(
    corpus: Corpus, file: File, format: str = "conllu", on_reject: OnReject = raise_on_reject, *, force: bool = False
) -> int:
    """Write a corpus to `file` atomically, and return the number of sentences written.

    Args:
        corpus: Paths, or sentences in memory.
        format: The name of the output format.
        on_reject: Receives each record that is invalid or that `format` cannot represent. The default raises.
        force: Whether to replace `file` even if it is in `corpus`, or `corpus` was read from it.

    Raises:
        GumunError: An input cannot be read, or would be replaced.
    """
    return write_corpus(corpus, file, format, ReadOptions(), create_sentence_batch, _SENTENCE_TYPES, on_reject, force)


def split(
    files: Files, output_directory: File, on_reject: OnReject = raise_on_reject, *, force: bool = False, **options: Any
) -> dict[str, Any]:
    """Split a corpus into train, dev and test files, and return the content of `split.json`.

    Args:
        force: Whether to replace files that are not the unedited output of an earlier split.
        options: Those of `gumun split`, such as `ratio=(8, 1, 1)` or `min_words=2`.

    Raises:
        GumunError: The corpus cannot be split as `options` specify, or a file would be lost.
    """
    directory = Path(output_directory)
    previous_outputs = list_split_files(directory) if (directory / MANIFEST).exists() else []
    sources = resolve_sources(files, excluded_paths=previous_outputs)
    batches = read_batches(sources, ReadOptions())
    return dict(split_corpus(sources, batches, directory, SplitOptions(**options), on_reject, force))


@overload
def search(
    pattern: str,
    corpus: Corpus,
    *,
    count: None = None,
    limit: int | None = ...,
    format: str | None = ...,
    encoding: str | None = ...,
    on_reject: OnReject = ...,
) -> Iterator[Sentence]: ...


@overload
def search(
    pattern: str,
    corpus: Corpus,
    *,
    count: str | Sequence[str],
    limit: int | None = ...,
    format: str | None = ...,
    encoding: str | None = ...,
    on_reject: OnReject = ...,
) -> Counter[tuple[str, ...]]: ...


def search(
    pattern: str,
    corpus: Corpus,
    *,
    count: str | Sequence[str] | None = None,
    limit: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    on_reject: OnReject = raise_on_reject,
) -> Iterator[Sentence] | Counter[tuple[str, ...]]:
    """Yield each sentence that matches `pattern`, with its matches marked in MISC, or return their frequencies.

    Args:
        pattern: A request in the subset of Grew's syntax that `gumun search` accepts.
        corpus: Paths, or sentences in memory. `format`, `encoding` and `on_reject` are as for `read`.
        count: One `NODE.FIELD` or several. The result is then the number of matches for each tuple of their values.
        limit: The maximum number of sentences, or of tuples.

    Raises:
        GumunError: An argument is invalid, or an input cannot be read.
    """
    from gumun.corpus.search.syntax import parse_node_field, parse_request

    request = parse_request(pattern)
    if limit is not None and limit < 1:
        raise UsageError(f"`limit` must be at least 1, got {limit}")
    batches = _read_corpus(corpus, ReadOptions(format), encoding)
    if count is None:
        return _iterate_sentences(select_matching_sentences(request, batches, limit), on_reject)
    node_fields = [parse_node_field(text, request) for text in ([count] if isinstance(count, str) else count)]
    if not node_fields:
        raise UsageError(f"`count` must have at least one NODE.FIELD, got {count!r}")
    return count_matches(request, batches, node_fields, on_reject, limit)


def find_matches(
    pattern: str,
    corpus: Corpus,
    *,
    format: str | None = None,
    encoding: str | None = None,
    on_reject: OnReject = raise_on_reject,
) -> Iterator[Match]:
    """Yield each match of `pattern`, with its `sentence` and each node's word. The arguments are as for `search`."""
    from gumun.corpus.search.syntax import parse_request

    return iterate_matches(parse_request(pattern), _read_corpus(corpus, ReadOptions(format), encoding), on_reject)


def evaluate(
    gold: Corpus,
    system: Corpus,
    by: Sequence[Literal["label", "length", "distance"]] = (),
    punctuation: bool = True,
    subtypes: bool = False,
    on_reject: OnReject = raise_on_reject,
) -> dict[str, Any]:
    """Return what `gumun evaluate --json` prints: `uas`, `las`, `ucm` and `lcm` in percent, and more.

    Args:
        by: The breakdowns to add.
        punctuation: Whether punctuation is scored.
        subtypes: Whether `nmod:poss` differs from `nmod`.

    Raises:
        GumunError: `gold` and `system` do not have the same text.
    """
    return evaluate_trees(
        _read_corpus(gold), _read_corpus(system), on_reject, by=by, punctuation=punctuation, subtypes=subtypes
    )


def train(
    corpus: Corpus | Mapping[str, Corpus],
    output_directory: File,
    dev: Corpus | Mapping[str, Corpus] | None = None,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    device: Device = "auto",
    resume: bool = False,
    force: bool = False,
    on_reject: OnReject = raise_on_reject,
    *,
    init: File | None = None,
    teacher: File | None = None,
    unlabelled: Files | None = None,
) -> dict[str, float]:
    """Train a parser, write it to `output_directory`, and return the best epoch's dev scores.

    Args:
        corpus: One treebank, or several by name.
        dev: The dev set, or one for each name. The default is a fraction of `corpus`.
        settings: Overrides of the preset, as for `--set`, such as `{"training.epochs": 5}`.
        resume: Whether to continue from a checkpoint.
        force: Whether to replace an existing model or checkpoint.
        init: The model to fine-tune.
        teacher: The model that labels `unlabelled` for distillation.

    Raises:
        GumunError: The settings or the data are unusable, or `output_directory` is in use.
    """
    from gumun.parsers.config import DEFAULT_TREEBANK
    from gumun.parsers.plan import get_default_dev_name
    from gumun.parsers.recipe import ParserRecipe
    from gumun.training.driver import train_model
    from gumun.training.reporter import TrainingReporter

    treebanks = _read_named_corpora(corpus, DEFAULT_TREEBANK)
    dev_sets = {} if dev is None else _read_named_corpora(dev, get_default_dev_name(treebanks))
    options = build_training_options(
        output_directory, preset, settings, init, teacher, unlabelled, device=device, resume=resume, force=force
    )
    unlabeled_batches = read_batches(resolve_sources(unlabelled), ReadOptions(accepts_text=True))
    recipe = ParserRecipe(treebanks, dev_sets, unlabeled_batches, on_reject)
    return train_model(recipe, options, TrainingReporter()).dev_scores


def _read_named_corpora(corpus: Corpus | Mapping[str, Corpus], default_name: str) -> dict[str, Iterator[DocumentBatch]]:
    corpora = corpus if isinstance(corpus, Mapping) else {default_name: corpus}
    return {name: _read_corpus(named_corpus) for name, named_corpus in corpora.items()}


class Parser:
    """A dependency parser, as `load` returns it. Pass many sentences in one call, because it batches them."""

    def __init__(self, pipeline: Pipeline, line_breaks: LineBreaks = "auto") -> None:
        check_choice("line_breaks", line_breaks, LINE_BREAK_MODES)
        self._pipeline = pipeline
        self._line_breaks = line_breaks

    def __call__(self, sentences: str | Iterable[str | Sentence | TokenList]) -> list[Sentence]:
        """Parse running text, or an iterable in which each item is one sentence and has one result.

        A sentence that cannot be parsed is returned with no heads and an `# error` comment.

        Raises:
            GumunError: An item has another type, or cannot be represented in CoNLL-U.
        """
        batches = annotate_sentences(self._pipeline, sentences, line_breaks=self._line_breaks)
        tables = (batch.get_words() for batch in batches)
        return [Sentence.create_view(table, index) for table in tables for index in range(len(table))]


def load(
    model: File | None = None,
    device: Device = "auto",
    morphology: Literal["auto", "given", "model", "kiwi"] = "auto",
    user_dictionary: File | None = None,
    jobs: int | None = None,
    *,
    treebank: str | None = None,
    confidence: bool = False,
    beam: int = 1,
    line_breaks: LineBreaks = "auto",
) -> Parser:
    """Load a parser.

    Args:
        model: A bundled model's name (`ko` by default), a model directory or a Hugging Face repository id.
        morphology: The source of LEMMA and XPOS, as for `gumun parse --morphology`.
        user_dictionary: A file of additional words for Kiwi.
        jobs: The number of threads. The default is the number of available cores.
        treebank: The treebank whose conventions to follow. The default is the model's first.
        confidence: Whether to write the probability that each arc is correct into MISC.
        beam: The beam size of a stack-pointer model.
        line_breaks: Which line breaks in running text end a sentence, as for `gumun parse --line-breaks`.

    Raises:
        GumunError: The model cannot be loaded, or does not support an option.
    """
    config = PipelineConfig(
        model=get_optional_path(model),
        device=device,
        morphology=morphology,
        user_dictionary=get_optional_path(user_dictionary),
        treebank=treebank,
        confidence=confidence,
        beam=beam,
    )
    return Parser(Pipeline.load(config, jobs), line_breaks)
