"""The gold file and a system file as columns over their common text, read in lockstep."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gumun.arrays.segments import compute_offsets, count_per_segment
from gumun.arrays.strings import StringArray
from gumun.arrays.types import BoolArray, ByteArray, IntArray
from gumun.document.batch import DocumentBatch
from gumun.document.sentence import Sentence, Word
from gumun.document.word_table import Column, WordTable
from gumun.errors import GumunError, OnReject
from gumun.evaluation.attachment import LabelVocabulary
from gumun.evaluation.morphology import MorphologyHashes
from gumun.korean.tagsets import PUNCTUATION_TAGS
from gumun.visualization.escaping import escape_control_characters

ROOT = -1
NO_PARENT = -2

# Unicode's category Zs, which the official scorer removes from FORM.
_SPACE_CODE_POINTS = [0x20, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000]
_SPACE = re.compile(b"|".join(chr(code_point).encode() for code_point in _SPACE_CODE_POINTS))
_SPACE_PREFIXES = (b" ", b"\xc2\xa0", b"\xe1\x9a", b"\xe2\x80", b"\xe2\x81", b"\xe3\x80\x80")
_MALFORMED_ROW_FORM = re.compile(r"^\s*\d+(?:\t([^\t\n]+)| +(\S+) .*\d)", re.MULTILINE)
_WORD_FIELDS = ("starts", "ends", "is_token_start", "multiword_forms", "heads", "label_ids", "is_punctuation")
_SENTENCE_FIELDS = ("sentence_lengths", "is_scored", "tables", "table_indices")
_EXCERPT_LENGTH = 500


@dataclass
class TokenStream:
    """Consecutive non-empty sentences of one file.

    Attributes:
        text: The tokens in UTF-8, concatenated without spaces.
        starts: Each word's byte offset in `text`. The words of a multiword token all have its `starts` and `ends`.
        multiword_forms: The lower-case form of each word of a multiword token, and "" for any other word.
        is_scored: Whether each sentence has a valid HEAD for every word.
        tables: The `WordTable` of each sentence; `table_indices` has the sentence's index in it.
    """

    text: ByteArray
    morphology: MorphologyHashes
    starts: IntArray
    ends: IntArray
    is_token_start: BoolArray
    multiword_forms: np.ndarray
    heads: IntArray
    label_ids: IntArray
    is_punctuation: BoolArray
    sentence_lengths: IntArray
    is_scored: BoolArray
    tables: np.ndarray
    table_indices: IntArray

    @cached_property
    def word_offsets(self) -> IntArray:
        return compute_offsets(self.sentence_lengths)

    @cached_property
    def sentence_ends(self) -> IntArray:
        """The byte offset in `text` at which each sentence ends."""
        return self.ends[self.word_offsets[1:] - 1]

    @cached_property
    def parents(self) -> IntArray:
        """Each word's head as an index among the stream's words, or `ROOT`, or `NO_PARENT`."""
        sentence_starts = np.repeat(self.word_offsets[:-1], self.sentence_lengths)
        return np.where(self.heads > 0, sentence_starts, 0) + self.heads - 1

    def concatenate(self, other: TokenStream) -> TokenStream:
        if not len(self.sentence_lengths):
            return other
        columns = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("text", *_WORD_FIELDS, *_SENTENCE_FIELDS)
        }
        columns["starts"][len(self.starts) :] += len(self.text)
        columns["ends"][len(self.ends) :] += len(self.text)
        return TokenStream(morphology=self.morphology.concatenate(other.morphology), **columns)

    def split(self, byte_offset: int) -> tuple[TokenStream, TokenStream]:
        """Return the sentences before and after `byte_offset`, which must be the end of a sentence."""
        sentence_count = int(np.searchsorted(self.sentence_ends, byte_offset, side="right"))
        word_count = int(self.word_offsets[sentence_count])
        sizes = {"text": byte_offset}
        sizes |= dict.fromkeys(_WORD_FIELDS, word_count)
        sizes |= dict.fromkeys(_SENTENCE_FIELDS, sentence_count)
        prefix = {name: getattr(self, name)[:size] for name, size in sizes.items()}
        remainder = {name: getattr(self, name)[size:] for name, size in sizes.items()}
        remainder["starts"] = remainder["starts"] - byte_offset
        remainder["ends"] = remainder["ends"] - byte_offset
        prefix_morphology, remainder_morphology = self.morphology.split(word_count)
        return (
            TokenStream(morphology=prefix_morphology, **prefix),
            TokenStream(morphology=remainder_morphology, **remainder),
        )

    def get_sentence(self, index: int) -> tuple[Sentence, str]:
        """Return a copy of sentence `index` that does not keep its table in memory, and its `PATH:LINE`."""
        table = self.tables[index].select_sentences(self.table_indices[index : index + 1])
        return Sentence(*table.get_sentence_fields(0)), f"{table.path}:{table.line_numbers[0]}"


def _recover_forms(table: WordTable) -> WordTable:
    """Replace each malformed record with its forms alone, so that the two files still have the same text."""
    if not table.parse_errors:
        return table
    sentences = [Sentence.create_view(table, index) for index in range(len(table))]
    for index, reject in table.parse_errors.items():
        matches = _MALFORMED_ROW_FORM.findall(reject.text)
        sentences[index] = Sentence([Word(after_tab or after_space) for after_tab, after_space in matches])
    return WordTable.from_sentences(sentences, table.path, table.line_numbers)


def _extract_tokens(table: WordTable) -> tuple[StringArray, IntArray, np.ndarray]:
    """Return the token that starts at each word, the first word of each word's token, and `multiword_forms`."""
    tokens = table.get_column(Column.FORM)
    first_words = np.arange(table.word_count)
    multiword_forms = np.full(table.word_count, "", object)
    if not (multiword_tokens := table.get_multiword_tokens()):
        return tokens, first_words, multiword_forms
    forms = tokens.tolist()
    word_offsets = table.word_offsets.tolist()
    for sentence_index, cells in multiword_tokens:
        first_id, last_id = map(int, cells[Column.ID].split("-"))
        start = word_offsets[sentence_index] + first_id - 1
        end = word_offsets[sentence_index] + last_id
        if word_offsets[sentence_index] <= start < end <= word_offsets[sentence_index + 1]:
            multiword_forms[start:end] = [form.lower() or " " for form in forms[start:end]]
            forms[start:end] = [cells[Column.FORM]] + [""] * (end - start - 1)
            first_words[start:end] = start
    return StringArray.from_strings(forms), first_words, multiword_forms


