"""Morphological analysis by Kiwi, in Sejong's tags."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import chain, pairwise
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from gumun.arrays.segments import compute_lengths, compute_offsets, compute_segment_ids
from gumun.arrays.types import IntArray
from gumun.document.sentence import EMPTY
from gumun.errors import GumunError
from gumun.korean.tagsets import SEJONG_TAGS, UNKNOWN_TAG
from gumun.korean.user_dictionary import UserDictionary, read_user_dictionary

# Kiwi's tags as Sejong's. Any tag may also end in -R or -I, for a regular or an irregular conjugation.
_SEJONG_TAGS_BY_KIWI_TAG = {tag: tag for tag in SEJONG_TAGS} | {
    "SSO": "SS",  # (
    "SSC": "SS",  # )
    "SB": "SW",  # the bullet 가)
    "XSM": "XSA",  # (깨끗)이
    "UN": "NA",  # not analyzed
    "W_URL": "SL",
    "W_EMAIL": "SL",
    "W_HASHTAG": "SL",
    "W_MENTION": "SL",
    "W_SERIAL": "SN",  # 010-1234-5678
    "W_EMOJI": "SW",
    "Z_CODA": "EF",  # (했어요)ㅂ
    "Z_SIOT": "XSN",  # (시내)ㅅ(물)
}
_SEJONG_TAGS_BY_KIWI_TAG |= {
    f"{kiwi_tag}-{suffix}": sejong_tag for kiwi_tag, sejong_tag in _SEJONG_TAGS_BY_KIWI_TAG.items() for suffix in "RI"
}
_TOKEN_FIELDS = [attrgetter(name) for name in ("form", "tag", "start", "len", "sent_position")]
_CACHE_KEY = "kiwi"

# Kiwi's time is quadratic in the length of a text and of a token. So a long token is not analyzed, and a long text
# is analyzed in segments, which end at a sentence boundary if possible, or else at a word boundary.
_MAX_TOKEN_LENGTH = 2000
_LONG_TOKEN = re.compile(rf"(?<!\S)\S{{{_MAX_TOKEN_LENGTH},}}")
_MAX_SEGMENT_LENGTH = 10_000
_SEGMENT = re.compile(
    "|".join(f".{{1,{_MAX_SEGMENT_LENGTH}}}{end}" for end in (r"\Z", r"[가-힣][.?!]\s", r"\s", "")), re.DOTALL
)
_SPACING_SEGMENT = re.compile(
    "|".join(f".{{1,{_MAX_TOKEN_LENGTH}}}{end}" for end in (r"\Z", r"\s", r"[.?!]", "")), re.DOTALL
)


def is_installed() -> bool:
    return find_spec("kiwipiepy") is not None


class KiwiAnalysis(NamedTuple):
    """The morphemes of several texts, as columns. Offsets are in the texts joined by one character."""

    text_indices: IntArray
    sentence_indices: IntArray  # within a text, equal for the morphemes of one sentence
    starts: IntArray
    ends: IntArray
    forms: list[str]
    tags: list[str]

    def group_by_token(self, token_forms: Sequence[str], token_starts: IntArray) -> tuple[list[str], list[str]]:
        """Return LEMMA and XPOS of each token."""
        # One morpheme can span several tokens, like the date "2020. 3. 5.", so morphemes are split at spaces.
        fragments = " ".join(self.forms).split(" ") if self.forms else []
        fragment_lengths = compute_lengths(fragments)
        fragment_offsets = compute_offsets(fragment_lengths + 1)[:-1]
        morpheme_offsets = compute_offsets(compute_lengths(self.forms) + 1)
        morpheme_indices = np.searchsorted(morpheme_offsets, fragment_offsets, side="right") - 1
        fragment_starts = self.starts[morpheme_indices] + fragment_offsets - morpheme_offsets[morpheme_indices]
        token_indices = np.searchsorted(token_starts, fragment_starts, side="right") - 1

        nonempty_indices = np.flatnonzero(fragment_lengths)
        order = nonempty_indices[np.argsort(token_indices[nonempty_indices], stable=True)]
        fragments = [fragments[index] for index in order.tolist()]
        tags = [self.tags[index] for index in morpheme_indices[order].tolist()]
        boundaries = np.searchsorted(token_indices[order], np.arange(len(token_forms) + 1)).tolist()
        slices = [slice(start, end) for start, end in pairwise(boundaries)]
        lemmas = ["+".join(fragments[span]) or form or EMPTY for span, form in zip(slices, token_forms, strict=True)]
        return lemmas, ["+".join(tags[span]) or UNKNOWN_TAG for span in slices]


class KiwiAnalyzer:
    """A thread-safe Kiwi with `jobs` threads. It takes over a second to load, and so is loaded on first use.

    With `splits_compounds`, a compound such as 넘겨받다 is analyzed into its parts.

    Raises:
        GumunError: `user_dictionary` has an invalid line.
    """

    def __init__(self, jobs: int, user_dictionary: str | Path | None = None, splits_compounds: bool = False) -> None:
        self.jobs = jobs
        self._splits_compounds = splits_compounds
        self.is_loaded = False  # true from the time that loading starts
        self.has_user_dictionary = bool(user_dictionary)
        self._user_dictionary = read_user_dictionary(user_dictionary) if user_dictionary else None
        self._kiwi: Any = None
        self._lock = Lock()

    def _get_kiwi(self) -> Any:
        self.is_loaded = True
        with self._lock:
            if self._kiwi is None:
                self._kiwi = _load_kiwi(self.jobs, self._user_dictionary)
            return self._kiwi

    def analyze_texts(self, texts: Sequence[str], cache: dict[str, Any] | None = None) -> KiwiAnalysis:
        """Return the morphemes of `texts`.

        `cache` is `DocumentBatch.cache`. A text that was already analyzed with the same `cache` is not analyzed again.
        """
        segment_lists = list(map(_split_segments, texts))
        segments = list(chain.from_iterable(segment_lists))
        tokens_by_segment = {} if cache is None else cache.setdefault(_CACHE_KEY, {})
        if new_segments := [segment for segment in dict.fromkeys(segments) if segment not in tokens_by_segment]:
            results = self._get_kiwi().tokenize(
                new_segments, compatible_jamo=True, split_complex=self._splits_compounds
            )
            for segment, tokens in zip(new_segments, results, strict=True):
                tokens_by_segment[segment] = [list(map(field, tokens)) for field in _TOKEN_FIELDS]

        columns: list[list[Any]] = [[] for _ in _TOKEN_FIELDS]
        morpheme_counts = np.zeros(len(segments), np.int64)
        for index, segment in enumerate(segments):
            segment_columns = tokens_by_segment[segment]
            morpheme_counts[index] = len(segment_columns[0])
            for column, values in zip(columns, segment_columns, strict=True):
                column += values
        forms, kiwi_tags, *integer_columns = columns
        starts, lengths, sentence_indices = np.array(integer_columns, np.int64)
        segment_indices = compute_segment_ids(morpheme_counts)
        text_indices = compute_segment_ids(compute_lengths(segment_lists))[segment_indices]
        segment_starts = compute_offsets(compute_lengths(segments))[segment_indices] + text_indices
        starts += segment_starts
        sentence_indices += segment_starts  # a segment has fewer sentences than characters, so they stay distinct
        tags = [_SEJONG_TAGS_BY_KIWI_TAG.get(tag, UNKNOWN_TAG) for tag in kiwi_tags]
        return KiwiAnalysis(text_indices, sentence_indices, starts, starts + lengths, forms, tags)

    def insert_spaces(self, texts: Sequence[str]) -> list[str]:
        """Return `texts` with Kiwi's spacing. Only white space changes."""
        segment_lists = [_SPACING_SEGMENT.findall(text) for text in texts]
        spaced_segments = iter(self._get_kiwi().space(list(chain.from_iterable(segment_lists))))
        return ["".join(next(spaced_segments) for _ in segments) for segments in segment_lists]

    def analyze_words(
        self, sentences: Sequence[Sequence[str]], cache: dict[str, Any] | None = None
    ) -> tuple[list[str], list[str]]:
        """Return LEMMA and XPOS of all the words of `sentences`, each of which is a sequence of forms."""
        sentences = [[unicodedata.normalize("NFC", form) for form in forms] for forms in sentences]
        analysis = self.analyze_texts([" ".join(forms) for forms in sentences if forms], cache)
        all_forms = list(chain.from_iterable(sentences))
        return analysis.group_by_token(all_forms, compute_offsets(compute_lengths(all_forms) + 1)[:-1])


