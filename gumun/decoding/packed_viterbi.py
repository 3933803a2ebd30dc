"""Viterbi decoding on a PyTorch device. It finds the same sequences as `ViterbiDecoder`, which is faster on a CPU."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from gumun.decoding.viterbi import OUTSIDE_ID


def decode_packed_viterbi(
    scores: PackedSequence, continues_token: PackedSequence, transitions: Tensor
) -> PackedSequence:
    """Return the best tag id of each position, without waiting for the device.

    Args:
        scores: Emission scores, `[position_count, tag_count]`.
        continues_token: 1 for the positions before which no span may start or end, and otherwise 0.
        transitions: `ViterbiDecoder.transitions`.
    """
    step_sizes = scores.batch_sizes.tolist()
    first_scores, *later_scores = scores.data.split(step_sizes)
    path_scores = transitions[0, OUTSIDE_ID] + first_scores
    back_pointers = []
    for step_scores, constraint_ids in zip(later_scores, continues_token.data.split(step_sizes)[1:], strict=True):
        active_scores = path_scores[: len(step_scores)]
        best_scores, previous_tags = (active_scores[..., None] + transitions.index_select(0, constraint_ids)).max(1)
        torch.add(best_scores, step_scores, out=active_scores)
        back_pointers.append(previous_tags)

    # A sentence's entry stays at its last position's tag until the backtrace reaches that position.
    tag_ids = path_scores.argmax(1)
    step_tag_ids = []
    for previous_tags in reversed(back_pointers):
        active_tags = tag_ids[: len(previous_tags)].clone()
        step_tag_ids.append(active_tags)
        tag_ids[: len(previous_tags)] = previous_tags.gather(1, active_tags[:, None])[:, 0]
    return PackedSequence(torch.cat([tag_ids, *reversed(step_tag_ids)]), scores.batch_sizes)