def _build_stream(table: WordTable, vocabulary: LabelVocabulary) -> TokenStream:
    tokens, first_words, multiword_forms = _extract_tokens(table)
    data = tokens.join_lines()
    if any(prefix in data for prefix in _SPACE_PREFIXES):
        data = _SPACE.sub(b"", data)
        tokens = StringArray.from_lines(data)
    token_offsets = compute_offsets(tokens.lengths)

    morphology = MorphologyHashes.from_table(table)
    labels, label_codes = table.get_column(Column.DEPREL).factorize()
    is_punctuation = np.array([label == "punct" for label in labels], bool)[label_codes]
    is_punctuation |= np.isin(morphology.upos, StringArray.from_strings(["PUNCT"]).compute_hashes())
    is_punctuation |= np.isin(morphology.xpos, StringArray.from_strings(PUNCTUATION_TAGS).compute_hashes())
    table_indices = np.flatnonzero(table.sentence_lengths)
    return TokenStream(
        text=np.frombuffer(data.replace(b"\n", b""), np.uint8),
        morphology=morphology,
        starts=token_offsets[first_words],
        ends=token_offsets[first_words + 1],
        is_token_start=first_words == np.arange(table.word_count),
        multiword_forms=multiword_forms,
        heads=table.heads,
        label_ids=vocabulary.encode_labels(labels)[label_codes],
        is_punctuation=is_punctuation,
        sentence_lengths=table.sentence_lengths[table_indices],
        is_scored=~_find_missing_heads(table)[table_indices],
        tables=np.full(len(table_indices), table, object),
        table_indices=table_indices,
    )


def _find_missing_heads(table: WordTable) -> BoolArray:
    return count_per_segment(table.heads < 0, table.sentence_lengths) > 0


def _read_tables(batches: Iterable[DocumentBatch], on_reject: OnReject, is_gold: bool) -> Iterator[WordTable]:
    for batch in batches:
        table = batch.get_words()
        rejects = batch.all_rejects
        if is_gold:
            reason = "not scored: a gold HEAD is missing or invalid"
            unscored_indices = np.flatnonzero(_find_missing_heads(table)).tolist()
            rejects += [table.create_reject(index, "invalid-head", reason) for index in unscored_indices]
        for reject in sorted(rejects):
            on_reject(reject)
        yield _recover_forms(table)


