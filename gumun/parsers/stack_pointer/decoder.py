"""The stack-pointer network of Ma et al. (2018), as Choi and Lee (2018) use it in "Korean Dependency Parser using
Stack-Pointer Network and Information of Word Units".

An LSTM follows the steps of `transition_system`. Its input is the sum of the top word, its most recent dependent and
its head; or, with attention layers, the top word in its subtree. It departs from the papers in three ways: ROOT is a
learned vector and not a token; the pointer has a learned term for distance; and it never points at an attached word.
They do not specify the LSTM's initial state; here it is zero.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu, pad

from gumun.document.trees import TreeConstraint
from gumun.nn.layers import MASKED_SCORE, LSTMStack, apply_dropout, bucket_distances, fill_lengths
from gumun.parsers.config import DecoderSettings
from gumun.parsers.decoder import Decoder, DecoderOutput
from gumun.parsers.stack_pointer.subtree_attention import SubtreeAttention
from gumun.parsers.stack_pointer.transition_system import NO_WORD, ParserStates, compute_oracle_transitions
from gumun.parsers.targets import ArcTargets

_MAX_ARC_DISTANCE = 32  # longer arcs share one bias


class _WordVectors(NamedTuple):
    """Projections of the encoder's states, each `[batch_size, 1 + max_length, size]`, with ROOT first."""

    inputs: Tensor
    pointer_keys: Tensor
    label_keys: Tensor


class Transitions(NamedTuple):
    """One step of every hypothesis as `[state_count, ...]`, or one path a sentence as `[batch_size, steps, ...]`."""

    tops: Tensor
    log_probabilities: Tensor  # of pointing at ROOT and at each word
    label_queries: Tensor
    targets: Tensor


