"""The pipeline component that adds dependency trees."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gumun.arrays.segments import count_per_segment
from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, IntArray
from gumun.document.batch import DocumentBatch
from gumun.document.layers import Layer
from gumun.document.sentence import EMPTY
from gumun.document.word_table import Column, WordTable, create_empty_column
from gumun.errors import GumunError, UsageError
from gumun.features.featurizer import Featurizer
from gumun.features.morphology import find_missing_morphology, get_word_columns, reanalyze_sentences
from gumun.features.syllable_features import EncodedForms
from gumun.features.word_columns import MAX_WORDS, TOO_LONG_CODE, TOO_LONG_MESSAGE, WordColumns
from gumun.features.word_features import encode_word_features, has_known_tags
from gumun.inference.backend import ArrayBatch, Backend
from gumun.korean import kiwi
from gumun.korean.tagsets import derive_upos
from gumun.korean.token_morphology import remove_invisible_characters
from gumun.model_store.directory import translate_load_errors
from gumun.parsers.backend import HEADS, LABEL_IDS, LogitScales, ParserOptions, load_parser_backend, uses_onnx_runtime
from gumun.parsers.confidence import (
    CONFIDENCE_KEY_SUFFIX,
    append_misc_fields,
    format_confidence_fields,
    remove_confidence_fields,
)
from gumun.parsers.config import read_parser_config
from gumun.parsers.ud_repair import UDRepairer, uses_ud_labels
from gumun.taggers.morphology.backend import add_characters, needs_morphology
from gumun.taggers.morphology.predictor import MorphologyPredictor


class ParserInputs(NamedTuple):
    """The words of a batch, encoded for the parser.

    Attributes:
        words: All the words, with the morphology that the parser reads.
        word_selection: The index of the words of the sentences that can be parsed.
        request: The backend's input for those sentences.
        errors: The error code and the message of each other sentence that has words, by index.
        forms: The encoded forms of those sentences, if the model is joint.
    """

    words: WordColumns
    word_selection: BoolArray | slice
    request: ArrayBatch
    errors: dict[int, tuple[str, str]]
    forms: EncodedForms | None = None


class ParserPredictor:
    """Replaces HEAD, DEPREL and DEPS, and fills the empty cells of LEMMA, UPOS and XPOS.

    `device`, `morphology`, `treebank`, `confidence` and `beam` are as in `PipelineConfig`.

    Args:
        pytorch: Whether to use PyTorch and float32 on a CPU, where the model would otherwise run in int8.
        soft_targets: If it is set, the backend also returns soft targets for distillation.
        backend: Runs the network in another process, so that none is loaded here.

    Raises:
        GumunError: The model cannot be loaded, or does not support an option.
    """

    requires = frozenset({Layer.TOKENS})
    provides = frozenset({Layer.TREES})

    def __init__(
        self,
        model_directory: Path,
        analyzer: kiwi.KiwiAnalyzer,
        *,
        device: str = "auto",
        jobs: int | None = None,
        morphology: str = "auto",
        treebank: str | None = None,
        confidence: bool = False,
        beam: int = 1,
        pytorch: bool = False,
        soft_targets: LogitScales | None = None,
        backend: Backend | None = None,
    ) -> None:
        self.config = read_parser_config(model_directory)
        treebank_index = self.config.find_treebank(treebank)
        self.treebank = self.config.treebanks[treebank_index]
        decoder_kind = self.config.settings.decoder.kind
        if beam > 1 and decoder_kind != "stack-pointer":
            raise UsageError(
                f"`beam={beam}` requires decoder.kind='stack-pointer', but the model has decoder.kind={decoder_kind!r}"
            )
        self._calibration = self.treebank.calibration if confidence else None
        if confidence and not self._calibration:
            raise GumunError(
                f"{model_directory}: `confidence` needs a calibration, which a model of format 1 does not have; "
                "train the model again, or fine-tune it"
            )
        self._analyzer = analyzer
        self._morphology_predictor = self.treebank.morphology and MorphologyPredictor(self.treebank.morphology)
        if morphology == "model" and not self._morphology_predictor:
            raise UsageError(f"`morphology='model'` requires a joint model, but the preset is {self.config.preset!r}")
        if morphology == "auto" and self._morphology_predictor:
            morphology = "kiwi" if analyzer.has_user_dictionary else "model"
        self._morphology = morphology
        self.needs_kiwi_for_text = morphology == "kiwi" or not self._morphology_predictor
        self._kiwi_problem = self._find_kiwi_problem()
        if morphology == "kiwi" and self._kiwi_problem:
            raise GumunError(f"`morphology='kiwi'` cannot be used: {self._kiwi_problem}")

        options = ParserOptions(self.treebank.constraint, treebank_index, beam, confidence, soft_targets)
        with translate_load_errors(model_directory):
            self.featurizer = Featurizer.load(model_directory, self.config.settings.encoder)
            self.backend = backend or load_parser_backend(
                model_directory, self.config, self.featurizer, options, device=device, jobs=jobs, pytorch=pytorch
            )
        self.uses_all_cores = self.backend.uses_all_cores
        self.can_replicate_per_process = uses_onnx_runtime(self.config, device, pytorch)
        self.splits_punctuation = self.treebank.tokenization == "split"
        self._repairs_ud_trees = self._morphology_predictor is not None and uses_ud_labels(self.treebank.labels)
        self._labels = StringArray.from_strings([*self.treebank.labels, EMPTY])

    @staticmethod
    def has_graph(model_directory: Path) -> bool:
        return read_parser_config(model_directory).settings.has_graph

    def _find_kiwi_problem(self) -> str | None:
        """Return the reason why the parser cannot read Kiwi's morphology, or None if it can."""
        if not kiwi.is_installed():
            return "Kiwi is not installed"
        if "sejong" not in self.config.tag_sets and not self._morphology_predictor:
            return "the model was trained without Kiwi's tags"
        return None

    def annotate_batch(self, batch: DocumentBatch) -> DocumentBatch:
        """Return `batch` with trees. A sentence that cannot be parsed has no tree, an annotation error and a reject.

        Raises:
            GumunError: The batch is plain text, and the model cannot read Kiwi's morphology.
        """
        table = batch.get_words()
        inputs = self.encode_batch(batch)
        result = self.backend.predict_batch(inputs.request) if inputs.request.sentence_count else None
        table = self.fill_morphology(table, inputs, result)
        columns = {}
        misc = table.get_column(Column.MISC)
        if CONFIDENCE_KEY_SUFFIX in misc[misc.lengths > len(CONFIDENCE_KEY_SUFFIX)].join_lines():
            misc = remove_confidence_fields(misc)
            columns[Column.MISC] = misc

        heads = np.full(table.word_count, -1)
        label_ids = np.full(table.word_count, -1)
        if result:
            heads[inputs.word_selection] = result[HEADS]
            label_ids[inputs.word_selection] = result[LABEL_IDS]
            if self._calibration:
                fields = format_confidence_fields(result, self._calibration)
                cells = append_misc_fields(misc[inputs.word_selection], fields)
                columns[Column.MISC] = misc.replace_at(inputs.word_selection, cells)
        if self._repairs_ud_trees:
            is_upos_predicted = batch.get_words().get_column(Column.UPOS).is_empty()
            columns |= UDRepairer(table, heads, label_ids, self.treebank.labels).repair(is_upos_predicted)
        else:
            columns[Column.HEAD] = StringArray.from_integers(heads)
            columns[Column.DEPREL] = self._labels[label_ids]
        columns[Column.DEPS] = create_empty_column(table.word_count)

        rejects = [table.create_reject(index, code, message) for index, (code, message) in inputs.errors.items()]
        annotation_errors = {index: message for index, (_, message) in inputs.errors.items()}
        annotation_errors |= {index: reject.reason for index, reject in table.parse_errors.items()}
        words = _remove_empty_nodes(table.replace_columns(columns, annotation_errors))
        if self._morphology_predictor and needs_morphology(inputs.request):
            is_lemma_predicted = batch.get_words().get_column(Column.LEMMA).is_empty()
            words = self._morphology_predictor.shorten_lemmas(words, np.flatnonzero(is_lemma_predicted))
        return replace(batch, words=words, rejects=(*batch.rejects, *rejects))

    def fill_morphology(self, table: WordTable, inputs: ParserInputs, result: ArrayBatch | None) -> WordTable:
        """Return `table` with the morphology of `inputs` and of the backend's `result` in its empty cells."""
        table = table.replace_columns(_fill_morphology_columns(table, inputs.words))
        if not (result and inputs.forms and self._morphology_predictor and needs_morphology(inputs.request)):
            return table
        character_counts = inputs.forms.character_counts
        predicted = self._morphology_predictor.decode_result(character_counts, inputs.forms.code_points, result)
        word_indices = np.arange(table.word_count)[inputs.word_selection][character_counts > 0]
        return self._morphology_predictor.fill_columns(table, word_indices, predicted)

    def encode_batch(self, batch: DocumentBatch) -> ParserInputs:
        """Choose each sentence's morphology, and encode the sentences that can be parsed."""
        table = batch.get_words()
        if self._kiwi_problem and batch.morphology_source == "kiwi" and table.word_count:
            raise GumunError(f"plain text cannot be parsed: {self._kiwi_problem}")
        lengths = table.sentence_lengths
        errors = dict.fromkeys(np.flatnonzero(lengths > MAX_WORDS).tolist(), (TOO_LONG_CODE, TOO_LONG_MESSAGE))
        if self._morphology_predictor:
            return self._encode_forms(batch, errors)
        words, feature_ids, has_no_morphology = self._choose_morphology(batch)
        for index in np.flatnonzero(has_no_morphology).tolist():
            errors[index] = "no-morphology", f"no LEMMA and XPOS to parse from: {self._kiwi_problem}"
        word_selection, parsable_lengths = _select_parsable_words(lengths, errors)
        input_ids = self.featurizer.encode_words(words.select(word_selection), feature_ids[word_selection])
        return ParserInputs(words, word_selection, ArrayBatch.create(parsable_lengths, feature_ids=input_ids), errors)

    def _encode_forms(self, batch: DocumentBatch, errors: dict[int, tuple[str, str]]) -> ParserInputs:
        """Encode a joint model's input, in which only the words that lack LEMMA or XPOS have characters."""
        table = batch.get_words()
        lengths = table.sentence_lengths
        words = WordColumns(*map(table.get_column, (Column.FORM, Column.LEMMA, Column.XPOS)))
        if self._morphology == "kiwi":
            needs_analysis = find_missing_morphology(words, lengths) & (lengths <= MAX_WORDS)
            words = reanalyze_sentences(words, lengths, needs_analysis, self._analyzer, batch.cache)
        analysis_mask = (words.tags.is_empty() | words.lemmas.is_empty()) & (self._morphology == "model")
        word_selection, parsable_lengths = _select_parsable_words(lengths, errors)
        forms = self.featurizer.encode_forms(words.forms[word_selection], analysis_mask[word_selection])
        request = add_characters(ArrayBatch.create(parsable_lengths, feature_ids=forms.feature_ids), forms)
        return ParserInputs(words, word_selection, request, errors, forms)

    def _choose_morphology(self, batch: DocumentBatch) -> tuple[WordColumns, IntArray, BoolArray]:
        """Return the morphology to parse from, its feature ids, and a mask of the sentences that have none."""
        table = batch.get_words()
        lengths = table.sentence_lengths
        words = get_word_columns(table)
        if batch.morphology_source == "kiwi":
            words = words._replace(forms=remove_invisible_characters(words.forms))
        vocabulary = self.featurizer.features
        feature_ids = encode_word_features(vocabulary, words)
        no_sentences = np.zeros(len(lengths), bool)
        if self._morphology == "given" or batch.morphology_source != "input":
            return words, feature_ids, no_sentences

        needs_analysis = (lengths > 0) & (lengths <= MAX_WORDS)
        if self._kiwi_problem:
            has_no_tags = count_per_segment(words.tags.is_empty(), lengths) == lengths
            return words, feature_ids, needs_analysis & has_no_tags
        if self._morphology == "auto":
            has_unknown_tag_set = 2 * count_per_segment(has_known_tags(vocabulary, feature_ids), lengths) < lengths
            needs_analysis &= find_missing_morphology(words, lengths) | has_unknown_tag_set
        if needs_analysis.any():
            words = reanalyze_sentences(words, lengths, needs_analysis, self._analyzer, batch.cache)
            word_mask = np.repeat(needs_analysis, lengths)
            feature_ids[word_mask] = encode_word_features(vocabulary, words.select(word_mask))
        return words, feature_ids, no_sentences