def _build_streams(
    tables: Iterable[WordTable], vocabulary: LabelVocabulary, executor: Executor
) -> Iterator[TokenStream]:
    """Build each stream in `executor` while the calling thread, which owns `tables`, reads the next table."""
    previous_future = None
    for table in tables:
        future = executor.submit(_build_stream, table, vocabulary)
        if previous_future:
            yield previous_future.result()
        previous_future = future
    if previous_future:
        yield previous_future.result()


def synchronize_streams(
    gold_batches: Iterable[DocumentBatch],
    system_batches: Iterable[DocumentBatch],
    vocabulary: LabelVocabulary,
    on_gold_reject: OnReject,
    on_system_reject: OnReject,
) -> Iterator[tuple[TokenStream, TokenStream]]:
    """Yield pairs of gold and system streams that have the same text and end where both files end a sentence.

    Raises:
        GumunError: The files have different text.
    """
    gold_tables = _read_tables(gold_batches, on_gold_reject, is_gold=True)
    system_tables = _read_tables(system_batches, on_system_reject, is_gold=False)
    empty_stream = _build_stream(WordTable.from_sentences([]), vocabulary)
    with ThreadPoolExecutor(1) as executor:  # one thread, so that label ids are deterministic
        gold_reader = _build_streams(gold_tables, vocabulary, executor)
        system_reader = _build_streams(system_tables, vocabulary, executor)
        yield from _pair_streams(gold_reader, system_reader, empty_stream)


def _pair_streams(
    gold_reader: Iterator[TokenStream], system_reader: Iterator[TokenStream], empty_stream: TokenStream
) -> Iterator[tuple[TokenStream, TokenStream]]:
    gold = system = empty_stream
    while True:
        reads_gold = len(gold.text) <= len(system.text)
        next_stream = next(gold_reader if reads_gold else system_reader, None)
        if next_stream is None:
            break
        if reads_gold:
            gold = gold.concatenate(next_stream)
        else:
            system = system.concatenate(next_stream)
        common_length = min(len(gold.text), len(system.text))
        if len(differences := np.flatnonzero(gold.text[:common_length] != system.text[:common_length])):
            raise _create_mismatch_error(gold, system, int(differences[0]))
        if len(common_ends := np.intersect1d(gold.sentence_ends, system.sentence_ends)):
            gold_prefix, gold = gold.split(int(common_ends[-1]))
            system_prefix, system = system.split(int(common_ends[-1]))
            yield gold_prefix, system_prefix

    gold = _read_until_text(gold, gold_reader)
    system = _read_until_text(system, system_reader)
    if len(gold.text) or len(system.text):
        raise _create_mismatch_error(gold, system, min(len(gold.text), len(system.text)))


def _read_until_text(stream: TokenStream, reader: Iterator[TokenStream]) -> TokenStream:
    """Extend `stream` until it has text or `reader` is exhausted."""
    while not len(stream.text) and (next_stream := next(reader, None)):
        stream = stream.concatenate(next_stream)
    return stream


def _describe_sentence_at(stream: TokenStream, byte_offset: int) -> str:
    index = int(np.searchsorted(stream.sentence_ends, byte_offset, side="right"))
    if index == len(stream.sentence_lengths):
        return "(the file ends here)"
    sentence, location = stream.get_sentence(index)
    joined_forms = " ".join(word.form for word in sentence.words)
    return escape_control_characters(f"{location}: {joined_forms[:_EXCERPT_LENGTH]}")


def _create_mismatch_error(gold: TokenStream, system: TokenStream, byte_offset: int) -> GumunError:
    message = "the files have different text"
    if byte_offset < min(len(gold.text), len(system.text)):
        while gold.text[byte_offset] & 0xC0 == 0x80:  # a UTF-8 continuation byte
            byte_offset -= 1
        # Different characters can look identical, so the message has their code points.
        characters = [stream.text[byte_offset:][:4].tobytes().decode(errors="ignore")[0] for stream in (gold, system)]
        descriptions = [f"{escape_control_characters(character)} (U+{ord(character):04X})" for character in characters]
        message += ", first at " + " against ".join(descriptions)
    return GumunError(
        f"{message}\n  gold:   {_describe_sentence_at(gold, byte_offset)}"
        f"\n  system: {_describe_sentence_at(system, byte_offset)}"
    )
