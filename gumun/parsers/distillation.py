"""Text with a teacher parser's soft targets, from which a student learns."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from gumun.document.batch import DocumentBatch
from gumun.document.word_table import Column, WordTable
from gumun.errors import OnReject, UsageError
from gumun.korean.kiwi import KiwiAnalyzer
from gumun.korean.token_morphology import add_kiwi_morphology
from gumun.korean.tokenizer import Tokenizer
from gumun.model_store.model_card import get_display_name
from gumun.parsers.backend import SOFT_HEAD_WEIGHTS, SOFT_HEADS, SOFT_LABEL_WEIGHTS, SOFT_LABELS, LogitScales
from gumun.parsers.config import Calibration, TreebankConfig, read_parser_config
from gumun.parsers.predictor import ParserInputs, ParserPredictor
from gumun.parsers.targets import ArcTargets
from gumun.parsers.treebank import Treebank
from gumun.taggers.morphology.backend import CHARACTER_LABEL_IDS, FEATS_IDS, UPOS_IDS, needs_morphology
from gumun.training.distillation import TeacherCache

_MIN_LOGIT_SCALE = 0.4
_TARGET_ARRAYS = (SOFT_HEADS, SOFT_HEAD_WEIGHTS, SOFT_LABELS, SOFT_LABEL_WEIGHTS)


class SilverDataset(NamedTuple):
    corpus: Treebank  # the words, with the morphology that the teacher read or predicted
    targets: ArcTargets
    label_names: list[str]  # the teacher's, which `targets.labels` indexes
    digest: bytes
    is_teacher_joint: bool


def generate_pseudo_labels(
    cache: TeacherCache,
    treebank_name: str,
    treebank: Treebank,
    batches: Iterable[DocumentBatch],
    analyzer: KiwiAnalyzer,
    device: str,
    on_reject: OnReject,
) -> SilverDataset:
    """Label `batches` with the teacher's decoder called `treebank_name`, or else with its first.

    Raises:
        UsageError: If that decoder's labels or tokenization differ from those of `treebank`.
        GumunError: If `batches` have no sentence.
    """
    decoders = read_parser_config(cache.model.directory).treebanks
    decoder = next((candidate for candidate in decoders if candidate.name == treebank_name), decoders[0])
    _check_conventions(decoder, treebank)
    teacher = ParserPredictor(
        cache.model.directory,
        analyzer,
        device=device,
        treebank=decoder.name,
        soft_targets=_get_logit_scales(decoder.calibration),
    )
    tokenizer = Tokenizer(teacher.splits_punctuation)

    corpus_chunks = []
    target_chunks = []
    for batch in batches:
        if batch.words is None:
            batch = tokenizer.annotate_batch(batch)
            if teacher.needs_kiwi_for_text:
                batch = add_kiwi_morphology(batch, analyzer)
        inputs = teacher.encode_batch(batch)
        rejects = [batch.get_words().create_reject(index, *error) for index, error in inputs.errors.items()]
        for reject in sorted([*batch.all_rejects, *rejects]):
            on_reject(reject)
        if inputs.request.sentence_count:
            labels = _get_labels(cache, teacher, inputs)
            table = _create_table(teacher, inputs, labels)
            corpus_chunks.append(Treebank.from_table(table, get_display_name(batch.path)))
            target_chunks.append(ArcTargets._make(labels[field] for field in ArcTargets._fields))
    cache.check_not_empty()
    return SilverDataset(
        Treebank.concatenate(corpus_chunks),
        ArcTargets.concatenate(target_chunks),
        decoder.labels,
        cache.digest,
        is_teacher_joint=decoder.morphology is not None,
    )


def _check_conventions(decoder: TreebankConfig, treebank: Treebank) -> None:
    if not treebank.uses_label_scheme(decoder.labels):
        raise UsageError(
            f"the teacher's treebank {decoder.name!r} has other labels than the first treebank to train on; "
            "name yours, as NAME=FILE, after the teacher's treebank that has its labels"
        )
    if decoder.tokenization != (tokenization := treebank.detect_tokenization()):
        raise UsageError(
            f"the teacher's tokenisation is {decoder.tokenization!r}, but the first treebank's is {tokenization!r}: "
            "they differ on whether punctuation is a separate token"
        )


def _get_logit_scales(calibration: Calibration | None) -> LogitScales:
    """Return the slopes of the calibration, which measure how overconfident the teacher is."""
    if calibration is None:
        return LogitScales()
    return LogitScales(*np.clip([calibration.head[0], calibration.arc[0]], _MIN_LOGIT_SCALE, 1).tolist())


def _get_labels(cache: TeacherCache, teacher: ParserPredictor, inputs: ParserInputs) -> dict[str, np.ndarray]:
    """Return the fields of `ArcTargets`, and the morphology arrays of a joint teacher."""
    request = inputs.request
    array_names = dict(zip(ArcTargets._fields, _TARGET_ARRAYS, strict=True))
    if needs_morphology(request):
        array_names |= {name: name for name in (CHARACTER_LABEL_IDS, UPOS_IDS, FEATS_IDS)}

    def predict_labels() -> bytes:
        result = teacher.backend.predict_batch(request)
        return safetensors.numpy.save({stored_name: result[name] for stored_name, name in array_names.items()})

    def read_labels(path: Path) -> dict[str, np.ndarray]:
        arrays = safetensors.numpy.load_file(path)
        return {name: arrays[name] for name in array_names}

    columns = [column.join_lines() for column in inputs.words.select(inputs.word_selection)]
    key = b"\0".join([teacher.treebank.name.encode(), request.sentence_lengths.tobytes(), *columns])
    return cache.get_labels(key, ".safetensors", request.token_count, predict_labels, read_labels)


def _create_table(teacher: ParserPredictor, inputs: ParserInputs, labels: dict[str, np.ndarray]) -> WordTable:
    """Return the sentences that the teacher labeled, with their morphology."""
    lengths = inputs.request.sentence_lengths
    words = inputs.words.select(inputs.word_selection)
    table = WordTable(lengths, dict(zip((Column.FORM, Column.LEMMA, Column.XPOS), words, strict=True)))
    result = replace(inputs.request, arrays=labels)
    return teacher.fill_morphology(table, inputs._replace(words=words, word_selection=slice(None)), result)
