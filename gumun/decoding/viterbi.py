"""BIO tag sets, and Viterbi decoding that is constrained to valid BIO sequences."""

from collections.abc import Iterable, Sequence

import numpy as np

from gumun.arrays.segments import compute_offsets
from gumun.arrays.types import BoolArray, FloatArray, IntArray

OUTSIDE_TAG = "O"
OUTSIDE_ID = 0
_BATCH_SENTENCES = 512  # a larger batch exceeds the CPU cache


def build_tag_names(labels: Iterable[str], prefixes: str = "BI") -> list[str]:
    """Return O, followed by each label with each of `prefixes`. With `prefixes="B"`, every span has length 1."""
    return [OUTSIDE_TAG, *(f"{prefix}-{label}" for label in sorted(set(labels)) for prefix in prefixes)]


def extract_labels(tag_names: Iterable[str]) -> list[str]:
    """Return the labels from which `build_tag_names` built `tag_names`."""
    return [tag.removeprefix("B-") for tag in tag_names if tag.startswith("B-")]


def _get_continuation_tag(tag: str) -> str:
    return tag if tag == OUTSIDE_TAG else f"I{tag[1:]}"


def _build_continuation_mask(tag_names: Sequence[str]) -> BoolArray:
    """Return which transitions neither start nor end a span, as `[previous_tag, next_tag]`."""
    continuation_tags = np.array([_get_continuation_tag(tag) for tag in tag_names])
    return continuation_tags[:, None] == np.array(tag_names)


def _build_inside_mask(tag_names: Sequence[str]) -> BoolArray:
    return np.array([tag.startswith("I") for tag in tag_names])


def build_transition_mask(tag_names: Sequence[str]) -> BoolArray:
    """Return which transitions BIO allows, as `[previous_tag, next_tag]`. The start of a sentence counts as O."""
    return _build_continuation_mask(tag_names) | ~_build_inside_mask(tag_names)


def find_bio_spans(tag_ids: IntArray, tag_names: Sequence[str]) -> tuple[IntArray, IntArray]:
    """Return the start and the exclusive end of each span in consecutive valid BIO sequences."""
    continues_span = _build_inside_mask(tag_names)[tag_ids]
    span_starts = np.flatnonzero((tag_ids != OUTSIDE_ID) & ~continues_span)
    boundaries = np.append(np.flatnonzero(~continues_span), len(tag_ids))
    return span_starts, boundaries[np.searchsorted(boundaries, span_starts, side="right")]


class ViterbiDecoder:
    """Finds the valid BIO sequence with the highest score.

    Args:
        tag_names: The tags, with O first.
        transitions: Scores as `[previous_tag, next_tag]`. Those of transitions that BIO forbids are ignored.
    """

    def __init__(self, tag_names: Sequence[str], transitions: FloatArray) -> None:
        self.tag_count = len(tag_names)
        masks = np.stack([build_transition_mask(tag_names), _build_continuation_mask(tag_names)])
        # [continues_token, previous_tag, next_tag]
        self.transitions = np.where(masks, transitions, -np.inf).astype(np.float32)

    def decode(
        self, scores: FloatArray, sentence_lengths: IntArray, continues_token: BoolArray | None = None
    ) -> IntArray:
        """Return one tag id for each position of consecutive sentences.

        Args:
            scores: Emission scores, `[position_count, tag_count]`.
            sentence_lengths: The number of positions in each sentence.
            continues_token: The positions before which no span may start or end.
        """
        tag_ids = np.empty(len(scores), np.int64)
        constraint_ids = np.zeros_like(tag_ids) if continues_token is None else continues_token.astype(np.int64)
        sentence_starts = compute_offsets(sentence_lengths)
        order = np.argsort(-sentence_lengths, stable=True)
        for batch_start in range(0, len(order), _BATCH_SENTENCES):
            sentence_indices = order[batch_start : batch_start + _BATCH_SENTENCES]
            lengths = sentence_lengths[sentence_indices]
            starts = sentence_starts[sentence_indices]
            active_counts = np.searchsorted(-lengths, -np.arange(lengths[0]))
            step_positions = [starts[:active_count] + step for step, active_count in enumerate(active_counts)]
            path_scores = self._compute_path_scores(scores, constraint_ids, step_positions)
            self._backtrack(path_scores, constraint_ids, step_positions, tag_ids)
        return tag_ids

    def _compute_path_scores(
        self, scores: FloatArray, constraint_ids: IntArray, step_positions: list[IntArray]
    ) -> list[FloatArray]:
        """Return, for each step, the best score of a path that ends in each tag, `[tag_count, active_count]`."""
        free_transitions, token_transitions = self.transitions[..., None]
        path_scores: list[FloatArray] = []
        for positions in step_positions:
            if path_scores:
                previous_scores = path_scores[-1][:, None, : len(positions)]
                best_scores = (previous_scores + free_transitions).max(0)
                constrained = np.flatnonzero(constraint_ids[positions])
                if len(constrained):
                    best_scores[:, constrained] = (previous_scores[..., constrained] + token_transitions).max(0)
            else:
                best_scores = free_transitions[OUTSIDE_ID]
            path_scores.append(best_scores + scores[positions].T)
        return path_scores

    def _backtrack(
        self, path_scores: list[FloatArray], constraint_ids: IntArray, step_positions: list[IntArray], tag_ids: IntArray
    ) -> None:
        """Write the best paths to `tag_ids`. This modifies `path_scores`."""
        next_positions = np.zeros(0, np.int64)
        for positions, step_scores in zip(reversed(step_positions), reversed(path_scores), strict=True):
            transitions = self.transitions[constraint_ids[next_positions], :, tag_ids[next_positions]]
            step_scores[:, : len(next_positions)] += transitions.T
            tag_ids[positions] = step_scores.argmax(0)
            next_positions = positions
