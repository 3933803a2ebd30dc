import random
from itertools import product

import numpy as np
import pytest
import torch
from helpers import generate_random_tree
from msgspec.structs import replace
from torch.nn.functional import elu, leaky_relu, one_hot
from tree_enumeration import enumerate_trees, is_valid_tree

from gumun.document.trees import TreeConstraint
from gumun.parsers.config import DecoderSettings
from gumun.parsers.stack_pointer.decoder import StackPointer
from gumun.parsers.stack_pointer.subtree_attention import SubtreeAttention
from gumun.parsers.stack_pointer.transition_system import ParserStates, compute_oracle_transitions

ORDERS = ["inside-out", "left-to-right", "right-to-left"]


@pytest.fixture(autouse=True)
def disable_gradients():
    with torch.no_grad():
        yield


def create_random_decoder(attention_layers=0, order="inside-out"):
    torch.manual_seed(0)
    settings = DecoderSettings(
        arc_size=6,
        label_size=5,
        constraint="auto",
        order=order,
        input_size=8,
        hidden_size=7,
        attention_layers=attention_layers,
        attention_heads=2,
    )
    decoder = StackPointer(4, 3, settings, 0).eval()
    for parameter in decoder.parameters():
        parameter.normal_(std=0.6)
    decoder.forbidden_labels.zero_()
    return decoder


def compute_path_scores(path):
    return path.log_probabilities.gather(2, path.targets[..., None]).sum((1, 2))


@pytest.mark.parametrize(
    ("order", "dependents"),
    [("inside-out", [2, 1, 4, 5]), ("left-to-right", [1, 2, 4, 5]), ("right-to-left", [5, 4, 2, 1])],
)
def test_oracle_attaches_dependents_in_order(order, dependents):
    tops, siblings, targets = compute_oracle_transitions([3, 3, 0, 3, 3], order)

    assert targets[tops == 3].tolist() == dependents
    assert siblings[tops == 3].tolist() == [-1, *dependents[:-1]]


@pytest.mark.parametrize("constraint", TreeConstraint)
@pytest.mark.parametrize("length", range(1, 6))
def test_legal_transitions_reach_exactly_the_valid_trees(constraint, length):
    states = ParserStates.create_initial(torch.tensor([length]), length + 1)  # with one word of padding

    for _ in range(2 * length - 1):
        is_legal = states.get_legal_mask(constraint)
        assert is_legal.any(1).all()
        rows, targets = is_legal.nonzero(as_tuple=True)
        states = states.select(rows).apply_transitions(targets)

    assert states.heads[:, 1:-1].unique(dim=0).tolist() == enumerate_trees(length, constraint).tolist()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("attention_layers", range(4))
def test_teacher_forcing_scores_match_incremental_search(order, attention_layers, monkeypatch):
    """The search is forced to build the gold trees, so a difference means that training sees a future arc."""
    decoder = create_random_decoder(attention_layers, order)
    rng = random.Random(1)
    gold_heads = np.array([generate_random_tree(rng, 9) for _ in range(6)])
    states = torch.randn(9, 6, 4)
    gold_path, gold_label_scores = decoder.run_teacher_forcing(states, gold_heads)
    gold_targets = iter(gold_path.targets.T)
    monkeypatch.setattr(ParserStates, "get_legal_mask", lambda *_: one_hot(next(gold_targets), 10).bool())

    heads, path, label_scores = decoder.run_beam_search(states, torch.full((6,), 9), TreeConstraint.NON_PROJECTIVE, 1)

    assert heads.tolist() == gold_heads.tolist()
    assert torch.allclose(path.log_probabilities, gold_path.log_probabilities[:, : path.tops.shape[1]], atol=1e-3)
    assert torch.allclose(label_scores, gold_label_scores, atol=1e-3)


@pytest.mark.parametrize("layer_count", [1, 2, 3])
def test_neighborhood_attention_matches_dense_attention(layer_count):
    torch.manual_seed(0)
    attention = SubtreeAttention(6, layer_count, 2)
    words = torch.randn(1, 13, 6)
    heads = torch.tensor([-1, *generate_random_tree(random.Random(2), 10), -1, -1])
    is_arc = heads[:, None] == torch.arange(13)
    is_edge = is_arc | is_arc.T | torch.eye(13, dtype=bool)
    expected = words[0]
    for layer in attention.layers:  # equation 5 of the paper
        outputs = []
        head_values = layer.project(expected).split(3, 1)
        for values, target_weights, source_weights in zip(head_values, *layer.attention, strict=True):
            scores = leaky_relu((values @ target_weights)[:, None] + values @ source_weights, 0.2)
            outputs.append(scores.masked_fill(~is_edge, -torch.inf).softmax(1) @ values)
        expected = expected + elu(torch.cat(outputs, 1))

    actual = attention(words, torch.zeros(13, dtype=int), heads.expand(13, -1), torch.arange(13))

    assert torch.allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("constraint", TreeConstraint)
def test_wide_beam_scores_at_least_as_high_as_every_enumerated_tree(constraint):
    decoder = create_random_decoder(1)
    states = torch.randn(4, 5, 4)
    trees = enumerate_trees(4, constraint)

    _, best_paths, _ = decoder.run_beam_search(states, torch.full((5,), 4), constraint, 200)

    for sentence_index, order in product(range(5), ORDERS):
        decoder.settings = replace(decoder.settings, order=order)
        paths, _ = decoder.run_teacher_forcing(states[:, [sentence_index] * len(trees)], trees)
        assert compute_path_scores(best_paths)[sentence_index] >= compute_path_scores(paths).max() - 1e-3


@pytest.mark.parametrize("constraint", TreeConstraint)
@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("attention_layers", [0, 2])
def test_search_is_invariant_to_padding(constraint, beam, attention_layers):
    decoder = create_random_decoder(attention_layers)
    states = torch.randn(14, 5, 4)
    lengths = torch.tensor([14, 9, 9, 2, 1])

    padded_heads, _, _ = decoder.run_beam_search(states, lengths, constraint, beam)

    for index, length in enumerate(lengths.tolist()):
        heads = padded_heads[index, :length].tolist()
        unpadded_heads, _, _ = decoder.run_beam_search(states[:length, [index]], lengths[[index]], constraint, beam)
        assert is_valid_tree(heads, constraint)
        assert unpadded_heads.tolist() == [heads]