class StackPointer(Decoder):
    """Its `ParserStates` have the same number of consecutive rows for each sentence."""

    def __init__(self, input_size: int, label_count: int, settings: DecoderSettings, dropout_rate: float) -> None:
        super().__init__(label_count)
        self.settings = settings
        self.state_size = label_count
        self._dropout_rate = dropout_rate
        self._step_sizes = [settings.arc_size, settings.label_size]
        self._word_sizes = [settings.input_size, *self._step_sizes]
        self.root = nn.Parameter(torch.zeros(input_size))
        self.word_projection = nn.Linear(input_size, sum(self._word_sizes))
        self.bilinear = nn.Linear(settings.arc_size, settings.arc_size + 1)  # the last output is the linear term
        nn.init.zeros_(self.bilinear.weight)
        self.subtree_attention = SubtreeAttention(
            settings.input_size, settings.attention_layers, settings.attention_heads
        )
        self.layers = LSTMStack(settings.input_size, settings.hidden_size, settings.layers, bidirectional=False)
        self.step_projection = nn.Linear(settings.hidden_size, sum(self._step_sizes))
        self.distance = nn.Parameter(torch.zeros(2 * _MAX_ARC_DISTANCE + 1))
        self.label = nn.Bilinear(settings.label_size + 1, settings.label_size + 1, label_count)
        nn.init.zeros_(self.label.weight)

    def compute_loss(self, states: Tensor, targets: ArcTargets) -> Tensor:
        length, batch_size, _ = states.shape
        head_indices = targets.heads[:, 0].reshape(batch_size, length)
        heads = np.where(head_indices == np.arange(length), 0, head_indices + 1)
        path, label_scores = self.run_teacher_forcing(states, heads)
        label_loss = self._compute_cross_entropy(label_scores.flatten(0, 1), targets.labels, targets.label_weights)
        return label_loss - path.log_probabilities.gather(2, path.targets[..., None]).sum()

    def compute_scores(
        self, states: Tensor, lengths: Tensor | None, constraint: TreeConstraint, beam: int
    ) -> DecoderOutput:
        heads, path, label_scores = self.run_beam_search(states, fill_lengths(lengths, states), constraint, beam)
        head_indices = torch.where(heads > 0, heads - 1, torch.arange(len(states), device=states.device))
        return DecoderOutput(_compute_arc_scores(path, head_indices), label_scores, head_indices)

    def compute_label_scores(self, label_states: Tensor, parents: Tensor) -> Tensor:
        return label_states

    def run_teacher_forcing(self, states: Tensor, gold_heads: np.ndarray) -> tuple[Transitions, Tensor]:
        """Score in parallel all the steps that build the trees `gold_heads`, `[batch_size, length]` and one-based.

        Returns:
            Those steps, and label scores as `[batch_size, length, label_count]`.
        """
        words = self._project_encoder_states(states)
        batch_size, length = gold_heads.shape
        oracles = [compute_oracle_transitions(heads, self.settings.order) for heads in gold_heads.tolist()]
        tops, siblings, targets = self.to_tensor(np.stack(oracles, 1))
        heads = self.to_tensor(gold_heads)
        attachment_steps = _find_attachment_steps(tops, targets, length)
        # A step sees only the arcs that earlier steps made.
        is_visible = attachment_steps[:, None] < torch.arange(tops.shape[1], device=tops.device)[:, None]
        visible_heads = pad(torch.where(is_visible, heads[:, None], NO_WORD), (1, 0), value=NO_WORD).flatten(0, 1)
        parser_states = ParserStates.create_initial(torch.full_like(visible_heads[:, 0], length), length)
        parser_states = parser_states._replace(tops=tops.flatten(), siblings=siblings.flatten(), heads=visible_heads)

        hidden = self._compute_step_inputs(words, parser_states).unflatten(0, tops.shape).transpose(0, 1)
        for layer in self.layers:
            hidden = self._apply_dropout(layer(hidden)[0])
        hidden = hidden.transpose(0, 1).flatten(0, 1)
        log_probabilities, label_queries = self._compute_pointer_scores(words, parser_states, hidden)
        path = Transitions(
            tops, log_probabilities.unflatten(0, (batch_size, -1)), label_queries.unflatten(0, tops.shape), targets
        )
        return path, self._score_labels(words, path.label_queries, attachment_steps, heads)

    def run_beam_search(
        self, states: Tensor, lengths: Tensor, constraint: TreeConstraint, beam: int
    ) -> tuple[Tensor, Transitions, Tensor]:
        """Return each sentence's best one-based heads, the steps that built them, and label scores."""
        words = self._project_encoder_states(states)
        max_length, batch_size, _ = states.shape
        state_count = batch_size * beam
        parser_states = ParserStates.create_initial(lengths.to(states.device).repeat_interleave(beam), max_length)
        best_rows = torch.arange(0, state_count, beam, device=states.device)
        path_scores = torch.full((state_count,), -torch.inf, device=states.device).index_fill(0, best_rows, 0)
        zeros = states.new_zeros(state_count, self.settings.hidden_size)
        lstm_states: list[tuple[Tensor, ...]] = [(zeros, zeros) for _ in self.layers]
        history: list[tuple[Transitions, Tensor]] = []
        # Path scores only decrease, so no hypothesis can overtake a sentence's best one once that is complete.
        while len(history) < 2 * max_length - 1 and parser_states.select(best_rows).get_unattached_mask().any():
            hidden = self._compute_step_inputs(words, parser_states)
            for index, layer in enumerate(self.layers):
                lstm_states[index] = _run_lstm_step(layer, hidden, lstm_states[index])
                hidden = lstm_states[index][0]
            log_probabilities, label_queries = self._compute_pointer_scores(words, parser_states, hidden)
            # A step that the constraint forces still costs its log probability, which steers the beam.
            is_legal = parser_states.get_legal_mask(constraint)
            candidate_scores = (path_scores[:, None] + log_probabilities).masked_fill(~is_legal, -torch.inf)
            top_scores, candidates = candidate_scores.view(batch_size, -1).topk(beam)
            back_pointers = (best_rows[:, None] + candidates // (max_length + 1)).flatten()
            targets = candidates.flatten() % (max_length + 1)
            step = Transitions(parser_states.tops, log_probabilities, label_queries.clone(), targets)
            history.append((step, back_pointers))
            path_scores = top_scores.flatten()
            parser_states = parser_states.select(back_pointers).apply_transitions(targets)
            if beam > 1:
                lstm_states = [(output[back_pointers], cell[back_pointers]) for output, cell in lstm_states]

        path = _backtrace(history, best_rows)
        heads = parser_states.heads[best_rows, 1:]
        attachment_steps = _find_attachment_steps(path.tops, path.targets, max_length)
        return heads, path, self._score_labels(words, path.label_queries, attachment_steps, heads)

    def _apply_dropout(self, values: Tensor) -> Tensor:
        return apply_dropout(values, self._dropout_rate, self.training)

    def _project_encoder_states(self, states: Tensor) -> _WordVectors:
        root = self.root.to(states.dtype).expand(1, *states.shape[1:])
        projected = self._apply_dropout(elu(self.word_projection(torch.cat([root, states]).transpose(0, 1))))
        inputs, arc_vectors, label_keys = projected.split(self._word_sizes, 2)
        return _WordVectors(inputs.contiguous(), self.bilinear(arc_vectors), label_keys)

    def _compute_step_inputs(self, words: _WordVectors, parser_states: ParserStates) -> Tensor:
        """Return the LSTM's input, `[state_count, input_size]`."""
        batch_size, position_count, _ = words.inputs.shape
        tops = parser_states.tops
        sentence_indices = torch.arange(len(tops), device=tops.device) // (len(tops) // batch_size)
        if self.settings.attention_layers:
            return self.subtree_attention(words.inputs, sentence_indices, parser_states.heads, tops)
        positions = torch.stack([tops, parser_states.siblings, parser_states.heads.gather(1, tops[:, None])[:, 0]])
        indices = sentence_indices * position_count + positions.clamp(min=0)
        vectors = words.inputs.flatten(0, 1).index_select(0, indices.flatten()).unflatten(0, positions.shape)
        return (vectors * (positions != NO_WORD)[..., None]).sum(0)

    def _compute_pointer_scores(
        self, words: _WordVectors, parser_states: ParserStates, hidden: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return log probabilities `[state_count, 1 + max_length]`, and a query for the label of each state's arc."""
        queries, label_queries = self._apply_dropout(elu(self.step_projection(hidden))).split(self._step_sizes, 1)
        queries = _append_bias_input(queries).unflatten(0, (len(words.pointer_keys), -1))
        scores = (queries @ words.pointer_keys.transpose(1, 2)).flatten(0, 1)
        tops = parser_states.tops[:, None]
        distances = torch.arange(scores.shape[1], device=scores.device) - tops
        scores = scores.float() + self.distance[bucket_distances(distances, _MAX_ARC_DISTANCE)] * (tops > 0)
        return scores.masked_fill(~parser_states.get_candidate_mask(), MASKED_SCORE).log_softmax(1), label_queries

    def _score_labels(
        self, words: _WordVectors, label_queries: Tensor, attachment_steps: Tensor, heads: Tensor
    ) -> Tensor:
        """Return `[batch_size, max_length, label_count]`, from the query of the step that attached each word."""
        queries = label_queries.gather(1, attachment_steps[..., None].expand(-1, -1, label_queries.shape[2]))
        # One matrix product is much faster on a CPU than the loop over labels in `nn.Bilinear`.
        weights = self.label.weight.transpose(0, 1).flatten(1)
        label_vectors = (_append_bias_input(queries) @ weights).unflatten(2, (self.state_size, -1))
        scores = (label_vectors @ _append_bias_input(words.label_keys[:, 1:])[..., None])[..., 0] + self.label.bias
        return self._mask_forbidden_labels(scores.flatten(0, 1), heads.flatten() == 0).view_as(scores)


def _run_lstm_step(layer: nn.Module, inputs: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    if isinstance(layer, nn.LSTM):  # as a cell, it avoids oneDNN's reordering of the weights at every step
        return torch.lstm_cell(inputs, state, *layer.all_weights[0])
    _, next_state = layer(inputs[None], tuple(tensor[None] for tensor in state))
    return tuple(tensor[0] for tensor in next_state)


def _append_bias_input(vectors: Tensor) -> Tensor:
    return pad(vectors, (0, 1), value=1)


def _backtrace(history: list[tuple[Transitions, Tensor]], rows: Tensor) -> Transitions:
    """Return the paths that end in the hypotheses `rows`. A step's targets are indexed by the rows after that step."""
    steps = []
    for step, back_pointers in reversed(history):
        targets = step.targets[rows]
        rows = back_pointers[rows]
        steps.append((step.tops[rows], step.log_probabilities[rows], step.label_queries[rows], targets))
    return Transitions(*(torch.stack(tensors, 1) for tensors in zip(*reversed(steps), strict=True)))


def _find_attachment_steps(tops: Tensor, targets: Tensor, max_length: int) -> Tensor:
    """Return the index of the step that attached each word, `[batch_size, max_length]`."""
    step_indices = torch.arange(tops.shape[1], device=tops.device).expand_as(tops)
    attached_words = torch.where(targets == tops, 0, targets)
    return tops.new_zeros(len(tops), max_length + 1).scatter(1, attached_words, step_indices)[:, 1:]


def _compute_arc_scores(path: Transitions, head_indices: Tensor) -> Tensor:
    """Return the highest log probability with which each head pointed at each word, as in `DecoderOutput`.

    The probability that a word's own head did not assign to it goes to that head's head.
    """
    batch_size, _, position_count = path.log_probabilities.shape
    max_scores = path.log_probabilities.new_full((batch_size, position_count, position_count), MASKED_SCORE)
    top_indices = path.tops[..., None].expand_as(path.log_probabilities)
    max_scores = max_scores.scatter_reduce(1, top_indices, path.log_probabilities, "amax")
    arc_scores = max_scores[:, 1:, 1:].transpose(1, 2).diagonal_scatter(max_scores[:, 0, 1:], 0, 1, 2)
    residual_log_probabilities = (-arc_scores.gather(2, head_indices[..., None]).exp()).log1p()
    grandparents = head_indices.gather(1, head_indices)
    return arc_scores.scatter_reduce(2, grandparents[..., None], residual_log_probabilities, "amax")