def _select_parsable_words(lengths: IntArray, errors: Collection[int]) -> tuple[BoolArray | slice, IntArray]:
    """Return the index of the words of the sentences that have words and no error, and those sentences' lengths."""
    is_parsable = lengths > 0
    is_parsable[list(errors)] = False
    return np.repeat(is_parsable, lengths) if errors else slice(None), lengths[is_parsable]


def _fill_morphology_columns(table: WordTable, words: WordColumns) -> dict[Column, StringArray]:
    """Return those of LEMMA, UPOS and XPOS that have empty cells which `words` can fill, with the cells filled."""
    columns = {}
    has_tags = ~words.tags.is_empty()
    for column, source in ((Column.LEMMA, words.lemmas), (Column.UPOS, words.tags), (Column.XPOS, words.tags)):
        cells = table.get_column(column)
        is_fillable = cells.is_empty() & has_tags
        if is_fillable.any():
            values = source[is_fillable].map(derive_upos) if column == Column.UPOS else source[is_fillable]
            columns[column] = cells.replace_at(is_fillable, values)
    return columns


def _remove_empty_nodes(table: WordTable) -> WordTable:
    """Return `table` without empty nodes, which are valid only in the enhanced graph that parsing removes from DEPS."""
    other_lines = {}
    for index, lines in table.other_lines.items():
        if multiword_lines := [line for line in lines if "-" in line.partition("\t")[0]]:
            other_lines[index] = multiword_lines
    return table.replace_other_lines(other_lines)