def _load_kiwi(jobs: int, user_dictionary: UserDictionary | None) -> Any:
    if not is_installed():
        raise GumunError("words without LEMMA and XPOS need Kiwi: pip install kiwipiepy")
    from kiwipiepy import Kiwi

    kiwi = Kiwi(num_workers=jobs, load_multi_dict=False)  # the multi-word dictionary's entries span eojeols
    if user_dictionary:
        _add_user_dictionary(kiwi, user_dictionary)
    kiwi.tokenize("")  # the first call builds Kiwi's tables, and must not run concurrently
    return kiwi


def _add_user_dictionary(kiwi: Any, dictionary: UserDictionary) -> None:
    for word, tag, score in dictionary.words:
        kiwi.add_user_word(word, tag, score)
    if not dictionary.rules:
        return
    with TemporaryDirectory() as directory:
        rules_path = Path(directory, "rules.dict")
        rules_path.write_text("\n".join([*dictionary.rules, ""]), "utf-8")
        try:
            kiwi.load_user_dictionary(str(rules_path))
        except Exception as error:  # Kiwi raises the base class
            raise GumunError(f"{dictionary.path}: Kiwi rejected an entry: {error}") from None


def _split_segments(text: str) -> list[str]:
    """Return consecutive substrings of `text` that Kiwi analyzes quickly, with spaces in place of long tokens."""
    if len(text) <= _MAX_TOKEN_LENGTH:
        return [text]
    return _SEGMENT.findall(_LONG_TOKEN.sub(lambda token: " " * len(token[0]), text))
