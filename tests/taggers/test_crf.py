from itertools import pairwise, product

import numpy as np
import pytest
import torch

from gumun.decoding.viterbi import ViterbiDecoder, build_tag_names, find_bio_spans
from gumun.nn.crf import CRF

TAGS = build_tag_names(["LC", "PS"])


def enumerate_valid_paths(length):
    for path in product(range(len(TAGS)), repeat=length):
        tag_pairs = pairwise(["O", *(TAGS[tag_id] for tag_id in path)])
        if all(tag[0] != "I" or previous_tag in (f"B{tag[1:]}", tag) for previous_tag, tag in tag_pairs):
            yield path


def score_path(path, scores, transitions):
    return sum(
        scores[position][tag_id] + transitions[previous_id][tag_id]
        for position, (previous_id, tag_id) in enumerate(pairwise((0, *path)))
    )


@pytest.mark.parametrize("max_tags_for_tree_reduction", [0, len(TAGS)], ids=["sequential", "tree"])
@pytest.mark.parametrize(("length", "scale"), [(1, 1), (2, 1), (3, 1), (4, 3), (5, 60)])
def test_loss_and_gradients_match_brute_force(monkeypatch, max_tags_for_tree_reduction, length, scale):
    monkeypatch.setattr("gumun.nn.crf.MAX_TAGS_FOR_TREE_REDUCTION", max_tags_for_tree_reduction)
    torch.manual_seed(length)
    crf = CRF(TAGS)
    crf.transitions.data.normal_()
    scores = (torch.randn(length, 2, len(TAGS)) * scale).requires_grad_()
    paths = list(enumerate_valid_paths(length))
    gold_paths = [paths[len(paths) // 2], paths[-1]]
    expected_loss = sum(
        torch.stack([score_path(path, sentence_scores, crf.transitions) for path in paths]).logsumexp(0)
        - score_path(gold_path, sentence_scores, crf.transitions)
        for gold_path, sentence_scores in zip(gold_paths, scores.unbind(1), strict=True)
    )

    loss = crf.compute_loss(scores, torch.tensor(gold_paths).T)

    assert loss.item() == pytest.approx(expected_loss.item(), rel=1e-5)
    gradients = torch.autograd.grad(loss, [scores, crf.transitions])
    expected_gradients = torch.autograd.grad(expected_loss, [scores, crf.transitions])
    torch.testing.assert_close(gradients, expected_gradients, atol=1e-3, rtol=1e-5)


def test_tree_reduction_matches_forward_algorithm_on_long_sentences(monkeypatch):
    torch.manual_seed(0)
    crf = CRF(TAGS)
    crf.transitions.data.normal_(std=5)
    scores = torch.randn(999, 3, len(TAGS)) * 30
    tag_ids = torch.zeros(999, 3, dtype=torch.long)

    tree_loss = crf.compute_loss(scores, tag_ids)
    monkeypatch.setattr("gumun.nn.crf.MAX_TAGS_FOR_TREE_REDUCTION", 0)

    assert tree_loss.item() == pytest.approx(crf.compute_loss(scores, tag_ids).item(), rel=1e-6)


@pytest.mark.parametrize("has_tokens", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_best_valid_path_that_splits_no_token(seed, has_tokens):
    rng = np.random.default_rng([seed, has_tokens])
    lengths = rng.integers(1, 6, 7)
    starts = np.cumsum(lengths) - lengths
    transitions = rng.normal(size=(5, 5)) * 2
    inside_tag_bias = np.float32([0, 0, 1, 0, 1])  # makes invalid paths score well
    scores = rng.normal(size=(lengths.sum(), 5)).astype(np.float32) + inside_tag_bias
    continues_token = (rng.random(lengths.sum()) < 0.4) & has_tokens
    continues_token[starts] = False

    tag_ids = ViterbiDecoder(TAGS, transitions).decode(scores, lengths, continues_token if has_tokens else None)

    for start, length in zip(starts, lengths, strict=True):
        constrained_positions = np.flatnonzero(continues_token[start : start + length])
        allowed_paths = [
            path
            for path in enumerate_valid_paths(length)
            if all(TAGS[path[index]] == TAGS[path[index - 1]].replace("B-", "I-") for index in constrained_positions)
        ]
        best_path = max(allowed_paths, key=lambda path: score_path(path, scores[start:], transitions))
        assert tuple(tag_ids[start : start + length]) == best_path


def test_span_ends_at_next_tag_that_is_not_inside():
    tag_ids = np.array([TAGS.index(tag) for tag in ["B-LC", "I-LC", "B-LC", "O", "B-PS", "I-PS"]])

    span_starts, span_ends = find_bio_spans(tag_ids, TAGS)

    assert span_starts.tolist() == [0, 2, 4]
    assert span_ends.tolist() == [2, 3, 6]
