from itertools import product

import numpy as np
import pytest
import torch
from tree_enumeration import enumerate_trees, is_valid_tree
from ufal.chu_liu_edmonds import chu_liu_edmonds

from gumun.decoding import trees
from gumun.decoding.trees import TREE_DECODERS, ScoredBatch, decode_trees, decode_trees_on_device
from gumun.document.trees import TreeBatch, TreeConstraint


def generate_scores(distribution, batch_size, max_length):
    rng = np.random.default_rng(7)
    shape = (batch_size, max_length, max_length)
    scores = rng.integers(0, 3, shape) if distribution == "ties" else rng.normal(size=shape)
    root_bias = {"many roots": 3, "no root": -3}.get(distribution, 0)
    return (scores + root_bias * np.eye(max_length)).astype(np.float32), rng.integers(1, max_length + 1, batch_size)


def compute_tree_scores(scores, heads):
    heads = np.array(heads)
    words = np.arange(heads.shape[-1])
    return scores[words, np.where(heads == 0, words, heads - 1)].sum(-1)


def remove_padding(head_indices, lengths):
    heads = np.where(head_indices == np.arange(head_indices.shape[1]), 0, head_indices + 1)
    return [row[:length].tolist() for row, length in zip(heads, lengths, strict=True)]


def decode_exactly(scores, lengths, constraint):
    return remove_padding(TREE_DECODERS[constraint](scores.astype(float), lengths), lengths)


def decode_on_host(scores, lengths, constraint):
    batches = [ScoredBatch(np.arange(start, len(scores), 2), scores[start::2]) for start in (0, 1)]
    return [heads.tolist() for heads in np.split(decode_trees(batches, lengths, constraint), lengths.cumsum()[:-1])]


def decode_on_device(scores, lengths, constraint):
    head_indices = decode_trees_on_device(torch.from_numpy(scores), torch.from_numpy(lengths), constraint)
    return remove_padding(head_indices.numpy(), lengths)


@pytest.mark.parametrize("decode", [decode_exactly, decode_on_host, decode_on_device])
@pytest.mark.parametrize("constraint", TreeConstraint)
@pytest.mark.parametrize("distribution", ["normal", "ties", "many roots", "no root"])
def test_decoder_finds_best_enumerated_tree(decode, constraint, distribution):
    scores, lengths = generate_scores(distribution, 300, 6)

    predictions = decode(scores, lengths, constraint)

    for sentence_scores, length, heads in zip(scores, lengths, predictions, strict=True):
        best_score = compute_tree_scores(sentence_scores, enumerate_trees(length, constraint)).max()
        assert is_valid_tree(heads, constraint)
        assert compute_tree_scores(sentence_scores, heads) == pytest.approx(best_score, abs=1e-4)


def test_long_non_projective_trees_match_reference_decoder():
    scores, lengths = generate_scores("normal", 40, 70)

    predictions = decode_on_host(scores, lengths, TreeConstraint.NON_PROJECTIVE)

    for sentence_scores, length, heads in zip(scores, lengths, predictions, strict=True):
        matrix = np.full((length + 1, length + 1), np.nan)
        matrix[1:, 1:] = sentence_scores[:length, :length]
        matrix[1:, 0] = sentence_scores.diagonal()[:length].astype(float) - 1000  # the penalty leaves one root
        np.fill_diagonal(matrix, np.nan)
        assert heads == chu_liu_edmonds(matrix)[0][1:]


@pytest.mark.parametrize("constraint", TreeConstraint)
def test_device_and_host_agree_on_long_sentences(constraint):
    scores, lengths = generate_scores("normal", 40, 50)

    predictions = decode_on_device(scores, lengths, constraint)

    assert predictions == decode_on_host(scores, lengths, constraint)
    assert all(is_valid_tree(heads, constraint) for heads in predictions)


@pytest.mark.parametrize("constraint", [TreeConstraint.HEAD_FINAL, TreeConstraint.PROJECTIVE])
@pytest.mark.parametrize("heads", [[*range(2, 31), 0], [30] * 29 + [0]], ids=["chain", "star"])
def test_backtrace_completes_deepest_and_widest_trees(constraint, heads):
    scores = np.zeros((1, 30, 30), np.float32)
    scores[0, np.arange(30), np.array(heads) - 1] = 1

    assert decode_on_device(scores, np.array([30]), constraint) == [heads]


def test_only_cyclic_sentences_are_copied_to_host(monkeypatch):
    scores = np.zeros((3, 3, 3), np.float32)
    scores[:, 2, 2] = 9
    scores[:, :2, 2] = 1
    scores[1, [0, 1], [1, 0]] = [3, 2]
    host_batch_sizes = []

    def decode_and_record(scores, lengths):
        host_batch_sizes.append(len(scores))
        return TREE_DECODERS[TreeConstraint.NON_PROJECTIVE](scores, lengths)

    monkeypatch.setattr(trees, "decode_chu_liu_edmonds", decode_and_record)

    assert decode_on_device(scores, np.full(3, 3), TreeConstraint.NON_PROJECTIVE) == [[3, 3, 0], [2, 3, 0], [3, 3, 0]]
    assert host_batch_sizes == [1]


@pytest.mark.parametrize("decode", [decode_on_host, decode_on_device])
@pytest.mark.parametrize("constraint", TreeConstraint)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0])
def test_uninformative_scores_give_valid_trees(decode, constraint, value):
    predictions = decode(np.full((2, 9, 9), value, np.float32), np.array([9, 4]), constraint)

    assert [is_valid_tree(heads, constraint) for heads in predictions] == [True, True]


@pytest.mark.parametrize("constraint", TreeConstraint)
def test_satisfies_constraint_classifies_every_short_head_sequence(constraint):
    sentences = [list(heads) for length in range(1, 6) for heads in product(range(length + 1), repeat=length)]
    batch = TreeBatch(np.concatenate(sentences), np.array([len(heads) for heads in sentences]))

    assert batch.satisfies_constraint(constraint).tolist() == [is_valid_tree(heads, constraint) for heads in sentences]
